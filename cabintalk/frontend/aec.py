"""Acoustic echo cancellation by a partitioned frequency-domain Kalman filter."""

import numpy as np

from cabintalk.frontend.arrays import pad, windows
from cabintalk.frontend.hermitian import squared_magnitude
from cabintalk.frontend.settings import AecSettings

NOISE_MEMORY = 0.9
# The share of a block's information that counts as new. Theory gives 1/2 for white, independent inputs;
# music is neither, and with 1/2 the filter stops learning early.
LEARNED = 0.2
START_VARIANCE = 0.5  # of a filter weight, with microphones and references at unit power
SILENT = 1e-4  # a reference whose RMS is below this carries nothing


def cancel_echo(audio: np.ndarray, references: np.ndarray, settings: AecSettings) -> np.ndarray:
    """Microphones (D, samples) without what they hear of the loudspeakers, given what those played (R, samples).

    All references share one error signal, as stereo channels are correlated. The filter's gain shrinks by
    itself while anybody talks. It runs over the audio twice, so that it has converged by the first sample.
    """
    inputs = _inputs(references, settings.saturation)
    scale = audio.std(1, keepdims=True) + np.float32(1e-10)
    if not len(inputs):
        return audio
    size, length = settings.block, audio.shape[1]
    steps = -(-length // size)
    heard = pad(audio / scale, 0, steps * size - length).reshape(len(audio), steps, size)
    frames = windows(pad(inputs, settings.partitions * size, steps * size - length), 2 * size, size)
    played = np.fft.rfft(frames.swapaxes(0, 1), norm="ortho").astype(np.complex64, order="C")
    kalman = _Kalman(len(audio), len(inputs), settings)
    output = np.empty_like(heard)
    for step in 2 * [*range(steps)]:
        recent = played[step : step + settings.partitions].reshape(-1, size + 1)
        output[:, step] = kalman.step(recent, heard[:, step])
    return output.reshape(len(audio), -1)[:, :length] * scale


def _inputs(references: np.ndarray, saturation: bool) -> np.ndarray:
    """The audible references at unit power and, for a loudspeaker that saturates, what is new in their cubes."""
    inputs = []
    for reference in references:
        if (rms := reference.std()) > SILENT:
            inputs.append(linear := reference / rms)
            if saturation:
                cube = linear**3 / (1 + linear**2 / 9)  # levels off, or the rare peaks would be all that it fits
                cube -= linear * (cube @ linear / (linear @ linear))
                inputs.append(cube * (0.1 / (cube.std() + 1e-3)))
    return np.array(inputs, np.float32)


class _Kalman:
    """Weights and their variances are (D, partitions * inputs, F), the oldest partition first."""

    def __init__(self, microphones: int, inputs: int, settings: AecSettings) -> None:
        self.size, self.keep = settings.block, np.float32(settings.transition**2)
        self.weights = np.zeros((microphones, settings.partitions * inputs, self.size + 1), np.complex64)
        ages = np.repeat(np.arange(settings.partitions)[::-1], inputs)
        self.variances = np.zeros(self.weights.shape, np.float32)
        self.variances[:] = (START_VARIANCE * 0.5**ages)[:, None]  # echoes decay
        self.floor = self.variances * np.float32(1e-3)  # lets a path that was silent so far appear
        self.noise = np.zeros((microphones, self.size + 1), np.float32)

    def step(self, played: np.ndarray, heard: np.ndarray) -> np.ndarray:
        """One block of the microphones (D, block) less its echo, by overlap-save."""
        echo = np.fft.irfft((self.weights * played).sum(1), norm="ortho")[:, self.size :]
        residual = heard - echo
        error = np.fft.rfft(pad(residual, self.size, 0), norm="ortho")
        self.noise += (1 - NOISE_MEMORY) * (squared_magnitude(error) - self.noise)
        expected = self.variances * squared_magnitude(played)
        inverse = 1 / (expected.sum(1) + 2 * self.noise + np.float32(1e-10))
        update = np.fft.irfft(self.variances * played.conj() * (inverse * error)[:, None], norm="ortho")
        update[..., self.size :] = 0  # each partition is `size` taps long
        self.weights += np.fft.rfft(update, norm="ortho")
        self.variances *= self.keep * (1 - LEARNED * expected * inverse[:, None])
        self.variances += (1 - self.keep) * (squared_magnitude(self.weights) + self.floor)
        return residual
