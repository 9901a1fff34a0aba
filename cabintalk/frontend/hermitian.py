"""Stacks of Hermitian matrices.

A D-by-D Hermitian matrix is D*D real numbers: its diagonal, then the real and the imaginary parts of its upper
triangle. With each frame's y y^H packed that way once, weighted covariances and quadratic forms y^H A y are
both plain real matrix products, which is where the iterative methods get their speed.
"""

import functools
import math

import numpy as np

from cabintalk.frontend.arrays import Array, cast, contiguous, empty, like, namespace


def adjoint(matrices: Array) -> Array:
    return matrices.conj().swapaxes(-1, -2)


def diagonal(matrices: Array) -> Array:
    return matrices.diagonal(0, -2, -1).real


def trace(matrices: Array) -> Array:
    return diagonal(matrices).sum(-1)


def squared_magnitude(values: Array) -> Array:
    return values.real**2 + values.imag**2


def loaded(matrices: Array, loading: float) -> Array:
    """In float64, with `loading` times the mean eigenvalue added to the diagonal; invertible even if all zero."""
    matrices, size = cast(matrices, "complex128"), matrices.shape[-1]
    return matrices + (loading / size * trace(matrices) + 1e-30)[..., None, None] * like(np.eye(size), matrices)


def inverse_and_log_det(matrices: Array) -> tuple[Array, Array]:
    """Of positive definite matrices, by Gauss-Jordan steps on all at once. LAPACK is slow on such small ones."""
    xp, size = namespace(matrices), matrices.shape[-1]
    work = 1 * contiguous(matrices.reshape(-1, size * size).T).reshape(size, size, -1)  # the stack's axis last
    log_det: Array = 0
    for step in range(size):
        column = 1 * work[:, step]
        pivot = column[step].real
        work[:, step], work[step, step] = 0, 1
        row = work[step] * (1 / pivot)
        work -= column[:, None] * row
        work[step], log_det = row, log_det + xp.log(pivot)
    return work.reshape(size * size, -1).T.reshape(matrices.shape), log_det.reshape(matrices.shape[:-2])


def packed_outer_products(spectra: Array) -> Array:
    """y y^H of each frame, (F, D*D, T)."""
    xp, (bins, channels, frames) = namespace(spectra), spectra.shape
    real, imag = contiguous(spectra.real), contiguous(spectra.imag)
    packed = empty((bins, channels**2, frames), spectra, "float32")
    xp.add(real * real, imag * imag, out=packed[:, :channels])
    upper_real, upper_imag = packed[:, channels:], packed[:, channels * (channels + 1) // 2 :]
    first = 0
    for row in range(channels - 1):
        this, rest, pairs = slice(row, row + 1), slice(row + 1, None), slice(first, first + channels - row - 1)
        xp.add(real[:, this] * real[:, rest], imag[:, this] * imag[:, rest], out=upper_real[:, pairs])
        xp.subtract(imag[:, this] * real[:, rest], real[:, this] * imag[:, rest], out=upper_imag[:, pairs])
        first = pairs.stop
    return packed


def unpack(packed: Array) -> Array:
    """(..., D*D) to (..., D, D)."""
    real, imag, signs = _places(math.isqrt(packed.shape[-1]))
    return packed[..., real] + packed[..., imag] * like(signs, packed)


def pack(matrices: Array, off_diagonal: float = 1.0) -> Array:
    """(..., D, D) to (..., D*D)."""
    rows, columns = _upper(matrices.shape[-1])
    upper = off_diagonal * matrices[..., rows, columns]
    return cast(namespace(matrices).concatenate([diagonal(matrices), upper.real, upper.imag], axis=-1), "float32")


def pack_form(matrices: Array) -> Array:
    """(..., D*D), such that its inner product with a packed y y^H is y^H A y."""
    return pack(matrices, 2.0)


@functools.cache
def _upper(size: int) -> tuple[np.ndarray, np.ndarray]:
    return np.triu_indices(size, 1)


@functools.cache
def _places(size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where each entry's real and imaginary part are packed, and what multiplies the latter."""
    rows, columns = _upper(size)
    real, signs = np.diag(np.arange(size)), np.zeros((size, size), complex)
    real[rows, columns] = real[columns, rows] = size + np.arange(len(rows))
    signs[rows, columns], signs[columns, rows] = 1j, -1j
    return real, real + len(rows) * (signs != 0), signs
