"""One shard of a step: `python -m cabintalk.jobs.worker FOLDER NUMBER` runs FOLDER/NUMBER.json."""

import fcntl
import importlib
import inspect
import os
import signal
import sys
import threading
import time
import typing
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from cabintalk.errors import InputError
from cabintalk.jobs.command import run_command

RESULTS = ".results"  # suffix of a shard's journal: one Outcome a line, appended as items finish
ITEMS = "items.jsonl"  # beside the shards: one item a line
RUNNING = "running.lock"  # two folders above the shards; every worker of a step shares it
WATCH_SECONDS = 0.5


class Shard(msgspec.Struct):
    task: tuple[str, str, str]  # import folder, module and function; called as function(shared, item)
    shared: msgspec.Raw
    items: dict[int, int]  # from a position in the step's whole list to that item's offset in ITEMS


class Outcome(msgspec.Struct, omit_defaults=True):
    index: int
    result: msgspec.Raw = msgspec.Raw(b"null")
    error: str | None = None


def encode(value: object) -> bytes:
    return msgspec.json.encode(value, enc_hook=os.fspath)


def locate(task: Callable[..., object]) -> tuple[str, str, str]:
    """Where a worker finds `task`, which may live in a recipe's own script."""
    file = Path(inspect.getfile(task)).resolve()
    module = file.stem if task.__module__ == "__main__" else task.__module__
    return str(file.parents[module.count(".")]), module, task.__name__


def read_journal(path: Path) -> Iterator[tuple[int, Outcome]]:
    """Each outcome with its offset. A killed job may leave half a line."""
    offset = 0
    with path.open("rb") as lines:
        for line in lines:
            if line.endswith(b"\n"):
                yield offset, msgspec.json.decode(line, type=Outcome)
            offset += len(line)


def line_at(path: Path, offset: int) -> bytes:
    with path.open("rb") as lines:
        lines.seek(offset)
        return lines.readline()


def decode(data: bytes | msgspec.Raw, kind: Any) -> Any:
    return msgspec.json.decode(data, type=kind, dec_hook=lambda path_type, text: path_type(text))


def dismiss_workers(jobs: Path) -> None:
    """Stop any workers that a killed run left in this step's folder of jobs, and wait for them.

    A worker runs only while its shard's file exists, which also holds back one that still waits in a queue.
    """
    if jobs.is_dir():
        for shard in jobs.glob("*/*/*.json"):
            shard.unlink()
        with (jobs / RUNNING).open("a+") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)


def _stop_without(file: Path) -> None:
    while file.exists():
        time.sleep(WATCH_SECONDS)
    os.kill(os.getpid(), signal.SIGTERM)


def _run(file: Path) -> None:
    shard, journal = msgspec.json.decode(file.read_bytes(), type=Shard), file.with_suffix(RESULTS)
    threading.Thread(target=_stop_without, args=(file,), daemon=True).start()
    is_first = os.environ.get("RANK", "0") == "0"  # under torchrun every rank has the same outcome
    done = {own.index for _, own in read_journal(journal)} if journal.exists() else set()  # it was preempted
    if is_first and journal.exists():
        os.truncate(journal, journal.read_bytes().rfind(b"\n") + 1)
    folder, module, name = shard.task
    sys.path.append(folder)
    task = getattr(importlib.import_module(module), name)
    shared_type, item_type, _ = typing.get_type_hints(task).values()
    shared = decode(shard.shared, shared_type)
    for index in sorted(shard.items.keys() - done):
        try:
            item = decode(line_at(file.with_name(ITEMS), shard.items[index]), item_type)
            outcome = Outcome(index, msgspec.Raw(encode(task(shared, item))))
        except InputError as error:  # go on, so that the step lists every bad item at once
            outcome = Outcome(index, error=str(error))
            if not is_first:  # the other ranks would wait for this one
                raise
        if is_first:
            with journal.open("ab") as lines:
                lines.write(encode(outcome) + b"\n")


def main() -> None:
    file = Path(sys.argv[1], f"{sys.argv[2]}.json")
    with (file.parents[2] / RUNNING).open("a+") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        _run(file)


if __name__ == "__main__":
    run_command(main)
