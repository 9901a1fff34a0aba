"""Experiment directories: everything needed to decode, with no path in it."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from cabintalk.asr.settings import AsrSettings
from cabintalk.asr.tokens import Tokens
from cabintalk.config import load_settings
from cabintalk.errors import InputError
from cabintalk.jobs.step import read_record

if TYPE_CHECKING:
    from cabintalk.asr.model import AsrModel

SETTINGS = "settings.yaml"
TOKENS = "tokens.txt"
WEIGHTS = "model.safetensors"


@dataclass(frozen=True)
class Experiment:
    path: Path

    def __post_init__(self) -> None:
        for file in self.files:
            if not file.is_file():
                raise InputError(
                    f"{self.path} is not a finished experiment: it has no {file.name}; steps/train_asr.py makes one"
                )
        read_record(self.path)

    @property
    def files(self) -> list[Path]:
        return [self.path / name for name in (SETTINGS, TOKENS, WEIGHTS)]

    def load(self) -> tuple["AsrModel", Tokens]:
        """The model, on the CPU and ready to decode."""
        from cabintalk.asr.model import AsrModel
        from cabintalk.training.weights import load_weights

        tokens = Tokens.read(self.path / TOKENS)
        model = AsrModel(len(tokens), load_settings(self.path / SETTINGS, AsrSettings).model)
        try:
            model.load_state_dict(load_weights(self.path / WEIGHTS))
        except RuntimeError:
            raise InputError(f"{self.path}: {WEIGHTS} does not fit {SETTINGS} and {TOKENS}; restore them") from None
        return model.eval(), tokens
