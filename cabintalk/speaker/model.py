"""Speaker model directories: everything needed to embed and to score, with no path in it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cabintalk.config import load_settings
from cabintalk.errors import InputError
from cabintalk.files import load_arrays
from cabintalk.jobs.step import read_record
from cabintalk.nn.ssl_files import SSL_CONFIG
from cabintalk.speaker.backend import Backend
from cabintalk.speaker.features import speaker_frames
from cabintalk.speaker.settings import SpeakerSettings

SETTINGS = "settings.yaml"
WEIGHTS = "model.safetensors"
BACKEND = "backend.safetensors"


class Embedder(ABC):
    settings: SpeakerSettings

    def __call__(self, clips: Sequence[np.ndarray]) -> np.ndarray:
        """(clips, dimensions), from mono samples at 16 kHz."""
        return self.from_frames([speaker_frames(clip, self.settings.features) for clip in clips])

    @abstractmethod
    def from_frames(self, clips: Sequence[np.ndarray]) -> np.ndarray: ...


class IvectorEmbedder(Embedder):
    def __init__(self, folder: Path, settings: SpeakerSettings) -> None:
        from cabintalk.speaker.ivector import Extractor

        self.settings, self.extractor = settings, Extractor.from_arrays(load_arrays(folder / WEIGHTS))

    def from_frames(self, clips: Sequence[np.ndarray]) -> np.ndarray:
        return self.extractor.ivectors(clips)


def load_embedder(folder: Path, device: str = "cpu") -> Embedder:
    """i-vectors always run on the CPU, and without torch."""
    settings = load_settings(folder / SETTINGS, SpeakerSettings)
    if settings.model == "ivector":
        return IvectorEmbedder(folder, settings)
    from cabintalk.speaker.embedders import NetworkEmbedder

    return NetworkEmbedder(folder, settings, device)


@dataclass(frozen=True)
class SpeakerModel:
    path: Path

    def __post_init__(self) -> None:
        for name in (SETTINGS, WEIGHTS, BACKEND):
            if not (self.path / name).is_file():
                raise InputError(
                    f"{self.path} is not a finished speaker model: it has no {name}; steps/train_speaker.py makes one"
                )
        read_record(self.path)

    @property
    def files(self) -> list[Path]:
        return [file for name in (SETTINGS, WEIGHTS, BACKEND, SSL_CONFIG) if (file := self.path / name).exists()]

    @property
    def settings(self) -> SpeakerSettings:
        return load_settings(self.path / SETTINGS, SpeakerSettings)

    def embedder(self, device: str = "cpu") -> Embedder:
        return load_embedder(self.path, device)

    def backend(self) -> Backend:
        return Backend.from_arrays(load_arrays(self.path / BACKEND))
