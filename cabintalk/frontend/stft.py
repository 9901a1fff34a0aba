"""The short-time Fourier transform."""

from dataclasses import dataclass

import numpy as np

from cabintalk.frontend.arrays import Array, chunks, contiguous, empty, like, namespace, pad, windows


@dataclass(frozen=True, eq=False)
class Stft:
    """Frame t is centred on sample t * shift. The window's length is a multiple of the shift."""

    window: np.ndarray
    shift: int

    @property
    def size(self) -> int:
        return len(self.window)

    def frames(self, start: int, end: int) -> slice:
        """The frames whose windows reach into these samples."""
        half = self.size // 2
        return slice(max(0, (start - half) // self.shift + 1), -(-(end + half) // self.shift))

    def forward(self, audio: Array, bins: slice = slice(None)) -> Array:
        """(D, samples) to (F, D, T), scaled by 1 / size."""
        xp, window = namespace(audio), like(self.window, audio, "float32")
        frames = windows(pad(audio, self.size // 2, self.size - 1), self.size, self.shift)
        spectra = empty((len(range(self.size // 2 + 1)[bins]), *frames.shape[:2]), audio, "complex64")
        for channel, own in enumerate(frames):
            for chunk in chunks(audio, len(own), 16 * self.size):
                # With any other scaling than "forward", NumPy runs this transform in float64.
                spectra[:, channel, chunk] = xp.fft.rfft(own[chunk] * window, norm="forward")[:, bins].T
        return spectra

    def inverse(self, spectrum: Array, start: int, end: int) -> Array:
        """Samples `start` to `end` of one channel, from its (F, T) frames in `frames(start, end)`."""
        xp, count, overlap = namespace(spectrum), spectrum.shape[1], self.size // self.shift
        window = like(self.window, spectrum, "float32")
        frames = xp.fft.irfft(contiguous(spectrum.T)) * (window * self.size)
        total, weight = xp.zeros((2, count + overlap - 1, self.shift), dtype=frames.dtype, device=frames.device)
        for index in range(overlap):
            part = slice(index * self.shift, (index + 1) * self.shift)
            total[index : index + count] += frames[:, part]
            weight[index : index + count] += window[part] ** 2
        origin = self.frames(start, end).start * self.shift - self.size // 2
        wanted = slice(start - origin, end - origin)
        return total.ravel()[wanted] / weight.ravel()[wanted]


GSS_STFT = Stft(np.blackman(1025)[:-1], 256)
CGMM_STFT = Stft(np.hanning(513)[:-1], 128)
IVA_STFT = Stft(np.hamming(513)[:-1], 256)
