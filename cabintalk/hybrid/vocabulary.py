"""A lexicon in numbers."""

import functools
import re
from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from cabintalk.data.lexicon import Lexicon
from cabintalk.hybrid.tree import UNKNOWN

SPECIAL_PHONES = ("<silence>", "<unknown>")

Phones = tuple[int, ...]


class Vocabulary(msgspec.Struct, dict=True):
    phones: list[str]
    lexicon: Lexicon  # empty: every word is spelled by its letters

    @classmethod
    def of(cls, lexicon: Lexicon, words: Iterable[str]) -> "Vocabulary":
        """With the phones that `words` have. Stress marks are dropped, as in CMUdict's AH0."""
        plain = {
            word: list(
                dict.fromkeys(tuple(re.sub(r"^([A-Z]{2})[012]$", r"\1", phone) for phone in own) for own in ways)
            )
            for word, ways in lexicon.items()
        }
        spellings = (own for word in set(words) for own in (plain.get(word, []) if lexicon else [word]))
        return cls([*SPECIAL_PHONES, *sorted({phone for own in spellings for phone in own})], plain)

    @functools.cached_property
    def numbers(self) -> dict[str, int]:
        return {phone: number for number, phone in enumerate(self.phones)}

    def pronunciations(self, word: str) -> list[Phones]:
        """Those whose phones were all heard in training."""
        ways = self.lexicon.get(word, []) if self.lexicon else [tuple(word)]
        return [tuple(self.numbers[phone] for phone in own) for own in ways if self.numbers.keys() >= set(own)]

    def for_training(self, word: str) -> list[Phones]:
        return self.pronunciations(word) or [(UNKNOWN,)]


class Spoken(NamedTuple):
    """What a label in a graph stands for."""

    word: str
    phones: int  # how many its pronunciation has
