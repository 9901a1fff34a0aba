"""ROVER with weights: systems' words are aligned into slots, and each slot is voted on."""

import functools
import itertools
from collections.abc import Iterator, Sequence

import kaldialign
import numpy as np
from msgspec.structs import replace

from cabintalk.asr.settings import FusionSettings
from cabintalk.data.transcripts import TimedWord

SUBSTITUTION, GAP = 4000, 3000  # NIST's costs, times 1000
OPTIONAL_GAP = 1  # passing a slot in which some system already has no word
WEIGHT_STEPS = (0.0, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0)
VOTE_SHARES = (0.0, 0.25, 0.5, 0.75, 1.0)
GAP_CONFIDENCES = (0.3, 0.5, 0.7, 0.9)

Slot = list[TimedWord | None]  # a word or none from each system


def aligned_slots(systems: Sequence[Sequence[TimedWord]]) -> list[Slot]:
    slots: list[Slot] = []
    for count, words in enumerate(systems):
        pairs = _align(slots, [word.text for word in words])
        slots = [[*([None] * count if s is None else slots[s]), None if w is None else words[w]] for s, w in pairs]
    return slots


def _align(slots: list[Slot], words: list[str]) -> list[tuple[int | None, int | None]]:
    """Pairs of a slot and a word, in order. A word matches a slot that has it from any system."""
    inserted, texts = GAP * np.arange(len(words) + 1), np.array(words, str)
    costs, moves = inserted, np.full((len(slots) + 1, len(words) + 1), 2, np.int8)  # 0 both, 1 slot, 2 word
    for row, slot in enumerate(slots, 1):
        matches = functools.reduce(np.logical_or, (texts == text for text in {word.text for word in slot if word}))
        paired = np.append(np.iinfo(int).max, costs[:-1] + SUBSTITUTION * ~matches)
        passed = costs + (GAP if all(slot) else OPTIONAL_GAP)
        entered = np.minimum(paired, passed)
        costs = np.minimum.accumulate(entered - inserted) + inserted
        moves[row] = np.where(costs < entered, 2, paired > passed)
    pairs, row, column = [], len(slots), len(words)
    while row or column:
        move = moves[row, column]
        row, column = row - int(move != 2), column - int(move != 1)
        pairs.append((None if move == 2 else row, None if move == 1 else column))
    return pairs[::-1]


class Ballot:
    """The slots of many utterances, as arrays that can be counted again under other settings."""

    def __init__(self, utterances: Sequence[Sequence[Sequence[TimedWord]]], order: Sequence[int]) -> None:
        """`utterances` holds each system's words for each."""
        found = [aligned_slots([systems[system] for system in order]) for systems in utterances]
        self.order, self.slots = list(order), list(itertools.chain(*found))
        self.spans = list(itertools.pairwise(np.cumsum([0, *map(len, found)]).tolist()))
        texts = np.array([[word.text if word else "" for word in slot] for slot in self.slots]).reshape(-1, len(order))
        self.texts, self.agree = texts, texts[:, :, None] == texts[:, None]
        confidences = [[word.confidence if word else 0.0 for word in slot] for slot in self.slots]
        self.confidences = np.array(confidences).reshape(texts.shape)

    def count(self, settings: FusionSettings) -> tuple[np.ndarray, np.ndarray]:
        """For each slot, the first system with the winning entry, and the weighted confidence in that entry."""
        weights = np.array(settings.weights or [1.0] * len(self.order))[self.order]
        confidences = np.where(self.texts == "", settings.gap_confidence, self.confidences)
        votes = weights * (settings.vote_share + (1 - settings.vote_share) * confidences)
        winners = np.einsum("nij,nj->ni", self.agree, votes).round(9).argmax(1)
        return winners, (self.agree[np.arange(len(winners)), winners] * confidences) @ weights / weights.sum()

    def words(self, settings: FusionSettings) -> Iterator[list[TimedWord]]:
        winners, confidences = self.count(settings)
        for span in self.spans:
            chosen = [(self.slots[at][winners[at]], float(confidences[at])) for at in range(*span)]
            yield _in_time_order([replace(word, confidence=round(trust, 3)) for word, trust in chosen if word])


def _in_time_order(words: list[TimedWord]) -> list[TimedWord]:
    """Neighbours may come from systems that time them differently, and a CTM file is sorted by time."""
    for at in range(1, len(words)):
        start = max(words[at].start, round(words[at - 1].start + 0.001, 3))
        words[at] = replace(words[at], start=start, end=max(start, words[at].end))
    return words


def tune(
    utterances: Sequence[Sequence[Sequence[TimedWord]]], references: Sequence[list[str]], start: FusionSettings
) -> FusionSettings:
    """The best system is aligned first. One setting at a time then moves along a coarse grid, while errors fall."""

    @functools.cache
    def distance(utterance: int, words: tuple[str, ...]) -> int:
        return (
            int(kaldialign.edit_distance(references[utterance], words)["total"])
            if references[utterance]
            else len(words)
        )

    def alone(system: int) -> int:
        return sum(distance(at, tuple(word.text for word in own[system])) for at, own in enumerate(utterances))

    def errors(settings: FusionSettings) -> int:
        texts = ballot.texts[np.arange(len(ballot.texts)), ballot.count(settings)[0]].tolist()
        return sum(distance(at, tuple(filter(None, texts[slice(*span)]))) for at, span in enumerate(ballot.spans))

    systems = range(len(utterances[0]))
    ballot = Ballot(utterances, sorted(systems, key=alone))
    best = replace(start, weights=start.weights or (1.0,) * len(systems), order=tuple(ballot.order))
    only_first = replace(best, weights=tuple(float(system == ballot.order[0]) for system in systems))
    while (better := min([best, *_neighbours(best), only_first], key=errors)) is not best:
        best = better
    return best


def _neighbours(settings: FusionSettings) -> Iterator[FusionSettings]:
    for share, confidence in itertools.product(VOTE_SHARES, GAP_CONFIDENCES):
        yield replace(settings, vote_share=share, gap_confidence=confidence)
    for system, weight in itertools.product(range(len(settings.weights)), WEIGHT_STEPS):
        if any(weights := (*settings.weights[:system], weight, *settings.weights[system + 1 :])):
            yield replace(settings, weights=weights)
