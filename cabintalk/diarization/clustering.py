"""Spectral clustering that counts its clusters."""

from collections.abc import Callable

import numpy as np

from cabintalk.diarization.settings import MOST_SPEAKERS
from cabintalk.seeding import rng_for

SAMPLE = 400  # vectors that are clustered; the others go to the nearest cluster
SPARE = 3  # clusters beyond the estimated count, for merging to take back
SMALLEST = 3  # vectors in a cluster

Alike = Callable[[np.ndarray, np.ndarray], np.ndarray]  # from the vectors and members (K, N) to (K, K)


def unit_length(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-20)


def cosine_likeness(vectors: np.ndarray, members: np.ndarray) -> np.ndarray:
    """The cosine between clusters' means, less the noise that few members leave in them. Vectors have unit length."""
    sums, sizes = members @ vectors, members.sum(1)
    products = sums @ sums.T
    within = np.maximum((products.diagonal() - sizes) / np.maximum(1, sizes * (sizes - 1)), 0.05)
    return products / np.outer(sizes, sizes) / np.sqrt(np.outer(within, within))


def cluster(vectors: np.ndarray, alike: Alike, same_above: float, count: int | None, rounds: int = 1) -> np.ndarray:
    """A cluster for each vector, from 0. Clusters that are more `alike` than `same_above` merge, or down to `count`.

    Each further round samples what lies furthest from every cluster, and so finds talkers who say little.
    """
    directions, labels = unit_length(vectors), np.full(len(vectors), -1)
    chosen = np.sort(rng_for("clustering").permutation(len(vectors))[:SAMPLE])
    for _ in range(rounds if len(vectors) > SAMPLE else 1):
        labels[chosen] = labels.max() + 1 + _spectral(directions[chosen], count)
        members = _merged(vectors, np.unique(labels[labels >= 0])[:, None] == labels, alike, same_above, count)
        closeness = directions @ unit_length(members @ directions).T
        labels, chosen = closeness.argmax(1), np.sort(np.argsort(closeness.max(1))[: min(SAMPLE, len(vectors) // 10)])
    return np.unique(labels, return_inverse=True)[1]


def _spectral(directions: np.ndarray, count: int | None) -> np.ndarray:
    """The normalised maximum eigengap (Park et al., 2019) picks the neighbours that each keeps, and a count."""
    size = len(directions)
    if size < 2 * SMALLEST:
        return np.arange(size) if count else np.zeros(size, int)
    ranks = np.argsort(np.argsort(-(directions @ directions.T), axis=1), axis=1)

    def spectrum(neighbours: int) -> tuple[float, int, np.ndarray]:
        links = (ranks < neighbours) / 2 + (ranks < neighbours).T / 2
        values, axes = np.linalg.eigh((np.diag(links.sum(1)) - links).astype(np.float32))
        gaps = np.diff(values[: min(MOST_SPEAKERS, size // SMALLEST) + 1])
        return neighbours * values[-1] / (gaps.max() + 1e-10), int(gaps.argmax()) + 1, axes

    tried = np.unique(np.geomspace(4, max(4, size // 5), 4).round().astype(int))
    _, found, axes = min(map(spectrum, tried.tolist()), key=lambda own: own[0])
    return _k_means(axes[:, : max(count or 1, min(max(found, count or 1) + SPARE, size // SMALLEST))])


def _k_means(points: np.ndarray) -> np.ndarray:
    """As many clusters as dimensions, started from points that lie far apart."""
    points = unit_length(points)
    centres = points[:1]
    while len(centres) < points.shape[1]:
        centres = np.vstack([centres, points[(points @ centres.T).max(1).argmin()]])
    for _ in range(10):
        labels = (points @ centres.T).argmax(1)
        centres = unit_length((np.unique(labels)[:, None] == labels) @ points)
    return labels


def _merged(vectors: np.ndarray, members: np.ndarray, alike: Alike, same_above: float, count: int | None) -> np.ndarray:
    used = members.any(0)
    members, vectors = members.astype(np.float32), vectors[used]
    while len(members) > (count or 1):
        likeness, sizes = alike(vectors, members[:, used]), members.sum(1)
        np.fill_diagonal(likeness, -np.inf)
        first, second = np.unravel_index(likeness.argmax(), likeness.shape)
        if likeness[first, second] <= same_above:
            if sizes.min() >= SMALLEST and len(members) <= (count or MOST_SPEAKERS):
                break
            first = likeness[second := sizes.argmin()].argmax()
        members[first] += members[second]
        members = np.delete(members, second, axis=0)
    return members
