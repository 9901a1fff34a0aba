"""Anchors: clips of the talker whom an anchored recogniser follows."""

from pathlib import Path

import numpy as np

from cabintalk.data.audio import RATE, read_audio
from cabintalk.data.manifests import Supervision
from cabintalk.errors import InputError

ANCHOR = "anchor"  # the key in a turn's `custom` that holds the path of its clip
SHORTEST_ANCHOR = 0.2  # seconds
QUIETEST_PEAK = 1e-3


def anchor_file(turn: Supervision, for_all: str = "") -> Path | None:
    """None for a turn that is anchored on its own start."""
    return Path(name) if (name := for_all or turn.custom.get(ANCHOR)) else None


def read_anchor(path: Path) -> np.ndarray:
    samples = np.trim_zeros(read_audio(path)[0])
    if np.abs(samples).max(initial=0) < QUIETEST_PEAK:
        raise InputError(f"{path}: the anchor is silent; give a clip in which the talker speaks")
    if len(samples) < SHORTEST_ANCHOR * RATE:
        raise InputError(f"{path}: the anchor lasts {len(samples) / RATE:.2f} s; give {SHORTEST_ANCHOR} s or more")
    return samples
