"""Sizes of the networks. The defaults are the ICMC-ASR baseline's."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec

from cabintalk.config import Count, NonNegative, Settings, Whole

Dropout = Annotated[float, msgspec.Meta(ge=0, lt=1)]
Warp = Annotated[float, msgspec.Meta(ge=0, le=0.5)]


class EncoderSettings(Settings, frozen=True):
    front: Literal["conv2d", "vgg", "gated"] = "conv2d"
    backbone: Literal["ebranchformer", "conformer", "blstm"] = "ebranchformer"
    front_channels: Count = 256
    width: Count = 256
    layers: Count = 16
    heads: Count = 4
    feed_forward: Count = 1024
    gating_units: Annotated[int, msgspec.Meta(ge=2, multiple_of=2)] = 1024
    kernel: Count = 31
    dropout: Dropout = 0.1
    chunk: Whole = 0  # output frames; attention sees no further than the end of its chunk. 0: no limit
    causal: bool = False  # convolutions over time see no later frame

    def __post_init__(self) -> None:
        if self.width % (2 * self.heads):
            raise ValueError("`width` must be a multiple of twice `heads`")
        if self.backbone == "blstm" and (self.chunk or self.causal):
            raise ValueError("a `blstm` hears the whole clip; leave `chunk` and `causal` out")


class DecoderSettings(Settings, frozen=True):
    """It has the encoder's width and heads."""

    layers: Count = 6
    feed_forward: Count = 2048  # of the Transformer
    dropout: Dropout = 0.1
    kind: Literal["transformer", "lstm"] = "transformer"  # the LSTM has location-aware attention


class FrameNetworkSettings(Settings, frozen=True):
    kind: Literal["dnn", "dcnn", "tdnn", "tdnn-lstm", "tdnn-f"] = "dnn"
    width: Annotated[int, msgspec.Meta(ge=4)] = 512
    layers: Count = 4
    taps: Count = 11  # frames that the first dense layer reads
    spacing: Count = 1  # between them
    channels: Annotated[tuple[Count, ...], msgspec.Meta(min_length=1)] = (32, 64, 64)  # of a DCNN's convolutions
    kernel: Count = 3  # of those, in time and in frequency
    dropout: Dropout = 0.1

    def __post_init__(self) -> None:
        if not self.taps % 2 or not self.kernel % 2:
            raise ValueError("`taps` and `kernel` must be odd")


class SpecAugmentSettings(Settings, frozen=True):
    frequency_masks: Whole = 2
    frequency_width: Whole = 20  # bins, at most
    time_masks_per_second: NonNegative = 1.0
    time_width: Whole = 15  # frames, at most
    frequency_warp: Warp = 0.0  # each clip's mel axis is scaled by up to this share, as by another vocal tract
    time_warp: Warp = 0.0  # each batch is stretched or squeezed by up to this share


class SslSettings(Settings, frozen=True):
    model: str = ""  # a wav2vec 2.0, HuBERT or WavLM model: a hub name, or a folder in Hugging Face's format
    layers: Whole = 0  # Transformer layers kept, from the first. 0: all
    frozen: bool = True

    def portable(self) -> "SslSettings":
        """For an experiment directory, which holds the weights itself: a folder is known by its last name."""
        return msgspec.structs.replace(self, model=Path(self.model).name) if Path(self.model).is_dir() else self
