"""The step runner: skip what is done, resume what is not, and publish an output only when it is whole."""

import fcntl
import hashlib
import itertools
import logging
import shutil
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from cabintalk.errors import InputError, counted, indented
from cabintalk.files import read_json, write_json, write_lines
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.shards import Resources, map_items
from cabintalk.jobs.worker import dismiss_workers, encode

FORMAT_VERSION = 1
RECORD = "step.json"
JOBS = "jobs"  # in the scratch folder
STATUS = "status"  # one line that a long task may keep in the step's scratch folder, for the terminal
SHOWN_SKIPS = 10

log = logging.getLogger(__name__)
Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")


class Record(msgspec.Struct, frozen=True):
    """What a step notes about the directory that it writes."""

    format_version: int
    step: str
    settings: Any
    inputs: list[str]
    fingerprint: str
    files: list[str] = []  # top-level names at publication


def read_record(folder: Path) -> Record | None:
    """None if no step made `folder`."""
    if not (folder / RECORD).is_file():
        return None
    record = read_json(folder / RECORD, Record)
    if record.format_version > FORMAT_VERSION:
        raise InputError(f"{folder} has format {record.format_version}, from a later cabintalk; upgrade to open it")
    return record


@dataclass(frozen=True)
class Workspace:
    """Where a step's body writes."""

    dir: Path  # OUT.partial
    out: Path  # what it will be called: paths stored in manifests start here
    options: RunOptions

    @property
    def scratch(self) -> Path:
        """Kept while the step is unfinished, removed at publication."""
        return self.dir / "scratch"

    def map(
        self,
        task: Callable[[Shared, Item], Result],
        shared: Shared,
        items: Sequence[Item],
        seconds: Sequence[float],
        resources: Resources | None = None,
        label: str = "",
    ) -> list[Result]:
        """Run a module-level, annotated function on each item, in jobs of about equal total `seconds`.

        A step that runs one task several times gives each run its own `label`.
        """
        return list(self.stream(task, shared, zip(items, seconds, strict=True), resources, label))

    def stream(
        self,
        task: Callable[[Shared, Item], Result],
        shared: Shared,
        items: Iterable[tuple[Item, float]],
        resources: Resources | None = None,
        label: str = "",
    ) -> Iterator[Result]:
        """As `map`, for items and results too many to hold. Each item comes with its seconds."""
        return map_items(
            task,
            shared,
            items,
            scratch=self.scratch / JOBS / (label or task.__name__),
            logs=self.dir / "log",
            options=self.options,
            resources=resources or Resources(),
            status=self.scratch / STATUS,
        )

    def report_skipped(self, reasons: Sequence[str]) -> None:
        """Count, show and list in `skipped.txt` what the step left out."""
        if reasons:
            write_lines(self.dir / "skipped.txt", reasons)
            heading = f"skipped {counted(len(reasons), 'item')}, listed in {self.out / 'skipped.txt'}"
            log.warning("%s\n%s", heading, indented(reasons[:SHOWN_SKIPS]))


@dataclass(frozen=True)
class Step:
    """One output directory and all that decides its contents."""

    name: str
    out: Path
    settings: object = None
    inputs: Sequence[Path] = ()  # files, compared by content
    media: Iterable[Path] = ()  # bulky files, compared by size and modification time
    precious: bool = False  # an outdated output is moved to OUT.old-N, not deleted
    asks_first: bool = False  # an outdated output, which users edit, is replaced only with --overwrite

    def run(self, body: Callable[[Workspace], None], options: RunOptions, quiet: bool = False) -> None:
        out = self.out.resolve()
        partial = out.with_name(f"{out.name}.partial")
        record = self._record(out, partial)
        with _locked(out):
            if _is_current(out, record):
                log.log(logging.DEBUG if quiet else logging.INFO, "%s is up to date", self.out)
                return
            if self.asks_first and not options.overwrite and read_record(out):
                raise InputError(
                    f"{self.out} holds the output of another run; choose another folder, or pass --overwrite"
                )
            for folder in (out, partial):
                self._check_replaceable(folder, options)
            workspace = Workspace(partial, out, options)
            dismiss_workers(workspace.scratch / JOBS)
            if not _is_current(partial, record):
                self._retire(partial, out)
                write_json(partial / RECORD, record)
            if not read_json(partial / RECORD, Record).files:  # or it was killed just before the rename
                with _logging_to(partial / "log" / f"{self.name}.log"):
                    body(workspace)
                for leftover in partial.glob(".[0-9]*.*"):  # of writers that were killed
                    leftover.unlink()
                files = sorted(path.name for path in partial.iterdir() if path.name not in ("log", "scratch"))
                write_json(partial / RECORD, msgspec.structs.replace(record, files=files))
            shutil.rmtree(workspace.scratch, ignore_errors=True)
            self._retire(out, out)
            partial.rename(out)

    def _record(self, out: Path, partial: Path) -> Record:
        """Fingerprint the step, making sure on the way that replacing OUT would destroy no input."""
        settings = encode(self.settings)
        digest = hashlib.sha256(encode([FORMAT_VERSION, self.name]) + settings)
        folders: dict[Path, Path] = {}
        for path in self.inputs:
            folders[path.parent] = path
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        for path in self.media:
            folders[path.parent] = path
            with suppress(FileNotFoundError):  # the step's body reports it, with the rest
                stat = path.stat()
                digest.update(encode([path, stat.st_size, stat.st_mtime_ns]))
        for folder, path in folders.items():
            if any(map(folder.resolve().is_relative_to, (out, partial))):
                raise InputError(f"the output {self.out} holds the input {path}; choose another output folder")
        inputs = [str(path.resolve()) for path in self.inputs[:100]]
        return Record(FORMAT_VERSION, self.name, msgspec.json.decode(settings), inputs, digest.hexdigest())

    def _check_replaceable(self, folder: Path, options: RunOptions) -> None:
        if folder.is_file():
            raise InputError(f"{folder} is a file; give a folder as the output")
        if Path.cwd().is_relative_to(folder):
            raise InputError(f"the output {folder} holds the current folder; choose another")
        if options.overwrite or _is_empty(folder):
            return
        record = read_record(folder)
        if record is None or record.step != self.name:
            origin = f"holds the output of {record.step}" if record else f"is not empty and {self.name} did not make it"
            raise InputError(f"{folder} {origin}; choose another folder, or pass --overwrite to replace it")

    def _retire(self, folder: Path, out: Path) -> None:
        if not folder.exists():
            return
        is_ours = (record := read_record(folder)) and record.step == self.name
        if not _is_empty(folder) and (self.precious or not is_ours or _has_additions(folder)):
            names = (out.with_name(f"{out.name}.old-{number}") for number in itertools.count(1))
            old = next(name for name in names if not name.exists())
            folder.rename(old)
            log.info("moved the earlier %s to %s", folder.name, old)
        else:
            trash = out.with_name(f".{out.name}.trash")  # a half-deleted output must not keep its name
            shutil.rmtree(trash, ignore_errors=True)
            shutil.rmtree(folder.rename(trash))


def _is_empty(folder: Path) -> bool:
    """A step killed while writing its first record leaves only that record's scratch file."""
    return all(path.match(f".*.{RECORD}") for path in folder.glob("*"))


def _has_additions(folder: Path) -> bool:
    """Whether a finished output has since been given anything but what a step derived from it, such as scores."""
    record = read_record(folder)
    if record is None or not record.files:
        return False
    added = [path for path in folder.glob("[!.]*") if path.name not in (*record.files, "log", "scratch")]
    return not all(
        (inner := read_record(path))
        and any(Path(name).parent == folder for name in inner.inputs)
        and not _has_additions(path)
        for path in added
    )


def _is_current(folder: Path, record: Record) -> bool:
    found = read_record(folder)
    if found is None or found.fingerprint != record.fingerprint:
        return False
    return all((folder / name).exists() for name in found.files)


@contextmanager
def _locked(out: Path) -> Iterator[None]:
    out.parent.mkdir(parents=True, exist_ok=True)
    with out.with_name(f".{out.name}.lock").open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            log.info("waiting for another run that is writing %s", out)
            fcntl.flock(file, fcntl.LOCK_EX)
        yield


@contextmanager
def _logging_to(path: Path) -> Iterator[None]:
    path.parent.mkdir(exist_ok=True)
    handler = logging.FileHandler(path, encoding="utf-8")
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    thread = threading.get_ident()  # steps may run side by side
    handler.addFilter(lambda record: record.thread == thread)
    logger = logging.getLogger("cabintalk")
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        handler.close()
