"""Equal error rate (EER) and minimum detection cost (minDCF)."""

import functools
from dataclasses import dataclass

import numpy as np

from cabintalk.data.trials import Trials
from cabintalk.errors import InputError
from cabintalk.scoring.bootstrap import Difference, in_percent, interval_of, resampled_counts

TARGET_PRIOR = 0.01  # CNSRC's; both costs are 1
FEWEST_SPEAKERS = 5  # to resample; with fewer, trials are resampled
MOST_GROUPS = 500
THRESHOLDS = 400  # of each resample's curve


def error_curve(scores: np.ndarray, is_target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Miss and false-alarm rates as the threshold rises past every score. Tied scores pass it together."""
    distinct, ranks = np.unique(scores, return_inverse=True)
    return _rates(*(np.bincount(ranks[own], minlength=len(distinct)) for own in (is_target, ~is_target)))


def equal_error_rate(misses: np.ndarray, false_alarms: np.ndarray) -> float:
    """Where the straight line between two neighbouring thresholds crosses the diagonal."""
    return float(np.interp(0, misses - false_alarms, misses))


def minimum_cost(misses: np.ndarray, false_alarms: np.ndarray) -> float:
    return float((misses + (1 - TARGET_PRIOR) / TARGET_PRIOR * false_alarms).min())


def _rates(targets: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From the counts of each class at each rising score."""
    rejected = [np.concatenate([[0], counts.cumsum()]) / max(1, counts.sum()) for counts in (targets, others)]
    return rejected[0], 1 - rejected[1]


def target_labels(trials: Trials) -> np.ndarray:
    if np.isnan(trials.values).any():
        raise InputError(f"{trials.path} has no labels; add target or nontarget to each line")
    for label, name in (1, "target"), (0, "nontarget"):
        if not (trials.values == label).any():
            raise InputError(f"{trials.path} has no {name} trial, so it gives no error rate; it needs both kinds")
    return trials.values == 1


@dataclass(frozen=True)
class Detection:
    """One system's scores on a labelled list."""

    trials: Trials
    scores: np.ndarray
    is_target: np.ndarray

    @classmethod
    def of(cls, trials: Trials, scores: Trials) -> "Detection":
        return cls(trials, is_target=target_labels(trials), scores=scores.values_for(trials))

    @functools.cached_property
    def curve(self) -> tuple[np.ndarray, np.ndarray]:
        return error_curve(self.scores, self.is_target)

    def summary(self) -> dict[str, object]:
        return {
            "metric": "eer",
            "percent": 100 * equal_error_rate(*self.curve),
            "min_dcf": minimum_cost(*self.curve),
            "targets": int(self.is_target.sum()),
            "nontargets": int((~self.is_target).sum()),
            "interval": in_percent(interval_of(self._resampled)),
        }

    def against(self, other: "Detection") -> Difference:
        gap = equal_error_rate(*self.curve) - equal_error_rate(*other.curve)
        return Difference(100 * gap, in_percent(interval_of(self._resampled - other._resampled)))

    @functools.cached_property
    def _resampled(self) -> np.ndarray:
        """The EER of each resample. The same list always gives the same resamples, so differences are paired."""
        groups = _groups(self.trials, self.is_target)
        size = groups.max() + 1
        edges = np.unique(np.quantile(self.scores[self.is_target], np.linspace(0, 1, THRESHOLDS) ** 2))
        ranks = np.searchsorted(edges, self.scores, "left") + np.searchsorted(edges, self.scores, "right")
        width, weights = 2 * len(edges) + 1, resampled_counts(np.ones(size)).astype(np.float64)
        targets, others = (
            weights @ np.bincount((groups * width + ranks)[own], minlength=size * width).reshape(size, width)
            for own in (self.is_target, ~self.is_target)
        )
        whole = [pair for pair in zip(targets, others, strict=True) if pair[0].any() and pair[1].any()]
        return np.array([equal_error_rate(*_rates(*pair)) for pair in whole])


def _groups(trials: Trials, is_target: np.ndarray) -> np.ndarray:
    """What is resampled together: all trials of an enrolled speaker, who is whatever the target trials join."""
    from scipy import sparse

    size, links = len(trials.names), trials.pairs[is_target]
    _, speakers = sparse.csgraph.connected_components(sparse.coo_array((np.ones(len(links)), links.T), (size, size)))
    enrolled, groups = np.unique(speakers[trials.pairs[:, 0]], return_inverse=True)
    return (groups if len(enrolled) >= FEWEST_SPEAKERS else np.arange(len(groups))) % MOST_GROUPS
