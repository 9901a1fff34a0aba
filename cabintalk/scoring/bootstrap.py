"""Confidence intervals by resampling."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cabintalk.seeding import rng_for

RESAMPLES = 2000


class Difference(NamedTuple):
    """One system's rate minus another's on the same reference, with a paired interval."""

    points: float
    interval: tuple[float, float] | None


def resampled_counts(repeats: np.ndarray, *names: object) -> np.ndarray:
    """(RESAMPLES, kinds): how often each resample draws each kind of item, of which the set has `repeats`."""
    return rng_for("bootstrap", *names).multinomial(int(repeats.sum()), repeats / repeats.sum(), RESAMPLES)


def interval_of(values: np.ndarray) -> tuple[float, float]:
    """The middle 95%."""
    low, high = np.percentile(values, [2.5, 97.5])
    return float(low), float(high)


def in_percent(interval: tuple[float, float]) -> tuple[float, float]:
    return round(100 * interval[0], 2), round(100 * interval[1], 2)


def bootstrap_interval(errors: np.ndarray, lengths: np.ndarray) -> tuple[float, float]:
    """The 95% interval of sum(errors) / sum(lengths). Differences of two systems' errors give a paired one."""
    return interval_of(resampled_rates(errors, lengths))


def resampled_rates(errors: np.ndarray, lengths: np.ndarray, *names: object) -> np.ndarray:
    """`names` seed the draws."""
    # Items with equal counts are interchangeable, so the cost follows the distinct pairs, not the set's size.
    pairs, repeats = np.unique(np.column_stack([errors, lengths]), axis=0, return_counts=True)
    totals = resampled_counts(repeats, *names) @ pairs
    return totals[:, 0] / np.where(totals[:, 1] > 0, totals[:, 1], 1)


@dataclass(frozen=True)
class SessionErrors:
    """Errors that are counted over whole sessions, which are then what is resampled."""

    metric: str
    kinds: tuple[str, ...]
    counts: np.ndarray  # (sessions, 1 + kinds): the reference's length, and the errors of each kind
    details: Mapping[str, object]

    def summary(self) -> dict[str, Any]:
        length, *errors = self.counts.sum(0).round(3).tolist()
        return {
            "metric": self.metric,
            "percent": 100 * float(self.counts[:, 1:].sum() / self.counts[:, 0].sum()),
            "errors": round(sum(errors), 3),
            "length": length,
            **dict(zip(self.kinds, errors, strict=True)),
            "sessions": len(self.counts),
            **self.details,
            "interval": self._interval(self.counts[:, 1:].sum(1)),
        }

    def against(self, other: "SessionErrors") -> Difference:
        gaps = (self.counts - other.counts)[:, 1:].sum(1)
        return Difference(100 * float(gaps.sum() / self.counts[:, 0].sum()), self._interval(gaps))

    def _interval(self, errors: np.ndarray) -> tuple[float, float] | None:
        """One session says nothing of how sessions vary."""
        return in_percent(bootstrap_interval(errors, self.counts[:, 0])) if len(errors) > 1 else None
