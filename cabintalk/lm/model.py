"""What every language model offers, and how one is found."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cabintalk.data.tokens import WORD_START, Units, split_units
from cabintalk.errors import InputError
from cabintalk.jobs.step import read_record

START, END, UNKNOWN = "<s>", "</s>", "<unk>"
ARPA = "lm.arpa"
LSTM_FILES = SETTINGS, WORDS, WEIGHTS = "settings.yaml", "tokens.txt", "model.safetensors"


class LanguageModel(ABC):
    """A state stands for the words so far, and None for no word at all. Log-probabilities are natural."""

    numbers: dict[str, int]  # of its words, with START, END and UNKNOWN

    @abstractmethod
    def advance(self, states: Sequence[Any], words: Sequence[int]) -> tuple[list[Any], np.ndarray]:
        """Each state after one more word, and the log-probabilities (states, words) of the next."""

    def number(self, word: str) -> int:
        return self.numbers.get(word, self.numbers[UNKNOWN])

    def log_prob(self, words: Sequence[str]) -> float:
        """Of a whole sentence, with its end."""
        states, total, numbers = [None], 0.0, [self.number(word) for word in (START, *words, END)]
        for position in range(len(numbers) - 1):
            states, log_probs = self.advance(states, numbers[position : position + 1])
            total += float(log_probs[0, numbers[position + 1]])
        return total


def lm_word(unit: str) -> str:
    """A recogniser's unit as language models spell it: a whole word has no mark at its start."""
    return unit.removeprefix(WORD_START) or unit


def lm_words(text: str, units: Units) -> list[str]:
    return list(map(lm_word, split_units(text, units)))


def lm_files(path: Path) -> list[Path]:
    """Of an ARPA file, or of a folder from steps/train_lm.py."""
    for files in [path], [path / ARPA], [path / name for name in LSTM_FILES]:
        if all(file.is_file() for file in files):
            read_record(path)
            return files
    raise InputError(f"{path} is no language model; give an ARPA file, or a folder from steps/train_lm.py")


def load_lm(path: Path, device: str = "cpu") -> LanguageModel:
    if len(files := lm_files(path)) == 1:
        from cabintalk.lm.ngram import read_arpa

        return read_arpa(files[0])
    from cabintalk.lm.lstm import LstmLm

    return LstmLm(path, device)
