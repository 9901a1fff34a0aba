"""The few operations that NumPy and torch spell differently, so that one algorithm serves the CPU and CUDA."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

Array = Any  # np.ndarray or torch.Tensor; naming the latter would import torch
CACHE_BYTES = 1 << 20
DEVICE_BYTES = 1 << 29


def namespace(array: Array) -> Any:
    return np if isinstance(array, np.ndarray) else sys.modules["torch"]


def to_device(array: np.ndarray, device: str) -> Array:
    """On the CPU it stays a NumPy array, and torch is never imported."""
    if device == "cpu":
        return array
    import torch

    from cabintalk.training.hardware import named_device

    return torch.asarray(array, device=named_device(device))


def to_numpy(array: Array) -> np.ndarray:
    return array if isinstance(array, np.ndarray) else array.numpy(force=True)


def like(values: Array, model: Array, dtype: str | None = None) -> Array:
    """`values` as the same kind of array as `model`, on its device."""
    xp = namespace(model)
    return xp.asarray(values, dtype=dtype and getattr(xp, dtype), device=model.device)


def cast(array: Array, dtype: str) -> Array:
    return like(array, array, dtype)


def empty(shape: tuple[int, ...], model: Array, dtype: str) -> Array:
    xp = namespace(model)
    return xp.empty(shape, dtype=getattr(xp, dtype), device=model.device)


def contiguous(array: Array) -> Array:
    return np.ascontiguousarray(array) if isinstance(array, np.ndarray) else array.contiguous()


def take(array: Array, places: np.ndarray) -> Array:
    """A contiguous copy of these places on the last axis. NumPy's indexing would put that axis first in memory."""
    return array.take(places, -1) if isinstance(array, np.ndarray) else array[..., places].contiguous()


def pad(array: Array, before: int, after: int) -> Array:
    """With zeros, on the last axis."""
    xp = namespace(array)
    zeros = xp.zeros((*array.shape[:-1], max(before, after)), dtype=array.dtype, device=array.device)
    return xp.concatenate([zeros[..., :before], array, zeros[..., :after]], axis=-1)


def windows(array: Array, size: int, step: int = 1) -> Array:
    """A view (..., windows, size) of the last axis."""
    if isinstance(array, np.ndarray):
        return sliding_window_view(array, size, axis=-1)[..., ::step, :]
    return array.unfold(-1, size, step)


def neighbour_mean(plane: Array, axis: int, reach: int = 1) -> Array:
    """Of each value in (F, T) and the two that lie `reach` away along `axis`; a missing one counts as zero."""
    total = 1 * plane
    target, source = (total, plane) if axis == 0 else (total.T, plane.T)
    target[reach:] += source[:-reach]
    target[:-reach] += source[reach:]
    return total / 3


def chunks(model: Array, count: int, bytes_each: int) -> Iterator[slice]:
    """Runs of independent bins or frames that stay in a CPU's cache, or that fill a GPU. They change no result."""
    step = max(1, (CACHE_BYTES if isinstance(model, np.ndarray) else DEVICE_BYTES) // max(1, bytes_each))
    return (slice(first, first + step) for first in range(0, count, step))
