"""Clips of different lengths as one tensor. Lengths are rounded up, since backends build a kernel for each shape."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

FRAME_MULTIPLE = 16
TOKEN_MULTIPLE = 4


def pad_clips(clips: Sequence[np.ndarray], multiple: int = FRAME_MULTIPLE) -> tuple[Tensor, Tensor]:
    """(N, T, ...) in float32, and lengths. T is at least `multiple`."""
    lengths = [len(clip) for clip in clips]
    padded = np.zeros((len(clips), _rounded_up(lengths, multiple), *clips[0].shape[1:]), np.float32)
    for row, clip in zip(padded, clips, strict=True):
        row[: len(clip)] = clip
    return torch.from_numpy(padded), torch.tensor(lengths)


def pad_targets(targets: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
    lengths = [len(target) for target in targets]
    width = _rounded_up(lengths, TOKEN_MULTIPLE)
    return torch.tensor([[*target, *[0] * (width - len(target))] for target in targets]), torch.tensor(lengths)


def length_batches(lengths: Sequence[int], budget: int) -> Iterator[list[int]]:
    """Positions of clips of similar length, at most `budget` with padding unless one clip is longer."""
    order, first = sorted(range(len(lengths)), key=lambda index: -lengths[index]), 0
    while first < len(order):
        count = max(1, budget // max(1, lengths[order[first]]))
        yield order[first : first + count]
        first += count


def _rounded_up(lengths: Sequence[int], multiple: int) -> int:
    return -(-max(1, *lengths) // multiple) * multiple
