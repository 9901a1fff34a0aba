"""Settings of the front end."""

from typing import Annotated, Literal

import msgspec

from cabintalk.config import Count, Settings, Share


class WpeSettings(Settings, frozen=True):
    taps: Annotated[int, msgspec.Meta(ge=1, le=40)] = 5
    delay: Annotated[int, msgspec.Meta(ge=1, le=10)] = 2  # frames
    iterations: Count = 1
    stride: Count = 4  # fit on every n-th frame


class GssSettings(Settings, frozen=True):
    block: Annotated[float, msgspec.Meta(ge=2, le=300)] = 60.0  # seconds of turns that share one fit
    context: Annotated[float, msgspec.Meta(ge=0, le=60)] = 5.0  # seconds added on each side of a block
    iterations: Count = 10  # of EM
    stride: Count = 4  # EM fits on every n-th frame, or on more if a talker has few
    dereverberate: bool = True
    dry_wpe: WpeSettings = WpeSettings()
    reverberant_wpe: WpeSettings = WpeSettings(taps=10, iterations=3, stride=2)
    reverberant_above: Share = 0.05  # share of the energy that WPE can predict, above which a block is reverberant


class EnhanceSettings(Settings, frozen=True):
    method: Literal["gss", "seat-mic"] = "gss"
    gss: GssSettings = GssSettings()
