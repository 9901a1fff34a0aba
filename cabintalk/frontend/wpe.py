"""Dereverberation by weighted prediction error (WPE)."""

import numpy as np

from cabintalk.frontend.arrays import Array, cast, chunks, contiguous, namespace, pad, to_numpy, windows
from cabintalk.frontend.hermitian import adjoint, loaded, squared_magnitude
from cabintalk.frontend.settings import WpeSettings

LOADING = 1e-6  # just above the rounding error of a float32 correlation
POWER_FLOOR = 1e-8  # of a bin's loudest frame
FRAMES_PER_WEIGHT = 8  # with fewer, the filter would predict the speech itself
PROBE_BINS = slice(24, 256, 24)  # 375 Hz to 4 kHz


def wpe(spectra: Array, settings: WpeSettings, out: Array | None = None) -> Array:
    """Subtract from (F, D, T) what its own earlier frames predict. `out` may be `spectra` itself."""
    xp, (bins, channels, frames) = namespace(spectra), spectra.shape
    out = xp.empty_like(spectra) if out is None else out
    taps = min(settings.taps, frames // (FRAMES_PER_WEIGHT * channels))
    if taps == 0:
        out[...] = spectra
        return out
    stride = max(1, min(settings.stride, frames // (4 * FRAMES_PER_WEIGHT * channels * taps)))
    for chunk in chunks(spectra, bins, spectra[0].nbytes * taps // stride):
        now, dry = spectra[chunk], out[chunk]
        past = _past(now, taps, settings.delay)
        filters = _fit(contiguous(now[..., ::stride]), _stacked(past[..., ::stride]), settings.iterations)
        for part in chunks(now, len(now), now[0].nbytes * taps):
            xp.subtract(now[part], filters[part] @ _stacked(past[part]), out=dry[part])
    return out


def predictable_share(spectra: Array, settings: WpeSettings) -> float:
    """How much of the energy WPE removes from a few speech bins: a measure of late reverberation."""
    probe = spectra[PROBE_BINS]
    before, after = (to_numpy(squared_magnitude(part).sum((1, 2))) + 1e-30 for part in (probe, wpe(probe, settings)))
    return float(np.median(1 - after / before))


def _past(spectra: Array, taps: int, delay: int) -> Array:
    """A view (F, D, taps, T): for frame t, the frames t - delay - taps + 1 to t - delay."""
    return windows(pad(spectra, taps + delay - 1, 0), spectra.shape[-1])[:, :, :taps]


def _stacked(past: Array) -> Array:
    return contiguous(past).reshape(len(past), -1, past.shape[-1])


def _fit(now: Array, past: Array, iterations: int) -> Array:
    """Prediction filters (F, D, D * taps), by least squares weighted with the inverse of the dry power."""
    xp, dry = namespace(now), now
    audible = now[:, :1] != 0  # otherwise the frames where a recording drops out would decide the fit
    for iteration in range(iterations):
        power = squared_magnitude(dry).mean(1)[:, None]
        weights = audible / (power + POWER_FLOOR * xp.amax(power, -1)[..., None] + 1e-30)
        weighted = (past.conj() * cast(weights, "complex64")).swapaxes(1, 2)
        correlation, cross = loaded(past @ weighted, LOADING), cast(now @ weighted, "complex128")
        filters = contiguous(cast(adjoint(xp.linalg.solve(correlation, adjoint(cross))), "complex64"))
        if iteration + 1 < iterations:
            dry = now - filters @ past
    return filters
