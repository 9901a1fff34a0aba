"""Beamformers, from masks or from delays."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cabintalk.frontend.arrays import Array, cast, chunks, empty, like, namespace, neighbour_mean
from cabintalk.frontend.hermitian import adjoint, diagonal, loaded, squared_magnitude, trace

LOADING = 1e-6
TINY = 1e-30
POWER_MASK_FLOOR = 0.1
POWER_FLOOR = 1e-3  # of the target's mean power in its bin
LEAST_MASS = 2.0  # frames' worth of mask, below which a stretch moves a recursive covariance proportionally less


class Covariances(NamedTuple):
    """Means of y y^H, (F, D, D), weighted by a mask and by the rest."""

    target: Array
    noise: Array


def covariances(spectra: Array, mask: Array) -> Covariances:
    """From spectra (F, D, T) and the target's mask (F, T)."""
    both = weighted_means(spectra, namespace(mask).stack([mask, 1 - mask], 1))
    return Covariances(both[:, 0], loaded(both[:, 1], LOADING))


def weighted_means(spectra: Array, weights: Array) -> Array:
    """Of y y^H: (F, K, D, D) for weights (F, K, T)."""
    bins, channels, frames = spectra.shape
    means = empty((bins, weights.shape[1] * channels, channels), spectra, "complex128")
    for chunk in chunks(spectra, bins, 4 * spectra[0].nbytes):
        weighted = spectra[chunk, None] * cast(weights[chunk, :, None], "complex64")  # mixed types are slow
        means[chunk] = weighted.reshape(-1, means.shape[1], frames) @ adjoint(spectra[chunk])
    return means.reshape(bins, -1, channels, channels) / (weights.sum(-1)[..., None, None] + 1e-10)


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


def weighted_statistics(spectra: Array, mask: Array, statistics: Covariances) -> Covariances:
    """Statistics that turn MVDR into the weighted minimum-power beamformer (wMPDR).

    Every frame counts as noise, weighted by the inverse of the target's power in a first MVDR output. The
    target keeps only its main direction, which the beamformer must then pass untouched.
    """
    target = statistics.target
    projector = souden_mvdr(statistics)
    first = apply_weights(projector[..., int(diagonal(target).sum(0).argmax())], spectra)
    for _ in range(3):  # squaring leaves the principal generalised eigenvector
        projector = projector @ projector
        projector /= abs(trace(projector))[:, None, None] + TINY
    power = neighbour_mean(squared_magnitude(first) * mask.clip(POWER_MASK_FLOOR) ** 2, axis=1)
    weights = 1 / (power / (power.mean(-1)[:, None] + TINY) + POWER_FLOOR)
    return Covariances(target @ projector, loaded(weighted_means(spectra, weights[:, None])[:, 0], LOADING))


def delay_and_sum(spectra: Array, delays: np.ndarray) -> Array:
    """The mean (F, T) of the channels, each advanced by its delay in samples."""
    bins, channels, _ = spectra.shape
    steering = np.exp(-1j * np.outer(np.linspace(0, np.pi, bins), delays))
    return apply_weights(like(steering / channels, spectra), spectra)
