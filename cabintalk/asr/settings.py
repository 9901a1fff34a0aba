"""Settings of the recogniser."""

from typing import Annotated, Literal

import msgspec

from cabintalk.config import Positive, Settings, Share
from cabintalk.nn.settings import DecoderSettings, EncoderSettings, SpecAugmentSettings
from cabintalk.training.settings import TrainingSettings

Units = Literal["words", "letters"]  # for alphabetic text; a Chinese character is always one unit


class ModelSettings(Settings, frozen=True):
    units: Units = "words"
    subtract_clip_mean: bool = False  # removes a channel's colour, but needs the whole clip first
    encoder: EncoderSettings = EncoderSettings()
    decoder: DecoderSettings = DecoderSettings()
    ctc_weight: Annotated[float, msgspec.Meta(gt=0, lt=1)] = 0.3  # the attention loss has the rest
    label_smoothing: Share = 0.1
    spec_augment: SpecAugmentSettings = SpecAugmentSettings()


class AsrSettings(Settings, frozen=True):
    model: ModelSettings = ModelSettings()
    training: TrainingSettings = TrainingSettings()
    longest_turn: Positive = 30.0  # seconds; longer ones are left out of training


class SearchSettings(Settings, frozen=True):
    beam: Annotated[int, msgspec.Meta(ge=1, le=200)] | None = None  # default: 8 for our models, 1 for pretrained ones
    ctc_weight: Share = 0.5  # in rescoring with our models; the attention decoder has the rest
    device: Literal["cpu", "cuda"] = "cpu"  # sherpa-onnx models always run on the CPU
    language: str | None = None  # for pretrained models; default: each turn's own, or else the model detects it
    spell_numbers: bool = True  # Whisper writes no digits, as references for scoring hold none
