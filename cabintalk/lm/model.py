"""What every language model offers, and how one is found."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Container, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cabintalk.data.tokens import WORD_START, Units, split_units
from cabintalk.errors import InputError
from cabintalk.jobs.step import read_record

START, END, UNKNOWN = "<s>", "</s>", "<unk>"
ARPA = "lm.arpa"
LANGUAGES = "languages"
LSTM_FILES = SETTINGS, WORDS, WEIGHTS = "settings.yaml", "tokens.txt", "model.safetensors"


class LanguageModel(ABC):
    """A state stands for the words so far, and None for no word at all. Log-probabilities are natural."""

    numbers: dict[str, int]  # of its words, with START, END and UNKNOWN
    is_backward = False  # it reads a sentence from its end, and so can only rescore

    @abstractmethod
    def advance(self, states: Sequence[Any], words: Sequence[int]) -> tuple[list[Any], np.ndarray]:
        """Each state after one more word, and the log-probabilities (states, words) of the next."""

    def number(self, word: str) -> int:
        return self.numbers.get(word, self.numbers[UNKNOWN])

    @abstractmethod
    def log_prob(self, words: Sequence[str]) -> float:
        """Of a whole sentence, with its end."""

    def log_probs(self, sentences: Sequence[Sequence[str]]) -> list[float]:
        return list(map(self.log_prob, sentences))

    def text_log_probs(self, texts: Sequence[str]) -> list[float]:
        """Of texts, in whichever units the model has."""
        return self.log_probs([lm_words(text, self.units, self.numbers) for text in texts])

    @functools.cached_property
    def units(self) -> Units:
        marked = [word for word in self.numbers if word.startswith(WORD_START)]
        return "words" if not marked else "letters" if marked == [WORD_START] else "pieces"


def lm_word(unit: str, units: Units) -> str:
    """A recogniser's unit as language models spell it: a whole word has no mark at its start."""
    return unit.removeprefix(WORD_START) if units == "words" else unit


def lm_words(text: str, units: Units, pieces: Container[str] = ()) -> list[str]:
    return [lm_word(unit, units) for unit in split_units(text, units, pieces)]


def lms_by_language(path: Path) -> dict[str, Path]:
    """Of a folder from `steps/train_lm.py --per-language`; empty for any other model."""
    return {own.name: own for own in sorted(path.glob(f"{LANGUAGES}/*"))}


def lm_files(path: Path) -> list[Path]:
    """Of an ARPA file, or of a folder from steps/train_lm.py."""
    if several := lms_by_language(path):
        return [file for own in several.values() for file in lm_files(own)]
    for files in [path], [path / ARPA], [path / name for name in LSTM_FILES]:
        if all(file.is_file() for file in files):
            read_record(path)
            return files
    raise InputError(f"{path} is no language model; give an ARPA file, or a folder from steps/train_lm.py")


def load_lm(path: Path, device: str = "cpu") -> LanguageModel:
    if several := lms_by_language(path):
        raise InputError(f"{path} has a model for each language; give one, such as {next(iter(several.values()))}")
    if len(files := lm_files(path)) == 1:
        from cabintalk.lm.ngram import read_arpa

        return read_arpa(files[0])
    from cabintalk.lm.lstm import LstmLm

    return LstmLm(path, device)
