"""Linear transforms of the features, estimated from an alignment: LDA, MLLT and fMLLR (Gales, 1998 and 1999)."""

import numpy as np

from cabintalk.hybrid.compiled import kernel
from cabintalk.hybrid.features import DIMENSIONS
from cabintalk.hybrid.gmm import Mixtures, best_gaussians

IDENTITY = np.eye(DIMENSIONS, DIMENSIONS + 1)
LEAST_FRAMES = 500  # of speech, for a speaker to get a transform
SWEEPS = 20
BLOCK = 4096  # frames


def lda(frames: np.ndarray, pdfs: np.ndarray) -> np.ndarray:
    """The projection (DIMENSIONS, inputs) that best tells pdfs apart, with unit variance within them."""
    from scipy import linalg

    order = np.argsort(pdfs, kind="stable")
    _, starts, counts = np.unique(pdfs[order], return_index=True, return_counts=True)
    means = np.array([frames[own].mean(0, dtype=float) for own in np.split(order, starts[1:])])
    between = np.cov(means.T, fweights=counts, ddof=0)
    blocks = (frames[first : first + BLOCK].astype(float) for first in range(0, len(frames), BLOCK))
    within = (sum(own.T @ own for own in blocks) - (means.T * counts) @ means) / len(frames)
    loading = 1e-6 * np.trace(within) / len(within) * np.eye(len(within))
    return linalg.eigh(between, within + loading)[1][:, ::-1][:, :DIMENSIONS].T.astype(np.float32, order="C")


def mllt(mixtures: Mixtures, frames: np.ndarray, pdfs: np.ndarray) -> np.ndarray:
    """The square transform after which diagonal covariances fit best."""
    chosen = best_gaussians(mixtures, frames, pdfs)
    order, scatters = np.argsort(chosen, kind="stable"), np.zeros((len(mixtures.means), DIMENSIONS, DIMENSIONS))
    for gaussian, own in enumerate(np.split(order, np.bincount(chosen).cumsum()[:-1])):
        gaps = frames[own] - mixtures.means[gaussian]
        scatters[gaussian] = gaps.T @ gaps
    quadratic = np.tensordot(mixtures.precisions.T, scatters, 1)
    return _solve(_inverted(quadratic), np.zeros((DIMENSIONS, DIMENSIONS)), len(frames), np.eye(DIMENSIONS))


def fmllr(mixtures: Mixtures, frames: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The affine transform under which one speaker's frames best fit their `chosen` Gaussians."""
    if len(frames) < LEAST_FRAMES:
        return IDENTITY
    extended = np.pad(frames, ((0, 0), (0, 1)), constant_values=1)
    quadratic, precisions = np.zeros((DIMENSIONS, DIMENSIONS + 1, DIMENSIONS + 1)), mixtures.precisions[chosen]
    for first in range(0, len(frames), BLOCK):
        block, weights = np.ascontiguousarray(extended[first : first + BLOCK].T), precisions[first : first + BLOCK]
        for row in range(DIMENSIONS + 1):
            quadratic[:, row, row:] += ((block[row:] * block[row]) @ weights).T
    quadratic += np.triu(quadratic, 1).swapaxes(1, 2)
    linear = (mixtures.means[chosen] * precisions).T.astype(float) @ extended
    return _solve(_inverted(quadratic), linear, len(frames), IDENTITY.copy())


def _inverted(matrices: np.ndarray) -> np.ndarray:
    loading = 1e-7 * np.trace(matrices, axis1=1, axis2=2)[:, None, None] / matrices.shape[1]
    return np.linalg.inv(matrices + loading * np.eye(matrices.shape[1]))


@kernel
def _solve(inverses: np.ndarray, linear: np.ndarray, count: int, transform: np.ndarray) -> np.ndarray:
    """Row by row, maximises count log|det A| + sum over i of (w_i k_i - w_i G_i w_i / 2), from the identity."""
    inverse, cofactor = np.eye(DIMENSIONS), np.zeros(transform.shape[1])  # the first is A^-T
    for _ in range(SWEEPS):
        for row in range(DIMENSIONS):
            for at in range(DIMENSIONS):
                cofactor[at] = inverse[row, at]
            towards, fixed = _times(inverses[row], cofactor), _times(inverses[row], linear[row])
            square, slope = (cofactor * towards).sum(), (cofactor * fixed).sum()
            root = np.sqrt(slope**2 + 4 * square * count)
            step = (np.copysign(root, slope) - slope) / (2 * square)  # the root with the larger determinant
            change = step * towards + fixed - transform[row]
            moved = _times(inverse, change)
            for other in range(DIMENSIONS):  # Sherman and Morrison's update
                for at in range(DIMENSIONS):
                    inverse[other, at] -= moved[other] * cofactor[at] / (1 + moved[row])
            for at in range(len(change)):
                transform[row, at] += change[at]
    return transform


@kernel
def _times(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    product = np.zeros(len(matrix))
    for row in range(len(matrix)):
        for at in range(matrix.shape[1]):
            product[row] += matrix[row, at] * vector[at]
    return product
