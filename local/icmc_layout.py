"""The names in an ICMC-ASR or AISHELL-5 tree, shared by its reader and by the stand-in that imitates it."""

from pathlib import Path
from typing import Literal

import msgspec

from cabintalk.files import read_json
from cabintalk.pipelines.recipe import is_synthetic

# Our name for each split, then the folders that may hold it, in any letter case.
SPLITS = {
    "train": ("train",),
    "dev": ("dev",),
    "eval_track1": ("eval_track1", "eval1"),
    "eval_track2": ("eval_track2", "eval2"),
}
NOISE = "noise"
UNLABELLED = "unlabelled"  # only in a stand-in
SEATS = (1, 2, 3, 4)
FAR = tuple(f"DX0{seat}C01" for seat in SEATS)
REFERENCES = ("DX05C01", "DX06C01")
STAND_IN = "stand_in.json"

Kind = Literal["synthetic", "simulated"]


def headset(seat: int) -> str:
    return f"DA0{seat}"


class StandIn(msgspec.Struct):
    """What a stand-in says about itself, so that its results never pass for recorded ones."""

    data: Kind
    language: str
    scenes: dict[str, str]  # by session folder


def read_stand_in(corpus: Path) -> StandIn | None:
    return read_json(corpus / STAND_IN, StandIn) if (corpus / STAND_IN).exists() else None


def kind_of_speech(table: Path) -> Kind:
    """What a stand-in made from this speech table would be."""
    return "synthetic" if is_synthetic(table) else "simulated"
