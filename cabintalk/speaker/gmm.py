"""Gaussian mixtures, with diagonal or full covariances, for a universal background model (UBM).

Frames are (T, D) in float32, and C counts Gaussians. Posteriors are pruned, and so sparse: about three a frame.
"""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

SELECTED = 20  # Gaussians a frame that their diagonals choose for the full covariances
LEAST_POSTERIOR = 0.025  # of the frame's largest
BLOCK_VALUES = 1 << 18  # likelihoods that stay in the cache together
VARIANCE_FLOOR = 0.01  # of the data's own
GROWTH = 1.5
SPLIT_DISTANCE = 0.2  # deviations


class Statistics(NamedTuple):
    counts: np.ndarray  # (C,)
    sums: np.ndarray  # (C, D)
    squares: np.ndarray  # (C, D) or (C, D, D)


@dataclass(frozen=True)
class Gmm:
    weights: np.ndarray  # (C,)
    means: np.ndarray  # (C, D)
    covariances: np.ndarray  # (C, D) or (C, D, D)

    @property
    def is_full(self) -> bool:
        return self.covariances.ndim == 3

    def solved(self, matrices: np.ndarray) -> np.ndarray:
        """Each Gaussian's precision times its matrix in (C, D, R)."""
        return np.linalg.solve(self.covariances, matrices) if self.is_full else matrices / self.covariances[..., None]

    def posteriors(self, frames: np.ndarray) -> sparse.csr_array:
        """(T, C)."""
        selected = min(SELECTED, len(self.weights))
        if self.is_full:
            chosen = np.vstack([np.argpartition(own, -selected)[:, -selected:] for own in self._diagonal(frames)])
            pruned = _pruned(self._full(frames, chosen))
            columns = chosen[np.repeat(np.arange(len(frames)), np.diff(pruned.indptr)), pruned.indices]
            return sparse.csr_array((pruned.data, columns, pruned.indptr), (len(frames), len(self.weights)))
        return sparse.vstack([_pruned(own) for own in self._diagonal(frames)], "csr")

    def statistics(self, frames: np.ndarray, full: bool) -> Statistics:
        members = self.posteriors(frames).T.tocsr()
        if full:
            squares = np.empty((*self.means.shape, frames.shape[1]))
            for gaussian, span in enumerate(map(slice, members.indptr, members.indptr[1:])):
                weighted = frames[members.indices[span]] * np.sqrt(members.data[span, None], dtype=np.float64)
                squares[gaussian] = weighted.T @ weighted
        else:
            squares = members @ np.square(frames)
        return Statistics(*(np.float64(1) * part for part in (members.sum(1), members @ frames, squares)))

    def _diagonal(self, frames: np.ndarray) -> Iterator[np.ndarray]:
        """Log-likelihoods (T, C) by the diagonals alone, a block of frames at a time."""
        projection, offsets = self._diagonal_terms
        step = max(256, BLOCK_VALUES // len(offsets))
        for first in range(0, len(frames), step):
            block = frames[first : first + step]
            yield np.hstack([block, np.square(block)]) @ projection + offsets

    def _full(self, frames: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """Log-likelihoods of the `chosen` (T, SELECTED). Each Gaussian takes all its frames in one product."""
        means, whiteners, offsets = self._full_terms
        order = np.argsort(chosen.astype(np.int16), axis=None, kind="stable")
        edges = np.cumsum(np.bincount(chosen.ravel(), minlength=len(means)))
        likelihoods = np.empty(chosen.size, np.float32)
        for gaussian, places in enumerate(np.split(order, edges[:-1])):
            white = (frames[places // chosen.shape[1]] - means[gaussian]) @ whiteners[gaussian]
            likelihoods[places] = offsets[gaussian] - 0.5 * np.einsum("td,td->t", white, white)
        return likelihoods.reshape(chosen.shape)

    @functools.cached_property
    def _diagonal_terms(self) -> tuple[np.ndarray, np.ndarray]:
        variances = self.covariances.diagonal(0, 1, 2) if self.is_full else self.covariances
        offsets = np.log(self.weights) - 0.5 * (np.log(variances) + self.means**2 / variances).sum(1)
        return np.hstack([self.means / variances, -0.5 / variances]).T.astype(np.float32), offsets.astype(np.float32)

    @functools.cached_property
    def _full_terms(self) -> tuple[np.ndarray, ...]:
        whiteners = np.linalg.cholesky(np.linalg.inv(self.covariances))
        offsets = np.log(self.weights) + np.log(whiteners.diagonal(0, 1, 2)).sum(1)
        return tuple(part.astype(np.float32) for part in (self.means, whiteners, offsets))


def _pruned(log_likelihoods: np.ndarray) -> sparse.csr_array:
    count, width = log_likelihoods.shape
    log_likelihoods -= log_likelihoods.max(1, keepdims=True)
    kept = np.flatnonzero(log_likelihoods > np.float32(np.log(LEAST_POSTERIOR)))
    rows, columns = np.divmod(kept, width)
    values, starts = np.exp(log_likelihoods.ravel()[kept]), np.searchsorted(rows, np.arange(count + 1))
    return sparse.csr_array((values / np.add.reduceat(values, starts[:-1])[rows], columns, starts), (count, width))


def estimate(statistics: Statistics) -> Gmm:
    """The M-step. One frame's worth of the whole data joins each Gaussian, so none is ever empty."""
    counts, sums, squares = (part + part.sum(0) / statistics.counts.sum() for part in statistics)
    means = sums / counts[:, None]
    diagonals = squares.diagonal(0, 1, 2) if squares.ndim == 3 else squares
    overall = diagonals.sum(0) / counts.sum() - (sums.sum(0) / counts.sum()) ** 2
    variances = np.maximum(diagonals / counts[:, None] - means**2, VARIANCE_FLOOR * overall + 1e-6)
    if squares.ndim == 2:
        return Gmm(counts / counts.sum(), means, variances)
    # Correlations shrink as far as frames are scarce.
    size = means.shape[1]
    trust = np.minimum(counts / (counts + size), 0.999)[:, None, None]
    covariances = trust * (squares / counts[:, None, None] - means[:, :, None] * means[:, None])
    covariances[:, np.arange(size), np.arange(size)] = variances
    return Gmm(counts / counts.sum(), means, covariances)


def grow(frames: np.ndarray, gaussians: int, rng: np.random.Generator) -> Gmm:
    """A diagonal mixture, by splitting the heaviest Gaussians. The smaller sizes see fewer of the frames."""
    frames = rng.permutation(frames)
    gmm = Gmm(np.ones(1), frames.mean(0)[None], frames.var(0)[None] + 1e-6)
    while (size := len(gmm.weights)) < gaussians:
        heaviest = np.argsort(-gmm.weights)[: min(gaussians - size, max(1, int(size * (GROWTH - 1))))]
        gmm = split(gmm, heaviest, rng)
        sample = frames[: max(20_000, len(frames) * len(gmm.weights) // gaussians)]
        for _ in range(4):
            gmm = estimate(gmm.statistics(sample, full=False))
    return gmm


def split(gmm: Gmm, parents: np.ndarray, rng: np.random.Generator) -> Gmm:
    """A diagonal mixture with a twin of each parent, after all the others."""
    sources = np.concatenate([np.arange(len(gmm.weights)), parents])
    means, variances = gmm.means[sources], gmm.covariances[sources]
    steps = SPLIT_DISTANCE * rng.standard_normal(means[parents].shape) * np.sqrt(variances[parents])
    means[parents] -= steps
    means[len(gmm.weights) :] += steps
    return Gmm((gmm.weights / np.bincount(sources))[sources], means, variances)
