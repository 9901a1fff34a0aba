"""From embeddings to scores: cosine, or LDA and two-covariance PLDA as in Kaldi.

Either score is the inner product of one vector made from the enrolment and one made from the test, so all trials
and all cohort scores are matrix products.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np

from cabintalk.seeding import rng_for
from cabintalk.speaker.settings import BackendSettings

PLDA_ITERATIONS = 10


@dataclass(frozen=True)
class Plda:
    """After `transform`, a speaker's clips have unit covariance, and speakers have the variances `between`."""

    centre: np.ndarray
    transform: np.ndarray  # (D, D), for row vectors
    between: np.ndarray

    @classmethod
    def fit(cls, vectors: np.ndarray, speakers: np.ndarray, settings: BackendSettings) -> "Plda":
        counts, means, scatter = _speaker_statistics(vectors, speakers)
        centre = means.mean(0)
        means, within, between = means - centre, np.eye(len(centre)), np.eye(len(centre))
        for _ in range(PLDA_ITERATIONS):
            transform, variances = _diagonalise(between, within)
            back, observed = np.linalg.inv(transform), means @ transform
            uncertainty = variances / (1 + counts * variances)  # of each speaker's true mean, (S, D)
            estimates = counts * uncertainty * observed
            errors = (observed - estimates) * np.sqrt(counts)
            between = back.T @ (estimates.T @ estimates + np.diag(uncertainty.sum(0))) @ back / len(means)
            within = scatter + back.T @ (errors.T @ errors + np.diag((counts * uncertainty).sum(0))) @ back
            within = within / len(vectors)
        transform, variances = _diagonalise(*(_smoothed(own, settings.smoothing) for own in (between, within)))
        return cls(centre, transform, np.maximum(variances, settings.between_floor))

    def enrolment_side(self, vectors: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Each row of `vectors` is the mean of so many clips."""
        gain = counts[:, None] * self.between / (counts[:, None] * self.between + 1)
        mean, variance = gain * self._normalised(vectors, counts[:, None]), 1 + gain / counts[:, None]
        constant = 0.5 * (np.log((1 + self.between) / variance) - mean**2 / variance).sum(1, keepdims=True)
        return np.hstack([mean / variance, 0.5 / (1 + self.between) - 0.5 / variance, constant])

    def test_side(self, vectors: np.ndarray) -> np.ndarray:
        vectors = self._normalised(vectors, np.ones(1))
        return np.hstack([vectors, vectors**2, np.ones((len(vectors), 1))])

    def _normalised(self, vectors: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """To the length that the model expects."""
        vectors = (vectors - self.centre) @ self.transform
        return vectors / np.sqrt((vectors**2 / (self.between + 1 / counts)).mean(1, keepdims=True) + 1e-30)


@dataclass(frozen=True)
class Backend:
    mean: np.ndarray
    cohort: np.ndarray  # training embeddings, as impostors
    lda: np.ndarray | None = None
    plda: Plda | None = None

    @classmethod
    def fit(cls, embeddings: np.ndarray, speakers: Sequence[str], settings: BackendSettings) -> "Backend":
        numbers, mean = np.unique(speakers, return_inverse=True)[1], embeddings.mean(0, dtype=np.float64)
        cohort = embeddings[rng_for("cohort").permutation(len(embeddings))[: settings.cohort]]
        if settings.scoring == "cosine":
            return cls(mean, cohort)
        counts, means, scatter = _speaker_statistics(embeddings - mean, numbers)
        covariances = (
            _smoothed(own / len(numbers), settings.smoothing) for own in (counts.T * means.T @ means, scatter)
        )
        plain = cls(mean, cohort, _diagonalise(*covariances)[0][:, : settings.lda])
        return cls(mean, cohort, plain.lda, Plda.fit(plain.projected(embeddings), numbers, settings))

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "Backend":
        plda = Plda(arrays["centre"], arrays["transform"], arrays["between"]) if "lda" in arrays else None
        return cls(arrays["mean"], arrays["cohort"], arrays.get("lda"), plda)

    def arrays(self) -> dict[str, np.ndarray]:
        plda = {"lda": self.lda, **asdict(self.plda)} if self.plda and self.lda is not None else {}
        return {"mean": self.mean, "cohort": self.cohort, **plda}

    def projected(self, embeddings: np.ndarray) -> np.ndarray:
        """Centred, reduced by LDA if there is one, and scaled to a mean square of 1."""
        vectors = embeddings - self.mean if self.lda is None else (embeddings - self.mean) @ self.lda
        return vectors / np.sqrt(np.square(vectors).mean(1, keepdims=True) + 1e-30)

    def enrolment_side(self, embeddings: np.ndarray, counts: np.ndarray) -> np.ndarray:
        vectors = self.projected(embeddings)
        return self.plda.enrolment_side(vectors, counts) if self.plda else vectors / vectors.shape[1]

    def test_side(self, embeddings: np.ndarray) -> np.ndarray:
        return self.plda.test_side(self.projected(embeddings)) if self.plda else self.projected(embeddings)


def _speaker_statistics(vectors: np.ndarray, speakers: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each speaker's count (S, 1) and mean (S, D), and the scatter about those means."""
    counts = np.bincount(speakers)[:, None]
    means = np.column_stack([np.bincount(speakers, column) for column in vectors.T]) / counts
    offsets = vectors - means[speakers]
    return counts, means, offsets.T @ offsets


def _smoothed(covariance: np.ndarray, share: float) -> np.ndarray:
    return (1 - share) * covariance + share * covariance.diagonal().mean() * np.eye(len(covariance))


def _diagonalise(between: np.ndarray, within: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Columns that make `within` the identity and `between` diagonal, and that diagonal, largest first."""
    floor = 1e-6 * (within + between).diagonal().mean() + 1e-30
    whitener = np.linalg.inv(np.linalg.cholesky(within + floor * np.eye(len(within)))).T
    variances, axes = np.linalg.eigh(whitener.T @ between @ whitener)
    return whitener @ axes[:, ::-1], np.maximum(variances[::-1], 0)
