"""Confidence intervals by resampling."""

from typing import NamedTuple

import numpy as np

from cabintalk.seeding import rng_for

RESAMPLES = 2000


class Difference(NamedTuple):
    """One system's rate minus another's on the same reference, with a paired interval."""

    points: float
    interval: tuple[float, float]


def resampled_counts(repeats: np.ndarray) -> np.ndarray:
    """(RESAMPLES, kinds): how often each resample draws each kind of item, of which the set has `repeats`."""
    return rng_for("bootstrap").multinomial(int(repeats.sum()), repeats / repeats.sum(), RESAMPLES)


def interval_of(values: np.ndarray) -> tuple[float, float]:
    """The middle 95%."""
    low, high = np.percentile(values, [2.5, 97.5])
    return float(low), float(high)


def in_percent(interval: tuple[float, float]) -> tuple[float, float]:
    return round(100 * interval[0], 2), round(100 * interval[1], 2)


def bootstrap_interval(errors: np.ndarray, lengths: np.ndarray) -> tuple[float, float]:
    """The 95% interval of sum(errors) / sum(lengths). Differences of two systems' errors give a paired one."""
    # Items with equal counts are interchangeable, so the cost follows the distinct pairs, not the set's size.
    pairs, repeats = np.unique(np.column_stack([errors, lengths]), axis=0, return_counts=True)
    totals = resampled_counts(repeats) @ pairs
    return interval_of(totals[:, 0] / np.where(totals[:, 1] > 0, totals[:, 1], 1))
