"""The recogniser's units and their numbers, stored as icefall's `tokens.txt`."""

import io
import re
import unicodedata
from collections.abc import Container, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from cabintalk.data.text import HAN, has_han, normalise_words, spell_numbers
from cabintalk.errors import InputError
from cabintalk.files import read_text, write_lines

Units = Literal["words", "letters", "pieces"]  # for alphabetic text; a Chinese character is always one unit

SPECIAL = ("<blk>", "<sos/eos>", "<unk>")
BLANK, EDGE, UNKNOWN = range(len(SPECIAL))
WORD_START = "▁"
LONGEST_PIECE = 16  # characters
_PIECE = re.compile(f"[{HAN}]|[^\\s{HAN}]+")
_SPACED_PIECE = re.compile(f"(\\s*)({_PIECE.pattern}|)")


class Word(NamedTuple):
    text: str
    first: int  # positions of its first and last token
    last: int


def words_of(text: str) -> list[str]:
    """Its words and single Chinese characters."""
    return _PIECE.findall(text)


def split_units(text: str, units: Units, known: Container[str] = ()) -> list[str]:
    """Pieces are the longest of the `known` ones, from each word's start on."""
    found = []
    for word in words_of(text):
        if has_han(word):
            found.append(word)
        elif units == "pieces":
            found += _longest_first(WORD_START + word, known)
        else:
            found += [WORD_START + word] if units == "words" else [WORD_START, *word]
    return found


def _longest_first(word: str, known: Container[str]) -> Iterator[str]:
    while word:
        size = next((size for size in range(min(len(word), LONGEST_PIECE), 1, -1) if word[:size] in known), 1)
        yield word[:size]
        word = word[size:]


def learn_pieces(texts: Iterable[str], count: int) -> list[str]:
    """About `count` pieces of words, by sentencepiece's byte-pair merges, and every letter."""
    import sentencepiece

    lines = [" ".join(word for word in words_of(text) if not has_han(word)) for text in texts]
    if not (letters := set("".join(lines)) - {" "}):
        return []
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_writer=(model := io.BytesIO()),
        vocab_size=max(count, len(letters) + 4),
        model_type="bpe",
        hard_vocab_limit=False,
        character_coverage=1.0,
        normalization_rule_name="identity",
        max_sentencepiece_length=LONGEST_PIECE,
        num_threads=1,
        minloglevel=2,
    )
    learned = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return [WORD_START, *letters, *(learned.id_to_piece(at) for at in range(3, len(learned)))]  # 0 to 2 are its own


def language_tag(language: str) -> str:
    """A unit that names a language, and is no word."""
    return f"<{language}>"


def is_silent(symbol: str) -> bool:
    """The special units and language tags. Transcripts hold no angle brackets."""
    return symbol[:1] == "<" and symbol[-1:] == ">"


def voting_tokens(text: str) -> list[str]:
    """Normalised words and single Chinese characters, in which systems with different units can be compared."""
    return words_of(normalise_words(spell_numbers(text) if has_han(text) else text))


def group_words(symbols: Sequence[str]) -> list[Word]:
    """Join units into words, which begin at WORD_START or a space. Each Chinese character counts as a word."""
    words: list[Word] = []
    is_open = False  # whether the last word may go on
    for position, symbol in enumerate(symbols):
        for gap, text in _SPACED_PIECE.findall("" if is_silent(symbol) else symbol.replace(WORD_START, " ")):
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
        return self.lookup(split_units(text, units, self.numbers))

    def words(self, numbers: Sequence[int]) -> list[Word]:
        return group_words([self.symbols[number] for number in numbers])
