"""Settings of the recogniser."""

from typing import Annotated, Literal

import msgspec

from cabintalk.config import Count, NonNegative, Positive, Settings, Share, Whole
from cabintalk.data.tokens import Units
from cabintalk.nn.settings import DecoderSettings, Dropout, EncoderSettings, SpecAugmentSettings, SslSettings
from cabintalk.training.settings import TrainingSettings

Search = Literal["auto", "ctc", "rescoring", "joint", "transducer"]


class TransducerSettings(Settings, frozen=True):
    width: Count = 512  # of the predictor and the joiner
    context: Annotated[int, msgspec.Meta(ge=1, le=8)] = 2  # tokens that the predictor sees
    dropout: Dropout = 0.0  # of their embeddings
    prune_range: Annotated[int, msgspec.Meta(ge=3)] = 5
    lm_only_scale: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0.25
    warmup: Share = 0.1  # share of the run over which the pruned loss takes over from the simple one
    loss: Literal["auto", "k2", "own"] = "auto"  # auto: k2 where it imports


class AccentSettings(Settings, frozen=True):
    enabled: bool = False
    layer: Whole = 0  # the encoder block that has the fine units' CTC head, from 1. 0: the middle one
    layers: Count = 1  # of the Transformer over the aligned fine units
    weight: NonNegative = 0.3  # of that head's loss
    contrast_weight: NonNegative = 0.02


class ModelSettings(Settings, frozen=True):
    units: Units = "words"
    subtract_clip_mean: bool = False  # removes a channel's colour, but needs the whole clip first
    ssl: SslSettings = SslSettings()  # if it names a model, that replaces fbank
    encoder: EncoderSettings = EncoderSettings()
    accent: AccentSettings = AccentSettings()
    decoder: DecoderSettings = DecoderSettings()
    transducer: TransducerSettings = TransducerSettings()
    ctc_weight: Annotated[float, msgspec.Meta(gt=0, le=1)] = 0.3
    transducer_weight: Share = 0.0  # attention has what these two leave of 1; a head with none is not built
    label_smoothing: Share = 0.1
    spec_augment: SpecAugmentSettings = SpecAugmentSettings()

    def __post_init__(self) -> None:
        if self.ctc_weight + self.transducer_weight > 1 + 1e-9:
            raise ValueError("`ctc_weight` and `transducer_weight` must add up to 1 at most")
        if self.accent.layer > self.encoder.layers:
            raise ValueError("`accent.layer` must be one of the encoder's `layers`")

    @property
    def head_weights(self) -> dict[str, float]:
        rest = round(1 - self.ctc_weight - self.transducer_weight, 9)
        weights = {"ctc": self.ctc_weight, "attention": rest, "transducer": self.transducer_weight}
        return {name: weight for name, weight in weights.items() if weight > 0}


class AsrSettings(Settings, frozen=True):
    model: ModelSettings = ModelSettings()
    training: TrainingSettings = TrainingSettings()
    most_hours: NonNegative = 0.0  # of audio over all epochs; more data then gets fewer epochs. 0: no limit
    longest_turn: Positive = 30.0  # seconds; longer ones are left out of training


class SearchSettings(Settings, frozen=True):
    beam: Annotated[int, msgspec.Meta(ge=1, le=200)] | None = None  # default: 8 for our models, 1 for pretrained ones
    device: Literal["cpu", "cuda"] = "cpu"  # sherpa-onnx models always run on the CPU
    # For our own models:
    search: Search = "auto"  # auto: transducer if the model has one, or else rescoring, or else ctc
    ctc_weight: Share = 0.5  # in rescoring and joint search; the attention decoder has the rest
    lm: str = ""  # an ARPA file, or a folder from steps/train_lm.py
    lm_weight: NonNegative = 0.3
    token_bonus: Annotated[float, msgspec.Meta(ge=-20, le=20)] = 0.0  # added for each token
    hot_words: str = ""  # a file with one word or phrase a line
    hot_word_bonus: Annotated[float, msgspec.Meta(ge=0, le=20)] = 2.0  # for each token of one
    # For pretrained models:
    language: str | None = None  # default: each turn's own, or else the model detects it
    spell_numbers: bool = True  # Whisper writes no digits, as references for scoring hold none


class FusionSettings(Settings, frozen=True):
    """A system's vote for a word is its weight times `vote_share + (1 - vote_share) * confidence`."""

    weights: tuple[NonNegative, ...] = ()  # default: all alike
    order: tuple[Whole, ...] = ()  # in which systems are aligned, which also breaks ties; default: as given
    vote_share: Share = 0.5  # 1: confidences do not count, as in plain ROVER
    gap_confidence: Share = 0.7  # of a system that has no word in a slot
