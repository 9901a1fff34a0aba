"""Cutting long audio where it is quiet."""

from itertools import pairwise

import numpy as np

from cabintalk.data.audio import to_samples

PAUSE = to_samples(0.2)


def split_at_pauses(samples: np.ndarray, longest: int) -> list[tuple[int, int]]:
    """Spans of at most `longest` samples that cover the clip, each cut at the quietest spot of its second half."""
    edges = [0]
    while len(samples) - edges[-1] > longest:
        first, count = edges[-1] + longest // 2, longest // 2 // PAUSE
        energy = np.square(samples[first : first + count * PAUSE]).reshape(count, PAUSE).sum(1)
        edges.append(first + int(energy.argmin()) * PAUSE + PAUSE // 2)
    return list(pairwise([*edges, len(samples)]))
