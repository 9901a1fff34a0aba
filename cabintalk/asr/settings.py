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


class MixingSettings(Settings, frozen=True):
    """A background talker, mixed into training batches. The transcript stays the primary talker's."""

    share: Share = 0.0  # of the batches
    snr_db: tuple[float, float] = (-5.0, 15.0)  # the lowest and the highest
    gain_db: NonNegative = 6.0  # each clip's level varies by this, either way, so that it names nobody
    colour_db: NonNegative = 1.0  # deviation of each talker's frequency response
    anchor: Literal["start", "clip"] = "start"  # of the utterance itself, or of another by the same speaker
    anchor_seconds: Annotated[float, msgspec.Meta(ge=0.2, le=10)] = 2.0
    noisy_anchor: Share = 0.0  # chance that the background talker is heard in it


class AnchorSettings(Settings, frozen=True):
    width: Whole = 0  # of the auxiliary network. 0: the model has none
    layers: Count = 3
    embedding: Count = 64
    bias: bool = False  # the context joins the encoder's input
    gate: bool = False  # frames unlike the context favour the blank
    contrast_weight: NonNegative = 1.0  # of the loss by which each frame picks its own anchor in the batch
    objective: Literal["none", "fr", "vic"] = "none"  # feature reconstruction, or VICReg on the anchor's halves
    objective_weight: NonNegative = 0.1


class ModelSettings(Settings, frozen=True):
    units: Units = "words"
    pieces: Count = 500  # about so many units, if they are pieces
    # How a model of several languages tells which it hears: by the units that it writes, by a first token, by which
    # language's own decoder is surest, or by a classifier on the encoder.
    languages: Literal["none", "implicit", "token", "decoders", "classifier"] = "none"
    subtract_clip_mean: bool = False  # removes a channel's colour, but needs the whole clip first
    ssl: SslSettings = SslSettings()  # if it names a model, that replaces fbank
    stored_ssl: bool = False  # training reads its last kept layer, computed once, and not a mix of all layers
    encoder: EncoderSettings = EncoderSettings()
    accent: AccentSettings = AccentSettings()
    anchor: AnchorSettings = AnchorSettings()
    decoder: DecoderSettings = DecoderSettings()
    transducer: TransducerSettings = TransducerSettings()
    ctc_weight: Annotated[float, msgspec.Meta(gt=0, le=1)] = 0.3
    transducer_weight: Share = 0.0  # attention has what these two leave of 1; a head with none is not built
    label_smoothing: Share = 0.1
    spec_augment: SpecAugmentSettings = SpecAugmentSettings()
    mixing: MixingSettings = MixingSettings()

    def __post_init__(self) -> None:
        if self.ctc_weight + self.transducer_weight > 1 + 1e-9:
            raise ValueError("`ctc_weight` and `transducer_weight` must add up to 1 at most")
        if self.accent.layer > self.encoder.layers:
            raise ValueError("`accent.layer` must be one of the encoder's `layers`")
        if (self.anchor.bias or self.anchor.gate) and not self.anchor.width:
            raise ValueError("`anchor.bias` and `anchor.gate` need an auxiliary network; set `anchor.width`")
        if self.languages == "decoders" and self.transducer_weight:
            raise ValueError("`languages: decoders` are CTC and attention decoders; leave `transducer_weight` out")
        if self.stored_ssl and (self.accent.enabled or not self.ssl.frozen):
            raise ValueError("`stored_ssl` needs a `frozen` SSL model, and no `accent`, which reads fbank")
        if self.is_mixed and (self.ssl.model or self.encoder.front == "vgg"):
            raise ValueError("`anchor` and `mixing` need fbank, and the conv2d or gated front")

    @property
    def is_mixed(self) -> bool:
        """Whether training batches come from `mixtures.py`, which then also makes the warps."""
        return bool(self.mixing.share or self.anchor.width)

    @property
    def needs_anchor(self) -> bool:
        return self.anchor.bias or self.anchor.gate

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
    lm: str = ""  # an ARPA file, or a folder from steps/train_lm.py, which may hold a model for each language
    lm_weight: NonNegative = 0.3
    token_bonus: Annotated[float, msgspec.Meta(ge=-20, le=20)] = 0.0  # added for each token
    hot_words: str = ""  # a file with one word or phrase a line
    hot_word_bonus: Annotated[float, msgspec.Meta(ge=0, le=20)] = 2.0  # for each token of one
    language_nbest: Count = 1  # hypotheses of each language's decoder that its `lm` rescores to choose the language
    anchor: str = ""  # for anchored models: a clip of the talker to follow, in place of each turn's own anchor
    # For pretrained models:
    language: str | None = None  # default: each turn's own, or else the model detects it
    spell_numbers: bool = True  # Whisper writes no digits, as references for scoring hold none


class FusionSettings(Settings, frozen=True):
    """A system's vote for a word is its weight times `vote_share + (1 - vote_share) * confidence`."""

    weights: tuple[NonNegative, ...] = ()  # default: all alike
    order: tuple[Whole, ...] = ()  # in which systems are aligned, which also breaks ties; default: as given
    vote_share: Share = 0.5  # 1: confidences do not count, as in plain ROVER
    gap_confidence: Share = 0.7  # of a system that has no word in a slot


class RescoreSettings(Settings, frozen=True):
    """What is added to an entry's first-pass score."""

    lm_weights: tuple[NonNegative, ...] = ()  # of each language model's log-probability; default: 0.3
    graph_weight: Annotated[float, msgspec.Meta(ge=-1, le=5)] = 0.0  # of a hybrid's graph; -1 takes it out
    word_bonus: Annotated[float, msgspec.Meta(ge=-20, le=20)] = 0.0
