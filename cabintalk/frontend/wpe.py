"""Dereverberation by weighted prediction error (WPE)."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cabintalk.frontend.linalg import adjoint, bin_chunks, loaded, squared_magnitude
from cabintalk.frontend.settings import WpeSettings

LOADING = 1e-6  # just above the rounding error of a float32 correlation
POWER_FLOOR = 1e-8  # of a bin's loudest frame
FRAMES_PER_WEIGHT = 8  # with fewer, the filter would predict the speech itself
PROBE_BINS = slice(24, 256, 24)  # 375 Hz to 4 kHz


def wpe(spectra: np.ndarray, settings: WpeSettings, out: np.ndarray | None = None) -> np.ndarray:
    """Subtract from (F, D, T) what its own earlier frames predict. `out` may be `spectra` itself."""
    bins, channels, frames = spectra.shape
    out = np.empty_like(spectra) if out is None else out
    taps = min(settings.taps, frames // (FRAMES_PER_WEIGHT * channels))
    if taps == 0:
        out[...] = spectra
        return out
    stride = max(1, min(settings.stride, frames // (4 * FRAMES_PER_WEIGHT * channels * taps)))
    for chunk in bin_chunks(bins, spectra[0].nbytes * taps):
        now = spectra[chunk]
        past = _past(now, taps, settings.delay)
        filters = _fit(now[..., ::stride].copy(), np.ascontiguousarray(past[..., ::stride]), settings.iterations)
        np.subtract(now, filters @ past, out=out[chunk])
    return out


def predictable_share(spectra: np.ndarray, settings: WpeSettings) -> float:
    """How much of the energy WPE removes from a few speech bins: a measure of late reverberation."""
    probe = spectra[PROBE_BINS]
    before, after = (squared_magnitude(values).sum((1, 2)) + 1e-30 for values in (probe, wpe(probe, settings)))
    return float(np.median(1 - after / before))


def _past(spectra: np.ndarray, taps: int, delay: int) -> np.ndarray:
    """(F, D * taps, T): for frame t, the frames t - delay - taps + 1 to t - delay."""
    bins, channels, frames = spectra.shape
    padded = np.concatenate([np.zeros((bins, channels, taps + delay - 1), spectra.dtype), spectra], axis=-1)
    return sliding_window_view(padded, frames, axis=-1)[:, :, :taps].copy().reshape(bins, -1, frames)


def _fit(now: np.ndarray, past: np.ndarray, iterations: int) -> np.ndarray:
    """Prediction filters (F, D, D * taps), by least squares weighted with the inverse of the dry power."""
    dry = now
    for iteration in range(iterations):
        power = squared_magnitude(dry).mean(1, keepdims=True)
        # Digital silence has no weight, or the frames where a recording drops out would decide the fit.
        weights = now[:, :1].astype(bool) / (power + POWER_FLOOR * power.max(-1, keepdims=True) + 1e-30)
        weighted = (past.conj() * weights).swapaxes(1, 2)
        filters = adjoint(np.linalg.solve(loaded(past @ weighted, LOADING), adjoint(now @ weighted)))
        filters = filters.astype(now.dtype, order="C")
        if iteration + 1 < iterations:
            dry = now - filters @ past
    return filters
