"""The complex angular central Gaussian mixture model (cACGMM).

Class k has the density q_k^-D / det B_k, where q_k = z^H B_k^-1 z and z is a frame scaled to unit length.
On packed frames (see `hermitian`) each EM step is one real matrix product. Folding the prior and the determinant
into B^-1 leaves a posterior proportional to a power of 1 / q, so no logarithm is taken per frame.
"""

import math

import numpy as np

from cabintalk.frontend.arrays import Array, cast, chunks, empty, like, namespace, take
from cabintalk.frontend.hermitian import inverse_and_log_det, loaded, pack_form, packed_outer_products, unpack

LOADING = 1e-5  # keeps q above the rounding error of its float32 inner product
MASS_FLOOR = 1e-10
PRIOR_ITERATIONS = 3
SHAPE_TRUST = 30.0  # frames that a given shape is worth beside those that refit it


def guided_masks(spectra: Array, activity: np.ndarray, iterations: int, fit: np.ndarray | None = None) -> Array:
    """Posteriors (F, K, T) for spectra (F, D, T), fitted on the frames `fit`.

    While fitting, a class explains only frames in which `activity` (K, T) allows it, and every frame must
    allow one. The last E-step is unguided.
    """
    bins, channels, frames = spectra.shape
    fit = np.arange(frames) if fit is None else fit
    guide = like(np.ascontiguousarray(activity[:, fit]), spectra, "float32")
    masks = empty((bins, len(activity), frames), spectra, "float32")
    for chunk in chunks(spectra, bins, guide.shape[1] * channels**2 * 4):
        outer = _directions(spectra[chunk])
        precisions = _fit(take(outer, fit), guide / guide.sum(0), guide, iterations)
        masks[chunk] = _posterior(_closeness(precisions, outer), channels)
    return masks


def masks_with_priors(spectra: Array, start: Array, priors: Array, iterations: int) -> Array:
    """Posteriors (F, K, T), by EM from the posteriors `start`. Each point has its own `priors`, to the last step.

    Higuchi's complex Gaussian mixture (CGMM), with its free variance for each frame, has these same updates.
    """
    bins, channels, _ = spectra.shape
    masks, guide = empty(start.shape, spectra, "float32"), priors ** (1 / channels)
    for chunk in chunks(spectra, bins, spectra[0].nbytes):
        outer = _directions(spectra[chunk])
        precisions = _fit(outer, start[chunk], guide[chunk], iterations)
        masks[chunk] = _posterior(_closeness(precisions, outer) * guide[chunk], channels)
    return masks


def frame_priors(
    outer: np.ndarray, shapes: np.ndarray, noise: np.ndarray, noise_odds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Unguided: each frame has its own priors, shared by all bins. Returns them (K, T), and posteriors (F, K, T).

    `outer` (F, D*D, T) holds packed frames of any scale. The packed `shapes` (F, K, D*D), of unit trace, are refitted
    once. A last class has the shape `noise` (F, D*D), and its likelihood is multiplied by `noise_odds` (F, T).
    """
    (bins, size, frames), classes = outer.shape, shapes.shape[1]
    channels, likelihoods = math.isqrt(size), np.empty((bins, classes + 1, frames), np.float32)
    priors = np.full((classes + 1, frames), 1 / (classes + 1), np.float32)
    for is_last in (False, True):
        precisions = _precisions(np.concatenate([shapes, noise[:, None]], axis=1), np.ones(1))
        for chunk in chunks(outer, bins, outer[0].nbytes):
            likelihoods[chunk] = _posterior(_closeness(precisions[chunk], outer[chunk]), channels)
        likelihoods[:, -1] *= noise_odds
        for _ in range(PRIOR_ITERATIONS):
            inverse = 1 / (np.einsum("fkt,kt->ft", likelihoods, priors) + np.float32(1e-20))
            earlier, priors = priors, priors * np.einsum("fkt,ft->kt", likelihoods, inverse) / bins
        likelihoods *= earlier
        likelihoods *= inverse[:, None]
        if not is_last:
            weights = likelihoods[:, :-1] / (outer[:, :channels].sum(1, keepdims=True) + np.float32(1e-30))
            shapes = SHAPE_TRUST * shapes + weights @ outer.swapaxes(1, 2)
    return priors[:-1], likelihoods[:, :-1]


def _directions(spectra: Array) -> Array:
    """Packed z z^H, (F, D*D, T)."""
    outer = packed_outer_products(spectra)
    outer *= 1 / (outer[:, : spectra.shape[1]].sum(1)[:, None] + 1e-30)
    return outer


def _fit(outer: Array, start: Array, guide: Array, iterations: int) -> Array:
    """EM on packed frames, with the priors `guide ** D`; packed, scaled precisions (F, K, D*D)."""
    posterior, weights, channels = start, start, math.isqrt(outer.shape[1])
    for iteration in range(iterations):
        precisions = _precisions(weights @ outer.swapaxes(1, 2), posterior.sum(-1))
        if iteration + 1 < iterations:
            weights = _closeness(precisions, outer)
            weights *= guide
            posterior = _posterior(weights, channels)
            weights *= posterior  # the scale of a class's weights is free, as B's is
    return precisions


def _precisions(scatter: Array, mass: Array) -> Array:
    """B^-1 (det B / mass)^(1/D)."""
    xp, shapes = namespace(scatter), loaded(unpack(scatter), LOADING)
    inverse, log_det = inverse_and_log_det(shapes)  # B's scale cancels
    log_scale = (log_det - xp.log(cast(mass, "float64") + MASS_FLOOR)) / shapes.shape[-1]
    return pack_form(inverse * xp.exp(log_scale)[..., None, None])


def _closeness(precisions: Array, outer: Array) -> Array:
    """1 / q, (F, K, T). The small offset is for digital silence, where q is 0."""
    quadratic = precisions @ outer
    quadratic += 1e-20
    return namespace(outer).divide(1, quadratic, out=quadratic)


def _posterior(closeness: Array, channels: int) -> Array:
    """closeness ** D, normalised over the classes. Repeated squaring is several times faster than `**`."""
    posterior = base = closeness / namespace(closeness).amax(closeness, 1)[:, None]
    for bit in f"{channels:b}"[1:]:
        posterior = posterior * posterior
        if bit == "1":
            posterior *= base
    posterior /= posterior.sum(1)[:, None]
    return posterior
