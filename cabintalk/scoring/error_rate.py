"""Word and character error rates."""

import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import kaldialign
import numpy as np

from cabintalk.data.text import character_tokens, word_tokens
from cabintalk.errors import InputError
from cabintalk.scoring.bootstrap import Difference, bootstrap_interval, in_percent, interval_of, resampled_rates

TOKENISERS: dict[str, Callable[[str], list[str]]] = {"wer": word_tokens, "cer": character_tokens}
GAP = "*"  # never a token: normalisation removes it
MAX_ALIGNMENT_CELLS = 400_000_000  # reference times hypothesis tokens of one utterance

log = logging.getLogger(__name__)


class Counts(NamedTuple):
    length: int  # of the reference
    substitutions: int
    deletions: int
    insertions: int

    @property
    def errors(self) -> int:
        return self.substitutions + self.deletions + self.insertions


@dataclass(frozen=True)
class Scored:
    """Every utterance of a reference, aligned with its hypothesis."""

    metric: str
    alignments: dict[str, list[tuple[str, str]]]  # by id: pairs of reference and hypothesis token, or GAP
    counts: list[Counts]  # in the same order
    missing: list[str]  # ids without a hypothesis, scored as deletions
    extra: list[str]  # ids without a reference, which cannot be scored

    @property
    def total(self) -> Counts:
        return Counts(*map(sum, zip(*self.counts, strict=True)))

    def summary(self) -> dict[str, object]:
        total = self.total
        return {
            "metric": self.metric,
            "percent": 100 * total.errors / total.length,
            "errors": total.errors,
            **total._asdict(),
            "utterances": len(self.counts),
            "missing": len(self.missing),
            "extra": len(self.extra),
            "interval": self._interval([counts.errors for counts in self.counts]),
        }

    def part(self, keys: Collection[str]) -> "Scored":
        counts = [own for key, own in zip(self.alignments, self.counts, strict=True) if key in keys]
        alignments = {key: own for key, own in self.alignments.items() if key in keys}
        return Scored(self.metric, alignments, counts, [key for key in self.missing if key in keys], [])

    def against(self, other: "Scored") -> Difference:
        gaps = [own.errors - theirs.errors for own, theirs in zip(self.counts, other.counts, strict=True)]
        return Difference(100 * sum(gaps) / self.total.length, self._interval(gaps))

    def _interval(self, errors: list[int]) -> tuple[float, float]:
        return in_percent(bootstrap_interval(np.array(errors), np.array([counts.length for counts in self.counts])))


def score(
    metric: str, references: Mapping[str, str], hypotheses: Mapping[str, str], name: object = "the reference"
) -> Scored:
    """Both sides are normalised first. `name` stands for the reference in messages."""
    tokenise, alignments = TOKENISERS[metric], {}
    for key in sorted(references):
        reference, hypothesis = tokenise(references[key]), tokenise(hypotheses.get(key, ""))
        if len(reference) * len(hypothesis) > MAX_ALIGNMENT_CELLS:
            raise InputError(f"{name}: {key} has {len(reference)} tokens, too many to align; cut it into turns")
        alignments[key] = kaldialign.align(reference, hypothesis, GAP)
    counts = [_count(pairs) for pairs in alignments.values()]
    if not any(own.length for own in counts):
        raise InputError(f"{name} holds no words, so it gives no error rate; it needs lines of an id and its text")
    missing, extra = (
        sorted(references.keys() - hypotheses.keys()),
        sorted(hypotheses.keys() - references.keys()),
    )
    if extra and len(missing) == len(references):
        raise InputError(
            f"{name} shares no id with the hypothesis: it has {missing[0]}, not {extra[0]}; check both files"
        )
    for ids, problem in (
        (missing, "have no hypothesis and count as deleted"),
        (extra, "have no reference and are not scored"),
    ):
        if ids:
            log.warning("warning: %d utterances %s: %s", len(ids), problem, " ".join(ids))
    return Scored(metric, alignments, counts, missing, extra)


def mean_of(parts: Sequence[Scored]) -> dict[str, object]:
    """The unweighted mean of the parts' rates, each part resampled by itself."""
    pairs = [np.array([(own.errors, own.length) for own in part.counts]).T for part in parts]
    rates = np.mean([resampled_rates(*pair, number) for number, pair in enumerate(pairs)], axis=0)
    percent = 100 * float(np.mean([errors.sum() / lengths.sum() for errors, lengths in pairs]))
    return {"percent": percent, "interval": in_percent(interval_of(rates))}


def _count(pairs: list[tuple[str, str]]) -> Counts:
    wrong = [pair for pair in pairs if pair[0] != pair[1]]
    insertions, deletions = sum(said == GAP for said, _ in wrong), sum(heard == GAP for _, heard in wrong)
    return Counts(len(pairs) - insertions, len(wrong) - insertions - deletions, deletions, insertions)
