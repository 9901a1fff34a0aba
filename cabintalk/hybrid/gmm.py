"""A Gaussian mixture for each pdf. G counts the Gaussians of all pdfs, which lie pdf by pdf."""

import heapq
from typing import NamedTuple

import numpy as np

from cabintalk.hybrid.compiled import kernel
from cabintalk.hybrid.features import DIMENSIONS
from cabintalk.speaker.gmm import Gmm, Statistics, estimate, split

NEGLIGIBLE = 7.0  # nats below a frame's best Gaussian
MOST_GAUSSIANS = 1024  # of one pdf
SHARE_POWER = 0.25  # of a pdf's frames, to which its number of Gaussians is proportional


class Mixtures(NamedTuple):
    offsets: np.ndarray  # (P + 1,) each pdf's first Gaussian
    means: np.ndarray  # (G, DIMENSIONS)
    precisions: np.ndarray  # (G, DIMENSIONS)
    constants: np.ndarray  # (G,) the log of the weight and the normaliser

    @classmethod
    def of(cls, gmm: Gmm, pdfs: np.ndarray) -> "Mixtures":
        """From all Gaussians in any order, and the pdf of each."""
        order, weights = np.argsort(pdfs, kind="stable"), gmm.weights / np.bincount(pdfs, gmm.weights)[pdfs]
        constants = np.log(weights) - 0.5 * np.log(2 * np.pi * gmm.covariances).sum(1)
        arrays = (own[order].astype(np.float32) for own in (gmm.means, 1 / gmm.covariances, constants))
        return cls(np.append(0, np.bincount(pdfs).cumsum()).astype(np.int32), *arrays)

    @classmethod
    def single(cls, pdfs: int) -> "Mixtures":
        """One unit Gaussian for each pdf: a start from which one update gives each its own."""
        return cls.of(Gmm(np.ones(pdfs), np.zeros((pdfs, DIMENSIONS)), np.ones((pdfs, DIMENSIONS))), np.arange(pdfs))

    @property
    def pdfs(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))


@kernel
def _gaussians(mixtures: Mixtures, pdf: int, frames: np.ndarray, time: int, out: np.ndarray) -> tuple[int, int]:
    """Writes the log-likelihoods of the pdf's Gaussians; their number, and the best one's place."""
    offsets, means, precisions, constants = mixtures
    first, best = offsets[pdf], 0
    for place in range(offsets[pdf + 1] - first):
        distance = np.float32(0)
        for at in range(DIMENSIONS):
            gap = frames[time, at] - means[first + place, at]
            distance += gap * gap * precisions[first + place, at]
        out[place] = constants[first + place] - np.float32(0.5) * distance
        best = place if out[place] > out[best] else best
    return offsets[pdf + 1] - first, best


@kernel
def log_likelihood(mixtures: Mixtures, pdf: int, frames: np.ndarray, time: int, scratch: np.ndarray) -> float:
    count, best = _gaussians(mixtures, pdf, frames, time, scratch)
    others = np.float32(0)
    for place in range(count):
        if place != best and scratch[place] > scratch[best] - NEGLIGIBLE:
            others += np.exp(scratch[place] - scratch[best])
    return scratch[best] + np.log(np.float32(1) + others) if others else scratch[best]


@kernel
def best_gaussians(mixtures: Mixtures, frames: np.ndarray, pdfs: np.ndarray) -> np.ndarray:
    """(T,): the likeliest Gaussian of each frame's own pdf."""
    found, scratch = np.empty(len(frames), np.int32), np.empty(MOST_GAUSSIANS, np.float32)
    for time in range(len(frames)):
        found[time] = mixtures.offsets[pdfs[time]] + _gaussians(mixtures, pdfs[time], frames, time, scratch)[1]
    return found


@kernel
def accumulate(mixtures: Mixtures, frames: np.ndarray, pdfs: np.ndarray, counted: np.ndarray) -> Statistics:
    """The statistics of `counted`, shared among each pdf's Gaussians as they explain `frames`."""
    counts, scratch = np.zeros(len(mixtures.means)), np.empty(MOST_GAUSSIANS, np.float32)
    sums, squares = np.zeros((len(counts), DIMENSIONS)), np.zeros((len(counts), DIMENSIONS))
    for time in range(len(frames)):
        first, total = mixtures.offsets[pdfs[time]], log_likelihood(mixtures, pdfs[time], frames, time, scratch)
        for place in range(mixtures.offsets[pdfs[time] + 1] - first):
            if scratch[place] > total - NEGLIGIBLE:
                share = np.exp(scratch[place] - total)
                counts[first + place] += share
                for at in range(DIMENSIONS):
                    weighted = share * counted[time, at]
                    sums[first + place, at] += weighted
                    squares[first + place, at] += weighted * counted[time, at]
    return Statistics(counts, sums, squares)


def update(
    mixtures: Mixtures, statistics: Statistics, gaussians: int, frames_each: int, rng: np.random.Generator
) -> Mixtures:
    """The M-step; then the heaviest Gaussians split, until there are `gaussians` or a pdf's have too few frames."""
    gmm, pdfs = estimate(statistics), mixtures.pdfs
    sizes, frames = np.diff(mixtures.offsets), np.bincount(pdfs, statistics.counts)
    most = np.minimum(np.minimum(2 * sizes, frames // frames_each), MOST_GAUSSIANS)
    wanted = sizes.copy()
    queue = [(-(frames[pdf] ** SHARE_POWER) / sizes[pdf], pdf) for pdf in np.flatnonzero(sizes < most)]
    heapq.heapify(queue)
    for _ in range(gaussians - len(pdfs)):
        if queue:
            wanted[pdf := heapq.heappop(queue)[1]] += 1
            if wanted[pdf] < most[pdf]:
                heapq.heappush(queue, (-(frames[pdf] ** SHARE_POWER) / wanted[pdf], pdf))
    heaviest = np.lexsort((-gmm.weights, pdfs))
    parents = heaviest[np.arange(len(pdfs)) - mixtures.offsets[pdfs] < (wanted - sizes)[pdfs]]
    return Mixtures.of(split(gmm, parents, rng), np.append(pdfs, pdfs[parents]))
