"""Corpora through lhotse's own readers."""

import io
import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from typing import Any

import msgspec

from cabintalk.data.audio import audio_files_under, probe
from cabintalk.data.directory import Session
from cabintalk.data.manifests import Recording, Supervision
from cabintalk.errors import Faults, InputError


@contextmanager
def reading(corpus: Path, name: str) -> Iterator[list[str]]:
    """Around a call of one of lhotse's readers, and gives its warnings. They fail by assertions and raw errors."""
    warnings, handler = list[str](), logging.Handler(logging.WARNING)
    handler.emit = lambda record: warnings.append(f"{corpus}: {record.getMessage()}")  # type: ignore[method-assign]
    logging.root.addHandler(handler)
    try:
        with redirect_stderr(io.StringIO()):  # a progress bar for each part
            yield warnings
    except Exception as error:
        faults = Faults()
        for file in audio_files_under(corpus):
            with faults.catch():
                probe(file)
        faults.raise_any(corpus, "Mend or remove them.")
        reason = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"
        raise InputError(f"{corpus} is not laid out as {name} ({reason}); give the folder as it was unpacked") from None
    finally:
        logging.root.removeHandler(handler)


def as_sessions(parts: Iterable[Mapping[str, Any]]) -> Iterator[Session]:
    """From parts as lhotse's readers return them. Recordings without a turn are left out."""
    for part in parts:
        turns: dict[str, list[Supervision]] = {}
        for segment in part["supervisions"]:
            turns.setdefault(segment.recording_id, []).append(msgspec.convert(segment.to_dict(), Supervision))
        for recording in part["recordings"]:
            if recording.id in turns:
                yield Session(msgspec.convert(recording.to_dict(), Recording), turns.pop(recording.id))
