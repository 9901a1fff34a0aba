"""Data directories: lhotse manifests sorted by recording, read one recording at a time."""

import itertools
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

import msgspec
import numpy as np

from cabintalk.data.manifests import MAX_CHANNELS, Recording, Supervision, as_field, fit_turn, probe_recording
from cabintalk.errors import Faults, InputError, counted
from cabintalk.files import jsonl_writer, read_jsonl, write_jsonl
from cabintalk.jobs.step import read_record

RECORDINGS = "recordings.jsonl.gz"
SUPERVISIONS = "supervisions.jsonl.gz"
REFERENCES = "references.jsonl.gz"

Entry = TypeVar("Entry", Recording, Supervision)


class Session(msgspec.Struct, frozen=True):
    """A recording with its turns, and its loudspeaker references if it has any."""

    recording: Recording
    turns: list[Supervision]
    references: Recording | None = None


@dataclass(frozen=True)
class DataDir:
    path: Path

    def __post_init__(self) -> None:
        for name in (RECORDINGS, SUPERVISIONS):
            if not (self.path / name).is_file():
                raise InputError(
                    f"{self.path} is not a data directory: it has no {name}; utils/import_data.py makes one"
                )
        read_record(self.path)

    @property
    def manifests(self) -> list[Path]:
        return [path for name in (RECORDINGS, SUPERVISIONS, REFERENCES) if (path := self.path / name).exists()]

    def audio_files(self) -> Iterator[Path]:
        for recording in itertools.chain(self.recordings(), self.references()):
            yield from recording.files

    def recordings(self) -> Iterator[Recording]:
        return read_jsonl(self.path / RECORDINGS, Recording)

    def references(self) -> Iterator[Recording]:
        path = self.path / REFERENCES
        return read_jsonl(path, Recording) if path.exists() else iter(())

    def turns(self) -> Iterator[Supervision]:
        return read_jsonl(self.path / SUPERVISIONS, Supervision)

    def recorded_turns(self) -> Iterator[tuple[Recording, Supervision]]:
        """Every sound turn, one at a time. Faults are raised together at the end."""
        faults = Faults()
        for recording, turns in self._checked(faults):
            yield from ((recording, turn) for turn in turns)
        faults.raise_any(self.path)

    def sessions(self, faults: Faults | None = None) -> Iterator[Session]:
        """Every recording with its sound turns. Faults go to `faults`, or are raised together at the end."""
        found = Faults() if faults is None else faults
        references = {recording.id: recording for recording in self.references()}
        for recording, turns in self._checked(found):
            yield Session(recording, list(turns), references.get(recording.id))
        if faults is None:
            found.raise_any(self.path)

    def _checked(self, faults: Faults) -> Iterator[tuple[Recording, Iterator[Supervision]]]:
        recordings = _Survey(self.recordings, lambda recording: recording.id)
        turns = _Survey(self.turns, lambda turn: turn.recording_id)
        for name, survey in (RECORDINGS, recordings), (SUPERVISIONS, turns):
            faults.messages += [f"{self.path / name}: the id {key} is used twice; rename one" for key in survey.repeats]
        for recording, own in _grouped(recordings.in_order(), turns.in_order(), faults):
            if 0 < len(recording.channels) <= MAX_CHANNELS and recording.sampling_rate > 0:
                yield recording, _sound_turns(recording, own, faults)
            else:
                faults.add(f"recording {recording.id} needs a rate, and 1 to {MAX_CHANNELS} channels")


class _Survey(Generic[Entry]):
    """A first pass over a manifest, which keeps eight bytes an entry."""

    def __init__(self, read: Callable[[], Iterator[Entry]], key: Callable[[Entry], str]) -> None:
        self.read: Callable[[], Iterator[Entry]] = read
        self.key: Callable[[Entry], str] = key
        self.is_sorted = True
        hashes, last = array("q"), ""
        for entry in read():
            hashes.append(hash(as_field(entry.id)))  # ids that differ only in white space are one in a `text` file
            self.is_sorted, last = self.is_sorted and last <= key(entry), key(entry)
        ordered = np.sort(hashes)
        suspects = set(ordered[1:][ordered[1:] == ordered[:-1]].tolist())
        names = (as_field(entry.id) for entry in (read() if suspects else ()))
        self.repeats = [name for name, count in Counter(n for n in names if hash(n) in suspects).items() if count > 1]

    def in_order(self) -> Iterable[Entry]:
        """Streamed if we wrote it, and sorted in memory if another tool did."""
        return self.read() if self.is_sorted else sorted(self.read(), key=self.key)


def _grouped(
    recordings: Iterable[Recording], turns: Iterable[Supervision], faults: Faults
) -> Iterator[tuple[Recording, Iterable[Supervision]]]:
    groups = itertools.groupby(turns, key=lambda turn: turn.recording_id)
    group = next(groups, None)
    for recording in itertools.chain(recordings, [None]):
        while group and (recording is None or group[0] < recording.id):
            for turn in group[1]:
                faults.add(f"turn {turn.id} names the recording {group[0]}, which is missing; add it")
            group = next(groups, None)
        if recording and group and group[0] == recording.id:
            yield recording, group[1]
            group = next(groups, None)
        elif recording:
            yield recording, ()


def _sound_turns(recording: Recording, turns: Iterable[Supervision], faults: Faults) -> Iterator[Supervision]:
    channels = set(recording.channels)
    for turn in turns:
        try:
            if not turn.channels or not channels.issuperset(turn.channels):
                raise InputError(f"turn {turn.id} is on a channel that {recording.id} lacks; correct it")
            yield fit_turn(turn, recording)
        except InputError as error:
            faults.add(str(error))


@contextmanager
def turn_writer(folder: Path) -> Iterator[Callable[[Recording, Supervision], None]]:
    """Writes a data directory from turns that come in the order of their recordings' ids, and holds none of them."""
    with jsonl_writer(folder / RECORDINGS) as write_recording, jsonl_writer(folder / SUPERVISIONS) as write_turn:
        last = None

        def write(recording: Recording, turn: Supervision) -> None:
            nonlocal last
            if recording.id != last:
                write_recording(recording)
                last = recording.id
            write_turn(turn)

        yield write


def write_data_dir(folder: Path, sessions: Iterable[Session]) -> str:
    """Write the manifests, and return a line that says what they hold."""
    ordered = sorted(sessions, key=lambda session: session.recording.id)
    turns = [turn for session in ordered for turn in sorted(session.turns, key=lambda t: (t.start, t.id))]
    write_jsonl(folder / RECORDINGS, (session.recording for session in ordered))
    write_jsonl(folder / SUPERVISIONS, turns)
    if references := [session.references for session in ordered if session.references]:
        write_jsonl(folder / REFERENCES, references)
    return summarise(ordered)


def summarise(sessions: Iterable[Session]) -> str:
    recordings, turns, seconds, speakers = 0, 0, 0.0, set()
    for session in sessions:
        recordings += 1
        turns += len(session.turns)
        seconds += sum(turn.duration for turn in session.turns)
        speakers |= {turn.talker for turn in session.turns}
    counts = counted(recordings, "recording"), counted(turns, "turn"), counted(len(speakers), "speaker")
    return f"{', '.join(counts)}, {seconds / 3600:.2f} h of speech"


def validate(folder: Path) -> str:
    """Check the manifests and the audio behind them; raise with every fault, or return a summary."""
    faults = Faults()

    def checked(session: Session) -> Session:
        for recording in filter(None, (session.recording, session.references)):
            with faults.catch():
                _check_audio(recording)
        return session

    summary = summarise(map(checked, DataDir(folder).sessions(faults)))
    faults.raise_any(folder)
    return summary


def _check_audio(recording: Recording) -> None:
    if not recording.is_plain:
        return
    found = probe_recording(recording.id, recording.files)
    same_form = (found.sampling_rate, len(found.channels)) == (
        recording.sampling_rate,
        len(recording.channels),
    )
    if not same_form or found.num_samples < recording.num_samples:
        raise InputError(
            f"{recording.files[0]}: the audio is {_form(found)}, but the manifest says {_form(recording)}; "
            "import the data again"
        )


def _form(recording: Recording) -> str:
    return (
        f"{counted(len(recording.channels), 'channel')} of {recording.duration:.3f} s at {recording.sampling_rate} Hz"
    )
