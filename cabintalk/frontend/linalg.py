"""Small helpers for stacks of Hermitian matrices."""

from collections.abc import Iterator

import numpy as np

CACHE_BYTES = 1 << 20


def adjoint(matrices: np.ndarray) -> np.ndarray:
    return matrices.conj().swapaxes(-1, -2)


def trace(matrices: np.ndarray) -> np.ndarray:
    return np.einsum("...ii->...", matrices).real


def squared_magnitude(values: np.ndarray) -> np.ndarray:
    return values.real**2 + values.imag**2


def loaded(matrices: np.ndarray, loading: float) -> np.ndarray:
    """In float64, with `loading` times the mean eigenvalue added to the diagonal; invertible even if all zero."""
    matrices = matrices.astype(np.complex128, copy=False)
    size = matrices.shape[-1]
    return matrices + (loading / size * trace(matrices) + 1e-30)[..., None, None] * np.eye(size)


def bin_chunks(bins: int, bytes_per_bin: int) -> Iterator[slice]:
    """Runs of bins whose working arrays stay in cache. Bins are independent, so this changes no result."""
    step = max(1, CACHE_BYTES // max(1, bytes_per_bin))
    return (slice(first, first + step) for first in range(0, bins, step))
