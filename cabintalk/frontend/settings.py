"""Settings of the front end."""

from typing import Annotated, Literal, get_args

import msgspec

from cabintalk.config import Count, Settings, Share
from cabintalk.data.distortion import DistortionSettings
from cabintalk.nn.settings import FrameNetworkSettings
from cabintalk.training.settings import TrainingSettings

OneTalkerMethod = Literal["mvdr", "gev", "gsc", "gsc-postfilter"]
Method = Literal["gss", "iva", "delay-sum", "select", "seat-mic", OneTalkerMethod]


class AecSettings(Settings, frozen=True):
    enabled: bool = True
    block: Annotated[int, msgspec.Meta(ge=64, le=4096)] = 512  # samples
    partitions: Annotated[int, msgspec.Meta(ge=1, le=64)] = 5  # blocks that the echo may last, its delay included
    transition: Annotated[float, msgspec.Meta(ge=0.9, le=1)] = 0.99999  # for each block; lower follows change faster
    saturation: bool = True  # also model a loudspeaker's soft clipping


class WpeSettings(Settings, frozen=True):
    taps: Annotated[int, msgspec.Meta(ge=1, le=40)] = 5
    delay: Annotated[int, msgspec.Meta(ge=1, le=10)] = 2  # frames
    iterations: Count = 1
    stride: Count = 4  # fit on every n-th frame


class GssSettings(Settings, frozen=True):
    dereverberate: bool = True
    dry_wpe: WpeSettings = WpeSettings(taps=4)
    reverberant_wpe: WpeSettings = WpeSettings(taps=10, iterations=3, stride=3)
    reverberant_above: Share = 0.05  # share of the energy that WPE can predict, above which a block is reverberant
    iterations: Count = 10  # of EM
    stride: Count = 4  # EM fits on every n-th frame, and on all those of a talker who says little
    local_prior: bool = True  # reweigh each mask by its neighbourhood in time and frequency
    reference: Literal["nearest", "max-snr"] = "nearest"  # the microphone whose view of the talker MVDR keeps
    beamformer: Literal["mvdr", "recursive-mvdr", "wmpdr"] = "wmpdr"
    recursive_step: Annotated[float, msgspec.Meta(ge=0.05, le=60)] = 0.75  # seconds
    recursive_memory: Share = 0.8
    ban: bool = True  # blind analytic normalisation
    mask_floor: Share = 1.0  # the output is multiplied by the mask, raised to this; 1 turns that post-filter off


class IvaSettings(Settings, frozen=True):
    iterations: Count = 30
    stride: Count = 1  # fit on every n-th frame


class CgmmSettings(Settings, frozen=True):
    iterations: Count = 5
    irm: str = (
        ""  # a ratio-mask model from steps/train_mask.py, which hears the last pass's output and refines the masks
    )
    irm_passes: Annotated[int, msgspec.Meta(ge=1, le=10)] = 1
    postfilter_floor: Share = 0.3  # the least gain of gsc-postfilter


class MaskSettings(Settings, frozen=True):
    """Of the ratio-mask model."""

    network: FrameNetworkSettings = FrameNetworkSettings(kind="tdnn", width=256, layers=3, taps=3)
    mixing: DistortionSettings = DistortionSettings(reverberation=0.3, colour=0.5, noise=1.0, snr_db=(0.0, 20.0))
    crop_seconds: Annotated[float, msgspec.Meta(ge=0.5, le=30)] = 2.0
    training: TrainingSettings = TrainingSettings(epochs=10, batch_seconds=16, learning_rate=0.002)


class EnhanceSettings(Settings, frozen=True):
    method: Method = "gss"
    device: Literal["cpu", "cuda"] = "cpu"  # of all but iva and seat-mic
    block: Annotated[float, msgspec.Meta(ge=2, le=300)] = 60.0  # seconds of turns that share one fit
    context: Annotated[float, msgspec.Meta(ge=0, le=60)] = 5.0  # seconds added on each side of a block
    drop_failed: bool | None = None  # leave out failed microphones of a compact array; default: where masks are CGMM's
    aec: AecSettings = AecSettings()
    gss: GssSettings = GssSettings()  # its masks also serve delay-sum and select
    iva: IvaSettings = IvaSettings()
    cgmm: CgmmSettings = CgmmSettings()  # the masks of mvdr, gev, gsc and gsc-postfilter

    @property
    def is_for_one_talker(self) -> bool:
        return self.method in get_args(OneTalkerMethod)
