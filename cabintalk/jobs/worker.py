"""One shard of a step: `python -m cabintalk.jobs.worker FOLDER NUMBER` runs FOLDER/NUMBER.json."""

import importlib
import inspect
import os
import sys
import typing
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from cabintalk.errors import InputError
from cabintalk.jobs.command import run_command

RESULTS = ".results"  # suffix of a shard's journal: one Outcome a line, appended as items finish


class Shard(msgspec.Struct):
    task: tuple[str, str, str]  # import folder, module and function; called as function(shared, item)
    shared: Any
    items: dict[int, Any]  # by position in the step's whole list


class Outcome(msgspec.Struct, omit_defaults=True):
    index: int
    result: Any = None
    error: str | None = None


def encode(value: object) -> bytes:
    return msgspec.json.encode(value, enc_hook=os.fspath)


def convert(value: object, kind: Any) -> Any:
    return msgspec.convert(value, kind, dec_hook=lambda path_type, text: path_type(text))


def locate(task: Callable[..., object]) -> tuple[str, str, str]:
    """Where a worker finds `task`, which may live in a recipe's own script."""
    file = Path(inspect.getfile(task)).resolve()
    module = file.stem if task.__module__ == "__main__" else task.__module__
    return str(file.parents[module.count(".")]), module, task.__name__


def main() -> None:
    file = Path(sys.argv[1], f"{sys.argv[2]}.json")
    shard = msgspec.json.decode(file.read_bytes(), type=Shard)
    folder, module, name = shard.task
    sys.path.append(folder)
    task = getattr(importlib.import_module(module), name)
    shared_type, item_type, _ = typing.get_type_hints(task).values()
    shared = convert(shard.shared, shared_type)
    for index, item in shard.items.items():
        try:
            outcome = Outcome(index, task(shared, convert(item, item_type)))
        except InputError as error:  # go on, so that the step lists every bad item at once
            outcome = Outcome(index, error=str(error))
        if os.environ.get("RANK", "0") == "0":  # under torchrun every rank has the same outcome
            with file.with_suffix(RESULTS).open("ab") as journal:
                journal.write(encode(outcome) + b"\n")


if __name__ == "__main__":
    run_command(main)
