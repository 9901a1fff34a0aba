"""What a model learned from. It passes from data to model to output, so that every result can state it."""

from pathlib import Path

import msgspec

from cabintalk.files import read_json, write_json

ORIGIN = "origin.json"


class Origin(msgspec.Struct, frozen=True):
    hours: float = 0.0  # of training audio, copies at other speeds included; of several models, the most
    pretrained: tuple[str, ...] = ()  # others' models: a front end, a teacher or the recogniser itself


def read_origin(folder: Path) -> Origin:
    return read_json(folder / ORIGIN, Origin) if (folder / ORIGIN).exists() else Origin()


def write_origin(folder: Path, *origins: Origin) -> None:
    names = sorted({name for origin in origins for name in origin.pretrained})
    write_json(folder / ORIGIN, Origin(max((origin.hours for origin in origins), default=0.0), tuple(names)))
