"""Settings of language models."""

from typing import Annotated, Literal

import msgspec

from cabintalk.config import Count, Settings
from cabintalk.data.tokens import Units
from cabintalk.nn.settings import Dropout
from cabintalk.training.settings import TrainingSettings


class LmSettings(Settings, frozen=True):
    model: Literal["ngram", "lstm"] = "ngram"
    units: Units = "words"  # those of the recogniser that it will serve
    order: Annotated[int, msgspec.Meta(ge=1, le=10)] = 3  # of the n-gram; the rest is the LSTM's
    backward: bool = False  # it reads sentences from their end, for steps/rescore.py
    width: Count = 256
    layers: Count = 1
    dropout: Dropout = 0.2
    batch_tokens: Count = 1000
    training: TrainingSettings = TrainingSettings(epochs=10, learning_rate=3e-3, precision="float32")

    def __post_init__(self) -> None:
        if self.backward and self.model != "lstm":
            raise ValueError("only an LSTM can be `backward`; set `model: lstm`")
