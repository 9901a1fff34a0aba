"""Beamformers, from masks or from delays."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cabintalk.frontend.arrays import Array, cast, chunks, empty, like, namespace
from cabintalk.frontend.hermitian import adjoint, loaded, trace

LOADING = 1e-6
TINY = 1e-30
LEAST_MASS = 2.0  # frames' worth of mask, below which a stretch moves a recursive covariance proportionally less


class Covariances(NamedTuple):
    """Means of y y^H, (F, D, D), weighted by a mask and by the rest."""

    target: Array
    noise: Array


def covariances(spectra: Array, mask: Array) -> Covariances:
    """From spectra (F, D, T) and the target's mask (F, T)."""
    bins, channels, frames = spectra.shape
    weights = namespace(mask).stack([mask, 1 - mask], 1)
    weights /= weights.sum(-1)[..., None] + 1e-10
    both = empty((bins, 2 * channels, channels), spectra, "complex128")
    for chunk in chunks(spectra, bins, 4 * spectra[0].nbytes):
        weighted = spectra[chunk, None] * weights[chunk, :, None]
        both[chunk] = weighted.reshape(-1, 2 * channels, frames) @ adjoint(spectra[chunk])
    return Covariances(both[:, :channels], loaded(both[:, channels:], LOADING))


def souden_mvdr(statistics: Covariances) -> Array:
    """Filters (F, D, D). Column r passes the target as microphone r hears it."""
    ratio = namespace(statistics.noise).linalg.solve(statistics.noise, statistics.target)
    return ratio / trace(ratio).clip(TINY)[:, None, None]


def max_snr_reference(statistics: Covariances) -> int:
    """The microphone whose MVDR filter has the best ratio of target to noise power over all bins."""
    filters = souden_mvdr(statistics)
    wanted, unwanted = ((filters.conj() * (matrix @ filters)).real.sum((0, 1)) for matrix in statistics)
    return int((wanted / (unwanted + TINY)).argmax())


def blind_analytic_normalisation(weights: Array, noise: Array) -> Array:
    """Rescale weights (F, D) in each bin so that the target keeps the spectrum that the whole array hears."""
    leak = (noise @ weights[..., None])[..., 0]
    return weights * ((abs(leak) ** 2).sum(1) ** 0.5 / (abs((weights.conj() * leak).sum(1)) + 1e-300))[:, None]


def apply_weights(weights: Array, spectra: Array) -> Array:
    """w^H y, (F, T)."""
    return (cast(weights.conj(), "complex64")[:, None] @ spectra)[:, 0]


def mvdr(spectra: Array, statistics: Covariances, reference: int, ban: bool = False) -> Array:
    """The target (F, T) in spectra (F, D, T); `ban` adds blind analytic normalisation."""
    weights = souden_mvdr(statistics)[..., reference]
    return apply_weights(blind_analytic_normalisation(weights, statistics.noise) if ban else weights, spectra)


def recursive_mvdr(
    spectra: Array, mask: Array, start: Covariances, reference: int, step: int, memory: float, ban: bool = False
) -> Array:
    """MVDR that follows a moving talker.

    About every `step` frames, each covariance keeps `memory` of itself and takes the rest from those frames.
    """
    frames = spectra.shape[-1]
    edges = np.linspace(0, frames, max(1, round(frames / step)) + 1).astype(int).tolist()
    statistics, outputs = start, []
    for first, last in pairwise(edges):
        own, own_mask = spectra[..., first:last], mask[:, first:last]
        mass = own_mask.sum(-1)[:, None, None]
        rates = [(1 - memory) * (part / LEAST_MASS).clip(0, 1) for part in (mass, last - first - mass)]
        triples = zip(statistics, covariances(own, own_mask), rates, strict=True)
        statistics = Covariances(*(old + rate * (new - old) for old, new, rate in triples))
        outputs.append(mvdr(own, statistics, reference, ban))
    return namespace(spectra).concatenate(outputs, axis=-1)


def delay_and_sum(spectra: Array, delays: np.ndarray) -> Array:
    """The mean (F, T) of the channels, each advanced by its delay in samples."""
    bins, channels, _ = spectra.shape
    steering = np.exp(-1j * np.outer(np.linspace(0, np.pi, bins), delays))
    return apply_weights(like(steering / channels, spectra), spectra)
