"""Data directories: lhotse manifests sorted by recording, read one recording at a time."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from cabintalk.data.manifests import MAX_CHANNELS, Recording, Supervision, as_field, fit_turn, probe_recording
from cabintalk.errors import Faults, InputError, counted
from cabintalk.files import read_jsonl, write_jsonl
from cabintalk.jobs.step import read_record

RECORDINGS = "recordings.jsonl.gz"
SUPERVISIONS = "supervisions.jsonl.gz"
REFERENCES = "references.jsonl.gz"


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
        return ((session.recording, turn) for session in self.sessions() for turn in session.turns)

    def sessions(self, faults: Faults | None = None) -> Iterator[Session]:
        """Every recording with its sound turns. Faults go to `faults`, or are raised together at the end."""
        found = Faults() if faults is None else faults
        references = {recording.id: recording for recording in self.references()}
        seen_recordings: set[str] = set()
        seen_turns: set[str] = set()
        for recording, turns in self._grouped(found):
            if _is_repeat(recording.id, seen_recordings):
                found.add(f"{self.path / RECORDINGS}: the id {recording.id} is used twice; rename one")
            if not 0 < len(recording.channels) <= MAX_CHANNELS or recording.sampling_rate <= 0:
                found.add(f"recording {recording.id} needs a rate, and 1 to {MAX_CHANNELS} channels")
                continue
            sound = []
            for turn in turns:
                with found.catch():
                    if _is_repeat(turn.id, seen_turns):
                        raise InputError(f"{self.path / SUPERVISIONS}: the id {turn.id} is used twice; rename one")
                    if not turn.channels or not set(turn.channels) <= set(recording.channels):
                        raise InputError(f"turn {turn.id} is on a channel that {recording.id} lacks; correct it")
                    sound.append(fit_turn(turn, recording))
            yield Session(recording, sound, references.get(recording.id))
        if faults is None:
            found.raise_any(self.path)

    def _grouped(self, faults: Faults) -> Iterator[tuple[Recording, list[Supervision]]]:
        """Pair recordings with turns: streamed if we wrote them, sorted in memory if another tool did."""
        recordings: Iterable[Recording] = self.recordings()
        turns: Iterable[Supervision] = self.turns()
        if not (_ascending(r.id for r in self.recordings()) and _ascending(t.recording_id for t in self.turns())):
            recordings = sorted(recordings, key=lambda recording: recording.id)
            turns = sorted(turns, key=lambda turn: turn.recording_id)
        groups = itertools.groupby(turns, key=lambda turn: turn.recording_id)
        group = next(groups, None)
        for recording in itertools.chain(recordings, [None]):
            own: list[Supervision] = []
            while group and (recording is None or group[0] <= recording.id):
                if recording and group[0] == recording.id:
                    own = list(group[1])
                else:
                    for turn in group[1]:
                        faults.add(f"turn {turn.id} names the recording {group[0]}, which is missing; add it")
                group = next(groups, None)
            if recording:
                yield recording, own


def _ascending(ids: Iterable[str]) -> bool:
    return all(first <= second for first, second in itertools.pairwise(ids))


def _is_repeat(name: str, seen: set[str]) -> bool:
    """Ids that differ only in white space would be one id in a `text` file."""
    field = as_field(name)
    repeat = field in seen
    seen.add(field)
    return repeat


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
