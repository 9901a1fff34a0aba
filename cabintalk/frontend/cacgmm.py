"""The guided complex angular central Gaussian mixture model (cACGMM).

Class k has the density q_k^-D / det B_k, where q_k = z^H B_k^-1 z and z is a frame scaled to unit length.
A Hermitian matrix is D*D real numbers. With each frame's z z^H packed that way once, the M-step (a weighted
sum of them) and the E-step (their inner products with B^-1) are both real matrix products. Folding the prior and
the determinant into B^-1 leaves a posterior proportional to a power of 1 / q, so no logarithm is taken per frame.
"""

import functools

import numpy as np

from cabintalk.frontend.linalg import bin_chunks, loaded, trace

LOADING = 1e-5  # keeps q above the rounding error of its float32 inner product
MASS_FLOOR = 1e-10


def guided_masks(spectra: np.ndarray, activity: np.ndarray, iterations: int, fit: np.ndarray | slice) -> np.ndarray:
    """Posteriors (F, K, T) for spectra (F, D, T), fitted on the frames `fit`.

    While fitting, a class explains only frames in which `activity` (K, T) allows it, and every frame must
    allow one. The last E-step is unguided.
    """
    bins, channels, frames = spectra.shape
    guide = activity[:, fit].astype(np.float32)
    masks = np.empty((bins, len(activity), frames), np.float32)
    for chunk in bin_chunks(bins, guide.shape[1] * channels**2 * 4):
        outer = _packed_outer_products(spectra[chunk])
        precisions = _fit(np.ascontiguousarray(outer[..., fit]), guide, channels, iterations)
        masks[chunk] = _posterior(_closeness(precisions, outer), channels)
    return masks


def _fit(outer: np.ndarray, guide: np.ndarray, channels: int, iterations: int) -> np.ndarray:
    """EM on packed frames (F, D*D, T), starting from the guide; packed, scaled precisions (F, K, D*D)."""
    posterior = weights = guide / guide.sum(0)
    for iteration in range(iterations):
        precisions = _precisions(weights @ outer.swapaxes(1, 2), posterior.sum(-1), channels)
        if iteration + 1 < iterations:
            weights = _closeness(precisions, outer)
            weights *= guide
            posterior = _posterior(weights, channels)
            weights *= posterior  # the scale of a class's weights is free, as B's is
    return precisions


def _precisions(scatter: np.ndarray, mass: np.ndarray, channels: int) -> np.ndarray:
    """B^-1 (det B / mass)^(1/D), packed so that its inner product with a packed frame is the quadratic form."""
    shapes = loaded(_unpack(scatter, channels), LOADING)
    shapes /= trace(shapes)[..., None, None]
    scale = np.exp((np.linalg.slogdet(shapes)[1] - np.log(mass + MASS_FLOOR)) / channels)
    inverse = np.linalg.inv(shapes) * scale[..., None, None]
    rows, columns = _upper(channels)
    upper = 2 * inverse[..., rows, columns]
    return np.concatenate([inverse.diagonal(0, -2, -1).real, upper.real, upper.imag], axis=-1, dtype=np.float32)


def _closeness(precisions: np.ndarray, outer: np.ndarray) -> np.ndarray:
    """1 / q, (F, K, T)."""
    quadratic = precisions @ outer
    return np.reciprocal(np.maximum(quadratic, 1e-20, out=quadratic), out=quadratic)


def _posterior(closeness: np.ndarray, channels: int) -> np.ndarray:
    """closeness ** D, normalised over the classes. Repeated squaring is several times faster than `**`."""
    base = closeness / closeness.max(1, keepdims=True)
    posterior = base
    for bit in f"{channels:b}"[1:]:
        posterior = np.square(posterior)
        if bit == "1":
            posterior *= base
    posterior /= posterior.sum(1, keepdims=True)
    return posterior


def _packed_outer_products(spectra: np.ndarray) -> np.ndarray:
    """(F, D*D, T): the diagonal of z z^H, then the real and the imaginary parts of its upper triangle."""
    bins, channels, frames = spectra.shape
    real, imag = spectra.real.copy(), spectra.imag.copy()
    packed = np.empty((bins, channels**2, frames), np.float32)
    diagonal = packed[:, :channels]
    upper_real, upper_imag = np.split(packed[:, channels:], 2, axis=1)
    np.add(real * real, imag * imag, out=diagonal)
    first = 0
    for row in range(channels - 1):
        this, rest, pairs = (
            slice(row, row + 1),
            slice(row + 1, None),
            slice(first, first + channels - row - 1),
        )
        np.add(real[:, this] * real[:, rest], imag[:, this] * imag[:, rest], out=upper_real[:, pairs])
        np.subtract(imag[:, this] * real[:, rest], real[:, this] * imag[:, rest], out=upper_imag[:, pairs])
        first = pairs.stop
    packed *= 1 / (diagonal.sum(1, keepdims=True) + 1e-30)
    return packed


def _unpack(packed: np.ndarray, channels: int) -> np.ndarray:
    rows, columns = _upper(channels)
    upper = packed[..., channels : channels + len(rows)] + 1j * packed[..., channels + len(rows) :]
    matrices = np.empty((*packed.shape[:-1], channels, channels), np.complex128)
    matrices[..., rows, columns], matrices[..., columns, rows] = upper, upper.conj()
    matrices[..., range(channels), range(channels)] = packed[..., :channels]
    return matrices


@functools.cache
def _upper(channels: int) -> tuple[np.ndarray, np.ndarray]:
    return np.triu_indices(channels, 1)
