"""The names in an ICMC-ASR or AISHELL-5 tree, shared by its reader and by the stand-in that imitates it."""

from pathlib import Path

import msgspec

from cabintalk.files import read_json
from cabintalk.pipelines.recipe import STAND_IN, DataKind

# Our name for each split, then the folders that may hold it, in any letter case.
SPLITS = {
    "train": ("train",),
    "dev": ("dev",),
    "eval_track1": ("eval_track1", "eval1"),
    "eval_track2": ("eval_track2", "eval2"),
}
NOISE = "noise"
UNLABELLED = "unlabelled"  # sessions without annotations, which the corpus itself lacks
SEATS = (1, 2, 3, 4)
FAR = tuple(f"DX0{seat}C01" for seat in SEATS)
REFERENCES = ("DX05C01", "DX06C01")


def headset(seat: int) -> str:
    return f"DA0{seat}"


class StandIn(msgspec.Struct):
    """What a stand-in says about itself, so that its results never pass for recorded ones."""

    data: DataKind
    language: str
    scenes: dict[str, str]  # by session folder


def read_stand_in(corpus: Path) -> StandIn | None:
    return read_json(corpus / STAND_IN, StandIn) if (corpus / STAND_IN).exists() else None
