"""Experiment directories: everything needed to decode, with no path in it."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from cabintalk.asr.languages import Languages
from cabintalk.asr.settings import AsrSettings
from cabintalk.config import load_settings
from cabintalk.data.tokens import Tokens
from cabintalk.errors import InputError
from cabintalk.files import read_json
from cabintalk.jobs.step import read_record
from cabintalk.nn.ssl_files import SSL_CONFIG
from cabintalk.speaker.settings import SpeakerSettings

if TYPE_CHECKING:
    from cabintalk.asr.model import AsrModel

SETTINGS = "settings.yaml"
TOKENS = "tokens.txt"
WEIGHTS = "model.safetensors"
FINE_TOKENS = "fine_tokens.txt"  # of Accent-ASR
LANGUAGES = "languages.json"  # of a multilingual model: how often each language had each unit
SPEAKER = "speaker.yaml"  # the settings of its speaker network, whose weights are among the others


@dataclass(frozen=True)
class Experiment:
    path: Path

    def __post_init__(self) -> None:
        for name in (SETTINGS, TOKENS, WEIGHTS):
            if not (self.path / name).is_file():
                raise InputError(
                    f"{self.path} is not a finished experiment: it has no {name}; steps/train_asr.py makes one"
                )
        read_record(self.path)

    @property
    def files(self) -> list[Path]:
        names = SETTINGS, TOKENS, WEIGHTS, FINE_TOKENS, SPEAKER, SSL_CONFIG, LANGUAGES
        return [file for name in names if (file := self.path / name).exists()]

    @property
    def settings(self) -> AsrSettings:
        return load_settings(self.path / SETTINGS, AsrSettings)

    @property
    def tokens(self) -> Tokens:
        return Tokens.read(self.path / TOKENS)

    @property
    def fine_tokens(self) -> Tokens:
        return Tokens.read(self.path / FINE_TOKENS) if self.settings.model.accent.enabled else Tokens.of_units([])

    @property
    def speaker(self) -> SpeakerSettings | None:
        return load_settings(self.path / SPEAKER, SpeakerSettings) if (self.path / SPEAKER).exists() else None

    @property
    def languages(self) -> Languages:
        is_multilingual = self.settings.model.languages != "none"
        return Languages(read_json(self.path / LANGUAGES, dict[str, dict[str, int]]) if is_multilingual else {})

    def load(self) -> tuple["AsrModel", Tokens]:
        """The model, on the CPU and ready to decode."""
        from cabintalk.asr.model import AsrModel
        from cabintalk.nn.ssl import SslEncoder
        from cabintalk.speaker.networks import SpeakerNetwork
        from cabintalk.training.weights import load_into

        settings, tokens, speaker = self.settings.model, self.tokens, self.speaker
        ssl = SslEncoder.stored_in(self.path) if settings.ssl.model else None
        voices = SpeakerNetwork(speaker) if speaker else None
        model = AsrModel(len(tokens), settings, len(self.fine_tokens), voices, ssl, self.languages.names)
        return load_into(model, self.path / WEIGHTS), tokens
