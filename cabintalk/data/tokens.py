"""The recogniser's units and their numbers, stored as icefall's `tokens.txt`."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from cabintalk.data.text import HAN, has_han, normalise_words, spell_numbers
from cabintalk.errors import InputError
from cabintalk.files import read_text, write_lines

Units = Literal["words", "letters"]  # for alphabetic text; a Chinese character is always one unit

SPECIAL = ("<blk>", "<sos/eos>", "<unk>")
BLANK, EDGE, UNKNOWN = range(len(SPECIAL))
WORD_START = "▁"
_PIECE = re.compile(f"[{HAN}]|[^\\s{HAN}]+")
_SPACED_PIECE = re.compile(f"(\\s*)({_PIECE.pattern}|)")


class Word(NamedTuple):
    text: str
    first: int  # positions of its first and last token
    last: int


def split_units(text: str, units: Units) -> list[str]:
    found = []
    for piece in _PIECE.findall(text):
        if has_han(piece):
            found.append(piece)
        else:
            found += [WORD_START + piece] if units == "words" else [WORD_START, *piece]
    return found


def voting_tokens(text: str) -> list[str]:
    """Normalised words and single Chinese characters, in which systems with different units can be compared."""
    return _PIECE.findall(normalise_words(spell_numbers(text) if has_han(text) else text))


def group_words(symbols: Sequence[str]) -> list[Word]:
    """Join units into words, which begin at WORD_START or a space. Each Chinese character counts as a word."""
    words: list[Word] = []
    is_open = False  # whether the last word may go on
    for position, symbol in enumerate(symbols):
        for gap, text in _SPACED_PIECE.findall("" if symbol in SPECIAL else symbol.replace(WORD_START, " ")):
            is_open = is_open and not gap and not has_han(text)
            if is_open or (words and text and not gap and unicodedata.category(text[0])[0] == "P"):
                words[-1] = Word(words[-1].text + text, words[-1].first, position)
            elif text:
                words.append(Word(text, position, position))
                is_open = not has_han(text)
    return words


def join_words(words: Iterable[str]) -> str:
    """Spaces only between words that are not Chinese characters."""
    return re.sub(f"(?<=[{HAN}，。？！、]) | (?=[{HAN}])", "", " ".join(words))


class Tokens:
    def __init__(self, symbols: Sequence[str]) -> None:
        self.symbols = list(symbols)
        self.numbers = {symbol: number for number, symbol in enumerate(symbols)}

    def __len__(self) -> int:
        return len(self.symbols)

    @classmethod
    def of_units(cls, units: Iterable[str]) -> "Tokens":
        return cls([*SPECIAL, *sorted(set(units))])

    @classmethod
    def read(cls, path: Path) -> "Tokens":
        rows = [line.split() for line in read_text(path).split("\n") if line.strip()]
        for number, row in enumerate(rows):
            if row[1:] != [str(number)]:
                raise InputError(f"{path}:{number + 1}: expected a unit and the number {number}; restore the file")
        return cls([symbol for symbol, _ in rows])

    def write(self, path: Path) -> None:
        write_lines(path, (f"{symbol} {number}" for number, symbol in enumerate(self.symbols)))

    def extended(self, units: Iterable[str]) -> "Tokens":
        """With any new units after the present ones, which keep their numbers."""
        return Tokens([*self.symbols, *sorted(set(units) - self.numbers.keys())])

    def lookup(self, units: Iterable[str]) -> list[int]:
        return [self.numbers.get(unit, UNKNOWN) for unit in units]

    def encode(self, text: str, units: Units) -> list[int]:
        return self.lookup(split_units(text, units))

    def words(self, numbers: Sequence[int]) -> list[Word]:
        return group_words([self.symbols[number] for number in numbers])
