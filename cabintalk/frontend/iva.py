"""Independent vector analysis by auxiliary functions (AuxIVA), with a Laplace source model."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from cabintalk.frontend.arrays import chunks, contiguous
from cabintalk.frontend.hermitian import loaded, pack_form, packed_outer_products, squared_magnitude, unpack

LOADING = 1e-6


def auxiva(spectra: np.ndarray, iterations: int, stride: int = 1) -> np.ndarray:
    """As many sources (F, D, T) as microphones, fitted on every `stride`-th frame.

    Output d is the source that belongs to microphone d, scaled as that microphone hears it.
    """
    demixing = _fit(spectra[..., ::stride], iterations)
    mixing = np.linalg.inv(demixing)  # (F, microphone, source)
    microphones, sources = linear_sum_assignment(_affinity(mixing), maximize=True)
    return (mixing[:, microphones, sources, None] * demixing[:, sources]).astype(np.complex64) @ spectra


def _fit(spectra: np.ndarray, iterations: int) -> np.ndarray:
    """Demixing matrices (F, source, microphone), by iterative projection from the identity."""
    bins, channels, frames = spectra.shape
    outer = np.empty((bins, channels**2, frames), np.float32)
    for chunk in chunks(spectra, bins, outer[0].nbytes):
        outer[chunk] = packed_outer_products(spectra[chunk])
    outer = outer.reshape(-1, frames)
    identity = np.eye(channels, dtype=np.complex128)
    demixing = np.repeat(identity[None], bins, axis=0)
    for _ in range(iterations):
        forms = pack_form(demixing.conj()[..., :, None] * demixing[..., None, :])  # |w^H y|^2 = y^H w w^H y
        energy = contiguous(forms.swapaxes(0, 1)).reshape(channels, -1) @ outer
        weights = 1 / np.sqrt(np.maximum(energy, 1e-8 * energy.max(1, keepdims=True)) + 1e-20) / frames
        scatters = loaded(unpack((weights @ outer.T).reshape(channels, bins, -1)), LOADING)
        for source, scatter in enumerate(scatters):
            column = np.linalg.solve(demixing @ scatter, identity[:, source, None])[..., 0]
            norm = (column.conj() * (scatter @ column[..., None])[..., 0]).real.sum(1, keepdims=True)
            demixing[:, source] = column.conj() / np.sqrt(norm)
    return demixing


def _affinity(mixing: np.ndarray) -> np.ndarray:
    """(microphone, source): mean log level. A microphone's gain adds the same to every assignment."""
    return np.log(squared_magnitude(mixing) + 1e-300).mean(0)
