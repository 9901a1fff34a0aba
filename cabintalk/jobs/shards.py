"""Spreading a step's items over jobs, and picking up where earlier jobs stopped."""

import heapq
import sys
import time
import typing
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from cabintalk.errors import Faults
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.launch import launch
from cabintalk.jobs.worker import ITEMS, RESULTS, Outcome, Shard, decode, encode, line_at, locate, read_journal

PROGRESS_SECONDS = 0.5
# Jobs free and allocate the same arrays over and over: glibc should keep the pages, and oneDNN its kernels.
TUNING = (
    f"MALLOC_MMAP_THRESHOLD_={256 << 20}",
    f"MALLOC_TRIM_THRESHOLD_={512 << 20}",
    "ONEDNN_PRIMITIVE_CACHE_CAPACITY=8192",
    "LRU_CACHE_CAPACITY=8192",
    "GOMP_SPINCOUNT=2000",  # on a busy machine, threads that spin for long make training several times slower
)


@dataclass(frozen=True)
class Resources:
    """What each job asks of the launcher."""

    threads: int = 1
    gpus: int = 0
    python: tuple[str, ...] = (sys.executable,)  # the words before `-m MODULE`

    @classmethod
    def on(cls, device: str) -> "Resources":
        return cls(gpus=int(device == "cuda"))


def balance(seconds: dict[int, float], count: int) -> list[list[int]]:
    """Deal items to at most `count` shards, each to the lightest so far, longest first."""
    shards: list[list[int]] = [[] for _ in range(min(count, len(seconds)))]
    loads = [(0.0, 0, number) for number in range(len(shards))]
    for index in sorted(seconds, key=lambda index: -seconds[index]):
        load, size, number = heapq.heappop(loads)
        shards[number].append(index)
        heapq.heappush(loads, (load + seconds[index], size + 1, number))
    return [sorted(shard) for shard in shards]


def map_items(
    task: Callable[[Any, Any], Any],
    shared: object,
    items: Iterable[tuple[object, float]],
    *,
    scratch: Path,
    logs: Path,
    options: RunOptions,
    resources: Resources,
    status: Path,
) -> Iterator[Any]:
    """`task(shared, item)` for every item, with its seconds, that no earlier attempt finished; all results, in order.

    Items and results stay on disk until they are used, so memory does not grow with their size.
    """
    done = {own.index: place for place, own in _outcomes(scratch, "*") if own.error is None}
    attempt = scratch / str(1 + len(list(scratch.glob("*"))))
    attempt.mkdir(parents=True)
    offsets, seconds, count, faults = {}, {}, 0, Faults()
    with (attempt / ITEMS).open("wb") as file:
        for count, (item, cost) in enumerate(items, 1):
            if count - 1 not in done:
                offsets[count - 1], seconds[count - 1] = file.tell(), cost
                file.write(encode(item) + b"\n")
    if shards := balance(seconds, options.nj):
        for number, indices in enumerate(shards, 1):
            shard = Shard(locate(task), msgspec.Raw(encode(shared)), {index: offsets[index] for index in indices})
            (attempt / f"{number}.json").write_bytes(encode(shard))
        array = _unused_word("JOB", f"{attempt}{logs}{TUNING}{resources.python}")
        argv = [
            "--num-threads",
            str(resources.threads),
            *(["--gpu", str(resources.gpus)] * bool(resources.gpus)),
        ]
        argv += [f"{array}=1:{len(shards)}", str(logs / f"{scratch.name}.{attempt.name}.{array}.log")]
        argv += ["env", *TUNING, *resources.python, "-m", "cabintalk.jobs.worker", str(attempt), array]
        with _progress(attempt, sum(map(len, shards)), status) as on_poll:
            launch(options.cmd, argv, on_poll)
    errors = {}
    for place, outcome in _outcomes(scratch, attempt.name):
        done[outcome.index] = place
        if outcome.error:
            errors[outcome.index] = outcome.error
    faults.messages += dict.fromkeys(errors[index] for index in sorted(errors))
    if len(done) < count:
        faults.add(f"{count - len(done)} items have no result though `{options.cmd}` succeeded; see {logs}")
    faults.raise_any(task.__name__.replace("_", " "))
    result_type = typing.get_type_hints(task)["return"]
    return (decode(decode(line_at(*done[index]), Outcome).result, result_type) for index in range(count))


def _unused_word(word: str, text: str) -> str:
    """Launchers replace the array's name wherever it stands, so no path may hold it."""
    while word in text:
        word += "X"
    return word


def _outcomes(scratch: Path, attempt: str) -> Iterator[tuple[tuple[Path, int], Outcome]]:
    """Each with the journal and offset at which it stands."""
    for journal in scratch.glob(f"{attempt}/*{RESULTS}"):
        yield from (((journal, offset), outcome) for offset, outcome in read_journal(journal))


@contextmanager
def _progress(attempt: Path, total: int, status: Path) -> Iterator[Callable[[], None]]:
    """A callback that, on a terminal, shows the task's own status line, or else a bar of finished items."""
    if not sys.stderr.isatty():
        yield lambda: None
        return
    from tqdm import tqdm

    offsets: dict[Path, int] = {}
    shown = time.monotonic()

    def refresh() -> None:
        nonlocal shown
        if time.monotonic() < shown + PROGRESS_SECONDS:
            return
        shown = time.monotonic()
        for journal in attempt.glob(f"*{RESULTS}"):
            with journal.open("rb") as file:
                file.seek(offsets.get(journal, 0))
                bar.n += file.read().count(b"\n")
                offsets[journal] = file.tell()
        if status.exists():
            bar.bar_format = "{desc} [{elapsed}]"
            bar.set_description_str(status.read_text().strip(), refresh=False)
        bar.refresh()

    with tqdm(total=total, leave=False, unit="part") as bar:
        yield refresh
