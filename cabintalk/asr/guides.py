"""What steers a search besides the model: a language model, hot words, and a bonus for each token."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cabintalk.asr.prefixes import Guide
from cabintalk.asr.settings import SearchSettings
from cabintalk.data.text import guess_language, has_han, normalise
from cabintalk.data.tokens import EDGE, SPECIAL, Tokens, Units, is_silent, split_units
from cabintalk.errors import InputError
from cabintalk.files import read_text
from cabintalk.lm.model import END, START, LanguageModel, lm_word, load_lm

LEAST_SHARED = 0.2  # of the smaller vocabulary; a language model with less has other units

Phrase = tuple[int, ...]


def make_guides(settings: SearchSettings, tokens: Tokens, units: Units) -> list[Guide]:
    guides: list[Guide] = []
    if settings.lm:
        model = load_lm(Path(settings.lm), settings.device)
        if model.is_backward:
            raise InputError(f"{settings.lm} reads backward, so it cannot guide a search; give it to steps/rescore.py")
        words = {lm_word(symbol, units) for symbol in tokens.symbols[len(SPECIAL) :]}
        shared = len(words & model.numbers.keys()) / max(1, min(len(words), len(model.numbers) - 3))
        is_spelled = any(not (has_han(word) or is_silent(word)) for word in model.numbers)  # else all units are alike
        if shared < LEAST_SHARED or (is_spelled and model.units != units):
            option = "--like EXP" if units == "pieces" else f"--units {units}"
            raise InputError(f"{settings.lm} does not have this recogniser's units; train one with `{option}`")
        guides.append(LmGuide(model, tokens, settings.lm_weight))
    if settings.hot_words:
        phrases, _ = read_hot_words(Path(settings.hot_words), tokens, units)
        guides.append(HotWords(phrases, len(tokens), settings.hot_word_bonus))
    if settings.token_bonus:
        guides.append(TokenBonus(len(tokens), settings.token_bonus))
    return guides


def read_hot_words(path: Path, tokens: Tokens, units: Units) -> tuple[list[Phrase], list[str]]:
    """The phrases, and the reason for each line that the recogniser cannot write."""
    phrases, skipped = [], []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        parts = split_units(normalise(line, guess_language(line)), units, tokens.numbers)
        if unknown := [lm_word(part, units) for part in parts if part not in tokens.numbers]:
            skipped.append(f"{path}:{number}: the model has no unit for {' '.join(unknown)}; fine-tune it to add one")
        elif parts:
            phrases.append(tuple(tokens.lookup(parts)))
    return phrases, skipped


class LmGuide:
    def __init__(self, model: LanguageModel, tokens: Tokens, weight: float) -> None:
        self.model, self.weight = model, weight
        self.inputs = np.array([model.number(lm_word(symbol, model.units)) for symbol in tokens.symbols])
        self.outputs = self.inputs.copy()
        self.tags = [
            number for number, symbol in enumerate(tokens.symbols) if number >= len(SPECIAL) and is_silent(symbol)
        ]
        self.inputs[[EDGE, *self.tags]], self.outputs[EDGE] = model.numbers[START], model.numbers[END]

    def advance(self, states: Sequence[Any], tokens: Sequence[int]) -> tuple[list[Any], np.ndarray]:
        if self.tags:  # a language's tag is free, and starts the sentence anew
            states = [None if token in self.tags else state for state, token in zip(states, tokens, strict=True)]
        states, log_probs = self.model.advance(states, self.inputs[list(tokens)].tolist())
        bonus = self.weight * log_probs[:, self.outputs]
        bonus[:, self.tags] = 0
        return states, bonus


class TokenBonus:
    def __init__(self, vocabulary: int, bonus: float) -> None:
        self.row = np.where(np.arange(vocabulary) == EDGE, 0, np.float32(bonus))

    def advance(self, states: Sequence[None], tokens: Sequence[int]) -> tuple[list[None], np.ndarray]:
        return list(states), self.row[None]


class HotWords:
    """Each token of a phrase is paid as it comes, and taken back if the phrase breaks off.

    A state is the longest end of the hypothesis that starts a phrase.
    """

    def __init__(self, phrases: Iterable[Phrase], vocabulary: int, bonus: float) -> None:
        self.phrases, self.vocabulary, self.bonus = set(phrases), vocabulary, bonus
        self.following: defaultdict[Phrase, list[int]] = defaultdict(list)
        self.starts = {phrase[:size] for phrase in self.phrases for size in range(1, len(phrase) + 1)}
        for start in self.starts:
            self.following[start[:-1]].append(start[-1])
        self._row = functools.lru_cache(1000)(self._next)

    def advance(self, states: Sequence[Phrase | None], tokens: Sequence[int]) -> tuple[list[Phrase], np.ndarray]:
        longer = [(*(state or ()), token) for state, token in zip(states, tokens, strict=True)]
        matched = [next((own[at:] for at in range(len(own)) if own[at:] in self.starts), ()) for own in longer]
        return matched, np.array([self._row(state) for state in matched])

    def _next(self, state: Phrase) -> np.ndarray:
        spans = [(a, b) for b in range(len(state) + 1) for a in range(b) if state[a:b] in self.phrases]
        unearned = [not any(start <= at < end for start, end in spans) for at in range(len(state))]
        row = np.full(self.vocabulary, -sum(unearned), np.float32)
        for dropped in reversed(range(len(state) + 1)):
            row[self.following.get(state[dropped:], [])] = 1 - sum(unearned[:dropped])
        return self.bonus * row
