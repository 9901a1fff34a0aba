"""Confidence intervals by resampling utterances."""

import numpy as np

from cabintalk.seeding import rng_for

RESAMPLES = 2000


def bootstrap_interval(errors: np.ndarray, lengths: np.ndarray) -> tuple[float, float]:
    """The 95% interval of sum(errors) / sum(lengths). Differences of two systems' errors give a paired one."""
    # Utterances with equal counts are interchangeable, so the cost follows the distinct pairs, not the set's size.
    pairs, repeats = np.unique(np.column_stack([errors, lengths]), axis=0, return_counts=True)
    totals = rng_for("bootstrap").multinomial(len(errors), repeats / len(errors), RESAMPLES) @ pairs
    low, high = np.percentile(totals[:, 0] / np.maximum(totals[:, 1], 1), [2.5, 97.5])
    return float(low), float(high)
