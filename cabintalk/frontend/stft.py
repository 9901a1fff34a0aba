"""The short-time Fourier transform. Frame t is centred on sample t * SHIFT."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

SIZE = 1024
SHIFT = 256
BINS = SIZE // 2 + 1
OVERLAP = SIZE // SHIFT
CHUNK = 64  # frames transformed and transposed together, while they are in cache

WINDOW = np.blackman(SIZE + 1)[:-1].astype(np.float32)


def frame_count(samples: int) -> int:
    return -(-samples // SHIFT) + 1


def frames_touching(start: int, end: int) -> slice:
    """The frames whose windows reach into these samples."""
    return slice(max(0, (start - SIZE // 2) // SHIFT + 1), -(-(end + SIZE // 2) // SHIFT))


def stft(audio: np.ndarray) -> np.ndarray:
    """(D, samples) to (F, D, T), scaled by 1 / SIZE."""
    count = frame_count(audio.shape[-1])
    padded = np.pad(audio.astype(np.float32, copy=False), [(0, 0), (SIZE // 2, SIZE // 2 + SHIFT)])
    frames = sliding_window_view(padded, SIZE, axis=-1)[:, ::SHIFT][:, :count]
    spectra = np.empty((BINS, len(audio), count), np.complex64)
    for channel, own in enumerate(frames):
        for first in range(0, count, CHUNK):
            # With any other scaling than "forward", NumPy runs this transform in float64.
            chunk = np.fft.rfft(own[first : first + CHUNK] * WINDOW, norm="forward")
            spectra[:, channel, first : first + CHUNK] = chunk.T
    return spectra


def istft(spectrum: np.ndarray, start: int, end: int) -> np.ndarray:
    """Samples `start` to `end` of one channel, from its (F, T) frames in `frames_touching(start, end)`."""
    count = spectrum.shape[1]
    frames = np.fft.irfft(np.ascontiguousarray(spectrum.T)) * (WINDOW * SIZE)
    total = np.zeros((count + OVERLAP - 1, SHIFT), np.float32)
    weight = np.zeros_like(total)
    for index in range(OVERLAP):
        part = slice(index * SHIFT, (index + 1) * SHIFT)
        total[index : index + count] += frames[:, part]
        weight[index : index + count] += WINDOW[part] ** 2
    origin = frames_touching(start, end).start * SHIFT - SIZE // 2
    wanted = slice(start - origin, end - origin)
    return total.ravel()[wanted] / weight.ravel()[wanted]
