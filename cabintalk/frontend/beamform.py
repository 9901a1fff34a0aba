"""Mask-based beamforming."""

import numpy as np

from cabintalk.frontend.linalg import adjoint, bin_chunks, loaded, trace

LOADING = 1e-6
TINY = 1e-30


def covariances(spectra: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Target and noise covariances (F, D, D): means of y y^H weighted by the mask (F, T) and by the rest."""
    bins, channels, frames = spectra.shape
    weights = np.stack([mask, 1 - mask], axis=1)
    weights /= weights.sum(-1, keepdims=True) + 1e-10
    both = np.empty((bins, 2 * channels, channels), np.complex128)
    for chunk in bin_chunks(bins, 4 * spectra[0].nbytes):
        weighted = spectra[chunk, None] * weights[chunk, :, None]
        both[chunk] = weighted.reshape(-1, 2 * channels, frames) @ adjoint(spectra[chunk])
    return both[:, :channels], loaded(both[:, channels:], LOADING)


def souden_mvdr(target: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Filters (F, D, D). Column r passes the target as microphone r hears it."""
    ratio = np.linalg.solve(noise, target)
    return ratio / np.maximum(trace(ratio), TINY)[:, None, None]


def max_snr_reference(filters: np.ndarray, target: np.ndarray, noise: np.ndarray) -> int:
    """The column with the best ratio of target to noise power over all bins."""
    wanted, unwanted = ((filters.conj() * (matrix @ filters)).real.sum((0, 1)) for matrix in (target, noise))
    return int(np.argmax(wanted / (unwanted + TINY)))


def blind_analytic_normalisation(weights: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Rescale weights (F, D) in each bin so that the target keeps the spectrum that the whole array hears."""
    leak = (noise @ weights[..., None])[..., 0]
    return weights * (np.linalg.norm(leak, axis=1) / (np.abs((weights.conj() * leak).sum(1)) + 1e-300))[:, None]


def apply_weights(weights: np.ndarray, spectra: np.ndarray) -> np.ndarray:
    """w^H y, (F, T)."""
    return (weights.conj().astype(spectra.dtype)[:, None] @ spectra)[:, 0]


def mvdr(spectra: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The target (F, T) in spectra (F, D, T), given its mask (F, T)."""
    target, noise = covariances(spectra, mask)
    filters = souden_mvdr(target, noise)
    weights = filters[..., max_snr_reference(filters, target, noise)]
    return apply_weights(blind_analytic_normalisation(weights, noise), spectra)
