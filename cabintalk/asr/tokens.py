"""The recogniser's units and their numbers, stored as icefall's `tokens.txt`."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from cabintalk.asr.settings import Units
from cabintalk.data.text import HAN, has_han
from cabintalk.errors import InputError
from cabintalk.files import read_text, write_lines

SPECIAL = ("<blk>", "<sos/eos>", "<unk>")
BLANK, EDGE, UNKNOWN = range(len(SPECIAL))
WORD_START = "▁"
_PIECE = re.compile(f"[{HAN}]|[^\\s{HAN}]+")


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


def join_words(words: Iterable[str]) -> str:
    """Spaces only between words that are not Chinese characters."""
    return re.sub(f"(?<=[{HAN}]) | (?=[{HAN}])", "", " ".join(words))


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

    def encode(self, text: str, units: Units) -> list[int]:
        return [self.numbers.get(unit, UNKNOWN) for unit in split_units(text, units)]

    def words(self, numbers: Sequence[int]) -> list[Word]:
        """Each Chinese character counts as a word."""
        words: list[Word] = []
        for position, symbol in enumerate(self.symbols[number] for number in numbers):
            if symbol in SPECIAL:
                continue
            if not words or symbol.startswith(WORD_START) or has_han(symbol + words[-1].text):
                words.append(Word(symbol.removeprefix(WORD_START), position, position))
            else:
                words[-1] = Word(words[-1].text + symbol, words[-1].first, position)
        return [word for word in words if word.text]
