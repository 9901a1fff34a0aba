"""Back-off n-grams: estimation by interpolated modified Kneser-Ney, and the ARPA format."""

import functools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from cabintalk.errors import InputError
from cabintalk.files import read_text, write_lines
from cabintalk.lm.model import END, START, UNKNOWN, LanguageModel

LN_10 = math.log(10)
NEVER = -99 * LN_10  # ARPA's logarithm of zero
UNKNOWN_LOG_PROB = -7 * LN_10  # where a model has none
PLAIN_DISCOUNTS = (0.5, 1.0, 1.5)  # where too little text gives no estimate
CACHED_VALUES = 1 << 24

Gram = tuple[int, ...]


class NgramLm(LanguageModel):
    def __init__(self, numbers: dict[str, int], followers: dict[Gram, dict[int, float]], backoffs: dict[Gram, float]):
        """`followers` holds, for each context, the log-probabilities of the words that were seen after it."""
        self.numbers, self.followers, self.backoffs = numbers, followers, backoffs
        self.order = 1 + max(map(len, followers))
        self._next = functools.lru_cache(CACHED_VALUES // len(numbers) + self.order)(self._log_probs)

    def advance(self, states: Sequence[Gram | None], words: Sequence[int]) -> tuple[list[Gram], np.ndarray]:
        contexts = [self.shortened((*(state or ()), word)) for state, word in zip(states, words, strict=True)]
        return contexts, np.array([self._next(context) for context in contexts])

    def log_prob(self, words: Sequence[str]) -> float:
        total, context = 0.0, self.shortened((self.numbers[START],))
        for word in map(self.number, (*words, END)):
            while context and word not in self.followers.get(context, ()):
                total, context = total + self.backoffs.get(context, 0.0), context[1:]
            total += self.followers[context].get(word, UNKNOWN_LOG_PROB)
            context = self.shortened((*context, word))
        return total

    def shortened(self, context: Gram) -> Gram:
        """Without the first words that change no probability."""
        while context and context not in self.followers and not self.backoffs.get(context):
            context = context[1:]
        return context

    def _log_probs(self, context: Gram) -> np.ndarray:
        if context:
            log_probs = self._next(context[1:]) + np.float32(self.backoffs.get(context, 0.0))
        else:
            log_probs = np.full(len(self.numbers), UNKNOWN_LOG_PROB, np.float32)
        seen = self.followers.get(context, {})
        log_probs[list(seen)] = list(seen.values())
        return log_probs


def estimate_ngram(sentences: Iterable[Sequence[str]], order: int) -> NgramLm:
    numbers = _special_numbers()
    counts: list[Counter[Gram]] = [Counter() for _ in range(order)]
    for words in sentences:
        line = tuple(numbers.setdefault(word, len(numbers)) for word in (START, *words, END))
        for end in range(2, len(line) + 1):
            gram = line[max(0, end - order) : end]
            counts[len(gram) - 1][gram] += 1
    for size in range(order - 1, 0, -1):  # a shorter gram counts the different words that come before it
        counts[size - 1].update(gram[1:] for gram in counts[size])
    followers: dict[Gram, dict[int, float]] = {}
    backoffs: dict[Gram, float] = {}
    for own in counts:
        discounts, by_context = _discounts(own), defaultdict[Gram, dict[int, int]](dict)
        for gram, count in own.items():
            by_context[gram[:-1]][gram[-1]] = count
        for context, seen in by_context.items():
            total = sum(seen.values())
            kept = {word: (count - discounts[min(count, 3) - 1]) / total for word, count in seen.items()}
            spare = 1 - sum(kept.values())
            if context:
                shorter, backoffs[context] = followers[context[1:]], math.log(spare)
                followers[context] = {w: math.log(share + spare * math.exp(shorter[w])) for w, share in kept.items()}
            else:
                even = spare / (len(numbers) - 1)
                followers[()] = {word: math.log(kept.get(word, 0) + even) for word in numbers.values()}
                followers[()][numbers[START]] = NEVER
    return NgramLm(numbers, followers, backoffs)


def _discounts(counts: Counter[Gram]) -> Sequence[float]:
    """For grams seen once, twice and more often (Chen and Goodman, 1998)."""
    frequency = Counter(counts.values())
    if not all(frequency[count] for count in range(1, 5)):
        return PLAIN_DISCOUNTS
    ratio = frequency[1] / (frequency[1] + 2 * frequency[2])
    found = [count - (count + 1) * ratio * frequency[count + 1] / frequency[count] for count in (1, 2, 3)]
    return found if min(found) > 0 else PLAIN_DISCOUNTS


def _special_numbers() -> dict[str, int]:
    return {START: 0, END: 1, UNKNOWN: 2}


def write_arpa(path: Path, model: NgramLm) -> None:
    words = list(model.numbers)

    def lines() -> Iterator[str]:
        orders = [[c for c in model.followers if len(c) == size] for size in range(model.order)]
        yield "\\data\\"
        for size, contexts in enumerate(orders, 1):
            yield f"ngram {size}={sum(len(model.followers[context]) for context in contexts)}"
        for size, contexts in enumerate(orders, 1):
            yield f"\n\\{size}-grams:"
            for context in contexts:
                for word, log_prob in model.followers[context].items():
                    gram = (*context, word)
                    backoff = f"\t{model.backoffs[gram] / LN_10:.6f}" if gram in model.backoffs else ""
                    yield f"{log_prob / LN_10:.6f}\t{' '.join(words[number] for number in gram)}{backoff}"
        yield "\n\\end\\"

    write_lines(path, lines())


def read_arpa(path: Path) -> NgramLm:
    """Words are upper-cased, as recognisers' units are; of two that differ only in case the first holds."""
    numbers, size = _special_numbers(), 0
    followers: defaultdict[Gram, dict[int, float]] = defaultdict(dict)
    backoffs: dict[Gram, float] = {}
    lines = [line.strip() for line in read_text(path).split("\n")]
    first = lines.index("\\data\\") if "\\data\\" in lines else 0  # any comment may come before it
    for number, line in enumerate(lines[first:], first + 1):
        if heading := line.startswith("\\") and re.fullmatch(r"\\(\d+)-grams:", line):
            size = int(heading[1])
        elif line == "\\end\\" and () in followers:
            return NgramLm(numbers, dict(followers), backoffs)
        elif size and line:
            log_prob, *fields = line.split()
            names = (word.lower() if word[0] == "<" else word.upper() for word in fields[:size])
            gram = tuple(numbers.setdefault(name, len(numbers)) for name in names)
            try:
                if not size <= len(fields) <= size + 1:
                    raise ValueError
                followers[gram[:-1]].setdefault(gram[-1], max(NEVER, float(log_prob) * LN_10))
                if fields[size:]:
                    backoffs.setdefault(gram, max(NEVER, float(fields[size]) * LN_10))
            except ValueError:
                raise InputError(f"{path}:{number}: expected a log-probability and {size} words; mend it") from None
    raise InputError(f"{path} has no n-grams followed by \\end\\; give a whole ARPA file, unpacked")
