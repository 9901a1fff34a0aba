"""Which microphone each source is nearest to, from energy and phase differences alone.

Masks share the time-frequency plane among the sources, so each has a spatial covariance of its own even under
a louder neighbour. Its diagonal gives level differences, and its phases give differences in arrival time.
No coordinates are needed. Levels alone follow the microphones' gains; delays alone say little on a compact array.
"""

from typing import NamedTuple

import numpy as np

from cabintalk.data.audio import RATE
from cabintalk.frontend.hermitian import diagonal

BAND = (150.0, 7000.0)  # Hz; rumble lies below it
PHASE_CORNER = 300.0  # Hz; above it phases count less and less, as a moving head blurs short waves first
LONGEST_DELAY = 160  # samples, 3.4 m
UPSAMPLING = 4
DB_PER_MILLISECOND = 6.0  # at arm's length, a millisecond more of travel halves the amplitude


class Location(NamedTuple):
    levels: np.ndarray  # (D,) dB, below the loudest microphone
    delays: np.ndarray  # (D,) samples, after the first microphone reached

    @property
    def nearest(self) -> int:
        return int(np.argmax(self.levels - DB_PER_MILLISECOND * self.delays * 1000 / RATE))


def localise(covariance: np.ndarray) -> Location:
    """From one source's spatial covariance (F, D, D), whose bins span 0 to RATE / 2."""
    hertz = np.linspace(0, RATE / 2, len(covariance))
    power = diagonal(covariance) + 1e-30
    coherence = covariance / np.sqrt(power[:, :, None] * power[:, None, :])
    # A bin that the source owns is coherent; one that holds only diffuse noise is not.
    weights = np.abs(coherence) * ((hertz >= BAND[0]) & (hertz <= BAND[1]))[:, None, None]
    levels = np.average(10 * np.log10(power), axis=0, weights=weights.mean((1, 2)) ** 2 + 1e-30)
    delays = _arrivals(coherence * weights / (1 + hertz / PHASE_CORNER)[:, None, None])
    return Location(levels - levels.max(), delays - delays.min())


def _arrivals(cross_spectra: np.ndarray) -> np.ndarray:
    """The arrival times that best explain all pairs' cross-correlations, so that one false peak is outvoted."""
    size, channels = 2 * (len(cross_spectra) - 1) * UPSAMPLING, cross_spectra.shape[1]
    reach = min(LONGEST_DELAY * UPSAMPLING, size // 4)
    lags = np.arange(-reach, reach + 1)
    correlation = np.stack([np.fft.irfft(row.T, size) for row in cross_spectra.swapaxes(0, 1)])  # (D, D, lag)
    own = np.arange(channels)
    correlation[own, own] = 0

    def refined(arrivals: np.ndarray) -> np.ndarray:
        for channel in [*own, *own]:
            support = correlation[channel, own[:, None], lags - arrivals[:, None]].sum(0)
            arrivals[channel] = lags[support.argmax()] if support.any() else 0
        return arrivals

    candidates = [refined(lags[correlation[:, anchor, lags].argmax(-1)] * (own != anchor)) for anchor in own[:8]]
    return max(candidates, key=lambda found: correlation[own[:, None], own, found[:, None] - found].sum()) / UPSAMPLING
