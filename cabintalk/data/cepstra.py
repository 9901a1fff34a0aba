"""What Kaldi's speaker recipes do to MFCCs (frames, coefficients)."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

DELTA_REACH = 3  # frames on either side
MEAN_WINDOW = 300  # frames
VAD_OFFSET, VAD_MEAN_SCALE = 5.5, 0.5


def with_deltas(features: np.ndarray) -> np.ndarray:
    """The features, their slopes and their curvatures. The first and last frames repeat beyond the ends."""
    offsets = np.arange(-DELTA_REACH, DELTA_REACH + 1, dtype=np.float32)
    weights = offsets / (offsets @ offsets)

    def slope(frames: np.ndarray) -> np.ndarray:
        return np.einsum("tdk,k->td", sliding_window_view(frames, len(weights), axis=0), weights)

    slopes = slope(np.pad(features, ((2 * DELTA_REACH, 2 * DELTA_REACH), (0, 0)), "edge"))
    return np.hstack([features, slopes[DELTA_REACH:-DELTA_REACH], slope(slopes)])


def without_sliding_mean(features: np.ndarray) -> np.ndarray:
    """The window is centred on each frame, but slides inwards to stay whole at the ends."""
    width = min(MEAN_WINDOW, len(features))
    starts = np.clip(np.arange(len(features)) - MEAN_WINDOW // 2, 0, len(features) - width)
    sums = np.pad(features.cumsum(0, dtype=np.float64), ((1, 0), (0, 0)))
    return features - ((sums[starts + width] - sums[starts]) / width).astype(np.float32)


def voiced_frames(log_energy: np.ndarray) -> np.ndarray:
    """Kaldi's energy VAD. A clip in which it finds nothing keeps every frame, so that it still gets an embedding."""
    voiced = log_energy > VAD_OFFSET + VAD_MEAN_SCALE * log_energy.mean()
    return voiced if voiced.any() else ~voiced
