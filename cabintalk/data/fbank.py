"""Log-mel features, with the options that lhotse, icefall and sherpa-onnx share."""

from typing import Any

import kaldi_native_fbank as knf
import numpy as np

from cabintalk.data.audio import RATE

BINS = 80
FRAME_SHIFT = 0.01  # seconds


def fbank(samples: np.ndarray) -> np.ndarray:
    """(frames, BINS) from mono samples in [-1, 1]; frame t is centred on (t + 1/2) * FRAME_SHIFT."""
    options = knf.FbankOptions()
    options.frame_opts.samp_freq = RATE
    options.frame_opts.dither = 0
    options.frame_opts.snip_edges = False
    options.mel_opts.num_bins = BINS
    options.mel_opts.high_freq = -400
    return compute_frames(knf.OnlineFbank(options), samples).reshape(-1, BINS)


def compute_frames(computer: Any, samples: np.ndarray) -> np.ndarray:
    """Run any of kaldi-native-fbank's extractors over a whole clip."""
    computer.accept_waveform(RATE, samples.tolist())
    computer.input_finished()
    return np.array([computer.get_frame(index) for index in range(computer.num_frames_ready)], np.float32)
