"""Recording channels: two fixed ones, those measured on a language's audio, and taking their noise away."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import signal

from cabintalk.data.audio import RATE
from cabintalk.data.augment import power, scaled_below
from cabintalk.frontend.arrays import neighbour_mean
from cabintalk.frontend.hermitian import squared_magnitude
from cabintalk.frontend.stft import IVA_STFT as STFT

QUIET_SHARE = 0.1  # of a clip's frames, which are taken to be noise alone
MOST_GAIN_DB = 30
LEAST_GAIN = 0.1  # of denoising


def odd_channel(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """What one language of the stand-in is recorded through: a telephone band, a resonance, mains buzz and hiss."""
    banded = signal.sosfilt(signal.butter(4, (300, 3000), "bandpass", fs=RATE, output="sos"), samples)
    heard = scaled_below(banded + 2 * signal.lfilter(*signal.iirpeak(1200, 3, RATE), banded), power(samples), 0)
    buzz = signal.square(2 * np.pi * 50 * np.arange(len(samples)) / RATE + rng.uniform(0, 7))
    return heard + scaled_below(buzz + 0.5 * rng.standard_normal(len(samples)), power(samples), 18)


def unseen_channel(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One that nothing is trained on: a hollow echo, an overdriven amplifier, a whistle and a low roar."""
    hollow = scaled_below(signal.lfilter(np.r_[1, np.zeros(47), 0.7], 1, samples), 1, 0)
    whistle = np.sin(2 * np.pi * 2100 * np.arange(len(samples)) / RATE)
    roar = scaled_below(signal.lfilter([1], [1, -0.95], rng.standard_normal(len(samples))), 1, 0)
    return scaled_below(np.tanh(hollow / 2) + scaled_below(0.5 * whistle + roar, 0.15, 18), power(samples), 0)


class Channel(NamedTuple):
    """Mean power spectra (F,), of clips at unit power."""

    speech: np.ndarray
    noise: np.ndarray

    @classmethod
    def measure(cls, clips: Iterable[np.ndarray]) -> "Channel":
        spectra = (squared_magnitude(STFT.forward(scaled_below(own, 1, 0)[None])[:, 0]) for own in clips)
        whole, noise = np.mean([(own.mean(1), _noise_of(own)) for own in spectra], axis=0)
        return cls(np.maximum(whole - noise, 0.1 * whole) + 1e-12, noise)

    def laid_on(self, samples: np.ndarray, own: "Channel", rng: np.random.Generator) -> np.ndarray:
        """A clip from the channel `own`, as if it had come through this one."""
        limit = 10 ** (MOST_GAIN_DB / 10)
        gains = (self.speech / own.speech).clip(1 / limit, limit)
        both = STFT.forward(np.stack([scaled_below(samples, 1, 0), rng.standard_normal(len(samples), np.float32)]))
        lacking = np.maximum(0, self.noise - gains * own.noise) / squared_magnitude(both[:, 1]).mean()
        changed = both[:, 0] * np.sqrt(gains)[:, None] + both[:, 1] * np.sqrt(lacking)[:, None]
        return scaled_below(STFT.inverse(changed.astype(np.complex64), 0, len(samples)), power(samples), 0)


def denoised(samples: np.ndarray) -> np.ndarray:
    """By a Wiener filter against the noise of the clip's quietest frames."""
    spectrum = STFT.forward(samples[None])[:, 0]
    levels = squared_magnitude(spectrum)
    smooth = neighbour_mean(neighbour_mean(levels, axis=1), axis=0)
    gains = (1 - 2 * _noise_of(levels)[:, None] / (smooth + 1e-30)).clip(LEAST_GAIN)
    return STFT.inverse(spectrum * gains, 0, len(samples))


def _noise_of(levels: np.ndarray) -> np.ndarray:
    inner = levels[:, 1:-2] if levels.shape[1] > 3 else levels  # the outermost frames hold padding
    return inner[:, inner.sum(0) <= np.quantile(inner.sum(0), QUIET_SHARE)].mean(1)
