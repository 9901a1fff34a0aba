"""The share of utterances that get the right label, such as their language."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from cabintalk.errors import InputError
from cabintalk.scoring.bootstrap import Difference, bootstrap_interval, in_percent


@dataclass(frozen=True)
class Accuracy:
    pairs: list[tuple[str, str]]  # each utterance's true and found label; a missing one is empty, and wrong

    @classmethod
    def of(cls, truth: Mapping[str, str], found: Mapping[str, str], name: object = "the reference") -> "Accuracy":
        if not truth or (found and truth.keys().isdisjoint(found)):
            raise InputError(f"{name} shares no id with the hypothesis; each needs lines of an id and its label")
        return cls([(truth[key].casefold(), found.get(key, "").casefold()) for key in sorted(truth)])

    @property
    def right(self) -> np.ndarray:
        return np.array([true == found for true, found in self.pairs], int)

    def summary(self) -> dict[str, object]:
        """`chance` is what always giving the commonest label would get."""
        right, counts = self.right, Counter(true for true, _ in self.pairs)
        chance = {"chance": 100 * max(counts.values()) / len(right)} if len(counts) > 1 else {}
        totals = {"errors": len(right) - int(right.sum()), "length": len(right), **chance}
        return {"metric": "accuracy", "percent": 100 * float(right.mean()), **totals, "interval": _interval(right)}

    def against(self, other: "Accuracy") -> Difference:
        gaps = self.right - other.right
        return Difference(100 * float(gaps.mean()), _interval(gaps))


def _interval(values: np.ndarray) -> tuple[float, float]:
    return in_percent(bootstrap_interval(values, np.ones_like(values)))
