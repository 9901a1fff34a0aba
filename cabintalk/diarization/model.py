"""Diarizer directories: a TS-VAD network, and the speaker models that condition it."""

from dataclasses import dataclass
from pathlib import Path

from cabintalk.errors import InputError
from cabintalk.speaker.model import BACKEND, SETTINGS, WEIGHTS, SpeakerModel

SPEAKERS = "speakers"  # holds one folder for each speaker model, numbered from 1


@dataclass(frozen=True)
class Diarizer:
    """A speaker model's directory is one too, for clustering alone."""

    path: Path

    def __post_init__(self) -> None:
        if not (self.has_network or (self.path / BACKEND).exists()):
            raise InputError(
                f"{self.path} is no model; give one from steps/train_diarizer.py or steps/train_speaker.py"
            )

    @property
    def has_network(self) -> bool:
        return all((self.path / name).exists() for name in (SETTINGS, WEIGHTS, SPEAKERS))

    @property
    def speaker_models(self) -> list[Path]:
        return sorted((self.path / SPEAKERS).glob("[0-9]")) if self.has_network else [self.path]

    @property
    def files(self) -> list[Path]:
        own = [self.path / SETTINGS, self.path / WEIGHTS] if self.has_network else []
        return [*own, *(file for folder in self.speaker_models for file in SpeakerModel(folder).files)]
