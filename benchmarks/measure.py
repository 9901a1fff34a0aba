"""What the benchmarks share. In fair timing every contender gets one thread and the machine's best BLAS kernels."""

import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from cabintalk.data.directory import write_data_dir
from cabintalk.data.splits import divide_speakers
from cabintalk.data.table import probe_utterances, read_table
from cabintalk.errors import Faults
from cabintalk.jobs.launch import THREAD_VARIABLES

T = TypeVar("T")


class Cost(NamedTuple):
    wall: float  # seconds
    cpu: float  # seconds, of the process and all that it started
    peak_megabytes: float  # of the largest of those processes


def use_one_thread() -> None:
    """Start this script again if need be, as BLAS reads its environment only once."""
    wanted = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    wanted |= dict.fromkeys(THREAD_VARIABLES, "1")
    if wanted != dict(os.environ):
        os.execve(sys.executable, [sys.executable, *sys.argv], wanted)


def cpu_time(work: Callable[[], T]) -> tuple[T, float]:
    """With that of every process that it starts."""

    def used() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    started = used()
    return work(), used() - started


def run_process(command: Sequence[object], folder: Path | None = None) -> Cost:
    """A small go-between starts the command, since a child's peak memory begins at its parent's."""
    go_between = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr);"
        "u = resource.getrusage(resource.RUSAGE_CHILDREN); print(u.ru_utime + u.ru_stime, u.ru_maxrss)"
    )
    started = time.monotonic()
    printed = subprocess.check_output([sys.executable, "-c", go_between, *map(str, command)], cwd=folder)
    cpu, peak = map(float, printed.split())
    return Cost(time.monotonic() - started, cpu, peak / (2**20 if sys.platform == "darwin" else 2**10))


def write_splits(speech: Path, data: Path, unlabelled: float = 0) -> None:
    """A speech folder as the data directories train, dev, eval and unlabelled, divided as the recipes divide it."""
    for name, speakers in divide_speakers(read_table(speech), speech, 0, unlabelled).items():
        write_data_dir(data / name, probe_utterances([u for own in speakers.values() for u in own], Faults()))
