"""Total variability: a clip's Gaussians have the means m_c + T_c w, and its i-vector is the posterior mean of w.

U counts clips, C Gaussians, D feature dimensions and R those of w.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from cabintalk.speaker.gmm import Gmm

BATCH_CLIPS = 128


class ClipStatistics(NamedTuple):
    counts: np.ndarray  # (U, C)
    sums: np.ndarray  # (U, C * D), about the UBM's means


class Accumulator(NamedTuple):
    """Symmetric matrices are kept as their upper triangles, which halves memory and work."""

    weighted: np.ndarray  # (C, triangle): the sum of count * E[w w']
    crossed: np.ndarray  # (C * D, R): the sum of sums * E[w]'
    moment: np.ndarray  # (triangle,): the sum of E[w w']
    clips: np.ndarray  # (1,)


def clip_statistics(
    ubm: Gmm, clips: Sequence[np.ndarray], posteriors: sparse.csr_array | None = None
) -> ClipStatistics:
    """`posteriors` are those of all the clips' frames, if they are known."""
    frames, gaussians = np.concatenate(clips), len(ubm.weights)
    found = (ubm.posteriors(frames) if posteriors is None else posteriors).tocoo()
    rows = np.repeat(np.arange(len(clips)), list(map(len, clips)))[found.row] * gaussians + found.col
    members = sparse.csr_array((found.data, (rows, found.row)), (len(clips) * gaussians, len(frames)))
    counts = members.sum(1).reshape(len(clips), gaussians)
    sums = (members @ frames).reshape(*counts.shape, -1) - counts[..., None] * ubm.means.astype(np.float32)
    return ClipStatistics(counts, sums.reshape(len(clips), -1))


@dataclass(frozen=True)
class Extractor:
    ubm: Gmm
    loadings: np.ndarray  # T, (C, D, R)

    @classmethod
    def random(cls, ubm: Gmm, dimensions: int, rng: np.random.Generator) -> "Extractor":
        variances = ubm.covariances.diagonal(0, 1, 2) if ubm.is_full else ubm.covariances
        draws = rng.standard_normal((*variances.shape, dimensions), np.float32)
        return cls(ubm, draws * np.sqrt(0.1 * variances[..., None] / dimensions, dtype=np.float32))

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "Extractor":
        return cls(Gmm(arrays["weights"], arrays["means"], arrays["covariances"]), arrays["loadings"])

    def arrays(self) -> dict[str, np.ndarray]:
        ubm = self.ubm
        return {"weights": ubm.weights, "means": ubm.means, "covariances": ubm.covariances, "loadings": self.loadings}

    def ivectors(self, clips: Sequence[np.ndarray]) -> np.ndarray:
        """(U, R), from each clip's frames."""
        batches = (clips[first : first + BATCH_CLIPS] for first in range(0, len(clips), BATCH_CLIPS))
        return np.vstack([self.posterior(clip_statistics(self.ubm, batch))[0] for batch in batches])

    def posterior(self, statistics: ClipStatistics, moments: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """E[w] (U, R) and, if asked for, the triangles of E[w w']."""
        projection, products = self._terms
        size = self.loadings.shape[2]
        upper = np.ravel_multi_index(np.triu_indices(size), (size, size))
        means, triangles = statistics.sums @ projection, statistics.counts @ products
        for mean, triangle in zip(means, triangles, strict=True):
            precision = np.eye(size)
            precision.ravel()[upper] += triangle
            # LAPACK reads the transpose, so our upper triangle is its lower.
            factor, mean[:], _ = lapack.dposv(precision.T, mean, lower=True, overwrite_a=True)
            if moments:
                covariance = lapack.dpotri(factor, lower=True, overwrite_c=True)[0].T
                triangle[:] = (covariance + np.outer(mean, mean)).ravel()[upper]
        return means, triangles

    def accumulate(self, statistics: ClipStatistics) -> Accumulator:
        means, moments = self.posterior(statistics, moments=True)
        clips = np.array([len(means)], np.float32)
        return Accumulator(statistics.counts.T @ moments, statistics.sums.T @ means, moments.sum(0), clips)

    def updated(self, total: Accumulator) -> "Extractor":
        """The M-step, and the rescaling that gives w unit covariance, with which a few iterations are enough."""
        size = self.loadings.shape[2]
        rescale, ridge = np.linalg.cholesky(_symmetric(total.moment, size) / total.clips), 1e-3 * np.eye(size)
        pairs = zip(total.weighted, total.crossed.reshape(self.loadings.shape), strict=True)
        loadings = [np.linalg.solve(_symmetric(own, size) + ridge, crossed.T).T @ rescale for own, crossed in pairs]
        return Extractor(self.ubm, np.array(loadings, np.float32))

    @functools.cached_property
    def _terms(self) -> tuple[np.ndarray, np.ndarray]:
        """Precision times T as (C * D, R), and the triangle of each T' precision T."""
        solved, upper = self.ubm.solved(self.loadings).astype(np.float32), np.triu_indices(self.loadings.shape[2])
        products = np.array([(own.T @ weighted)[upper] for own, weighted in zip(self.loadings, solved, strict=True)])
        return solved.reshape(-1, solved.shape[2]), products


def _symmetric(triangle: np.ndarray, size: int) -> np.ndarray:
    matrix, upper = np.empty((size, size)), np.triu_indices(size)
    matrix[upper] = matrix.T[upper] = triangle
    return matrix
