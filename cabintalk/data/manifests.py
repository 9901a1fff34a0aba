"""Recordings and turns, field for field as lhotse's manifests store them.

Importing lhotse loads torch, which takes longer than separating a short session; these records do not.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec
import numpy as np
from msgspec.structs import replace

from cabintalk.data.audio import RATE, AudioInfo, fit_length, probe, read_audio, resample, to_samples
from cabintalk.errors import Faults, InputError
from cabintalk.seeding import seed_for

MAX_CHANNELS = 64
MAX_LENGTH_GAP = 0.5  # seconds between a session's files; lhotse's loader allows the same
MAX_OVERHANG = 1.0  # seconds by which a turn may run past its audio and be clipped


class AudioSource(msgspec.Struct, frozen=True):
    type: str
    channels: list[int]
    source: str


class Recording(msgspec.Struct, frozen=True, omit_defaults=True):
    id: str
    sources: list[AudioSource]
    sampling_rate: int
    num_samples: int
    duration: float
    channel_ids: list[int] | None = None
    transforms: list[dict[str, Any]] | None = None

    @property
    def channels(self) -> list[int]:
        return sorted(channel for source in self.sources for channel in source.channels)

    @property
    def channel(self) -> int | list[int]:
        """As a turn that is heard on all of them names them."""
        return self.channels if len(self.channels) > 1 else self.channels[0]

    @property
    def files(self) -> list[Path]:
        return [Path(source.source) for source in self.sources if source.type == "file"]

    @property
    def is_plain(self) -> bool:
        """Nothing but files, used as they are."""
        return not self.transforms and all(source.type == "file" for source in self.sources)

    @property
    def length(self) -> int:
        """In samples at RATE."""
        return to_samples(self.num_samples / self.sampling_rate)

    def moved(self, old: Path, new: Path) -> "Recording":
        """With those of its files that lie under `old` under `new`."""

        def place(source: AudioSource) -> AudioSource:
            path = Path(source.source)
            return replace(source, source=str(new / path.relative_to(old))) if path.is_relative_to(old) else source

        return replace(self, sources=list(map(place, self.sources)))

    def load(self, start: int = 0, end: int | None = None, channels: Sequence[int] | None = None) -> np.ndarray:
        """Samples `start` to `end` at RATE, shaped (channels, samples)."""
        end = self.length if end is None else end
        channels = self.channels if channels is None else channels
        if not self.is_plain:
            return self._load_with_lhotse(start, end, channels)
        rows: dict[int, np.ndarray] = {}
        for source in self.sources:
            if not set(source.channels).isdisjoint(channels):
                audio = read_audio(Path(source.source), start, end)
                if len(audio) < len(source.channels):
                    raise InputError(f"{source.source}: has fewer channels than its manifest says; import it again")
                rows.update(zip(source.channels, audio, strict=False))
        return np.stack([rows[channel] for channel in channels])

    def load_available(self, start: int, end: int) -> np.ndarray:
        """As `load`, but shorter where the recording ends first."""
        return self.load(min(start, self.length), min(end, self.length))

    def load_turn(self, turn: "Supervision") -> np.ndarray:
        """The turn's samples on its first channel."""
        return self.load(*turn.span(self), turn.channels[:1])[0]

    def _load_with_lhotse(self, start: int, end: int, channels: Sequence[int]) -> np.ndarray:
        import lhotse

        recording = lhotse.Recording.from_dict(msgspec.to_builtins(self))
        audio = recording.load_audio(list(channels), offset=start / RATE, duration=(end - start) / RATE)
        return fit_length(resample(audio, self.sampling_rate), end - start)


class Supervision(msgspec.Struct, frozen=True, omit_defaults=True):
    """One turn. Times are seconds from the start of its recording."""

    id: str
    recording_id: str
    start: float
    duration: float
    channel: int | list[int] = 0
    text: str | None = None
    language: str | None = None
    speaker: str | None = None
    gender: str | None = None
    custom: dict[str, Any] = {}

    @property
    def channels(self) -> list[int]:
        return self.channel if isinstance(self.channel, list) else [self.channel]

    @property
    def talker(self) -> str:
        """The speaker; as in Kaldi, a turn without one is its own."""
        return self.speaker or self.id

    @property
    def session(self) -> str:
        return self.custom.get("session", self.recording_id)

    @property
    def session_start(self) -> float:
        return self.custom.get("session_start", 0.0) + self.start

    def span(self, recording: Recording) -> tuple[int, int]:
        """First and past-the-last sample at RATE."""
        start = to_samples(self.start)
        return start, min(start + to_samples(self.duration), recording.length)


def as_field(name: str) -> str:
    """An id as one field of a Kaldi, STM or CTM line: white space becomes an underscore."""
    return "_".join(name.split())


def as_file_name(name: str) -> str:
    """An id as one harmless path component. Different ids give different names."""
    return re.sub(r"^\.|[^\w.+-]", lambda match: quote(match[0], safe="").replace(".", "%2E"), name)


def audio_path(group: str, name: str) -> Path:
    """Where in its output a step writes a clip. The hash keeps apart names that differ only in case or at the end."""
    return Path("audio", as_file_name(group)[:60], f"{as_file_name(name)[:60]}.{seed_for(name) % 16**8:08x}.wav")


def describe(recording_id: str, files: Sequence[tuple[Path, AudioInfo]]) -> Recording:
    """A recording whose channels are those of `files` in order, cut to the shortest."""
    sources, count = [], 0
    for path, info in files:
        sources.append(AudioSource("file", list(range(count, count + info.channels)), str(path.absolute())))
        count += info.channels
    rate, samples = files[0][1].rate, min(info.samples for _, info in files)
    return Recording(recording_id, sources, rate, samples, samples / rate, list(range(count)))


def probe_recording(recording_id: str, paths: Sequence[Path]) -> Recording:
    """Describe the files of one session, or raise with every file that is unreadable or disagrees."""
    faults, files = Faults(), []
    for path in paths:
        with faults.catch():
            files.append((path, probe(path)))
    if files:
        typical_path, typical = sorted(files, key=lambda file: file[1].seconds)[len(files) // 2]
        shortest = min(info.seconds for _, info in files)
        for path, info in files:
            too_short = typical.seconds - info.seconds > MAX_LENGTH_GAP
            too_long = info.seconds - shortest > MAX_LENGTH_GAP >= typical.seconds - shortest
            if info.rate != typical.rate or too_short or too_long:
                faults.add(
                    f"{path}: {info.seconds:.2f} s at {info.rate} Hz, but {typical_path.name} of the same session "
                    f"has {typical.seconds:.2f} s at {typical.rate} Hz; give channels one rate and lengths "
                    f"within {MAX_LENGTH_GAP} s"
                )
    if sum(info.channels for _, info in files) > MAX_CHANNELS:
        faults.add(f"{paths[0]}: the session has more than {MAX_CHANNELS} channels; keep fewer")
    if faults.messages:
        raise InputError("\n".join(faults.messages))
    return describe(recording_id, files)


def fit_turn(turn: Supervision, recording: Recording) -> Supervision:
    """The turn, clipped if it runs just past the audio; raises if it lies outside."""
    end = turn.start + turn.duration
    first, last = turn.span(recording)
    if turn.start < 0 or first >= last or end > recording.duration + MAX_OVERHANG:
        problem = "has no length" if to_samples(turn.duration) <= 0 else "lies outside the audio"
        raise InputError(
            f"turn {turn.id} ({turn.start:.3f}-{end:.3f} s) {problem}; {recording.id} lasts "
            f"{recording.duration:.3f} s. Correct its times"
        )
    if end <= recording.duration:
        return turn
    return replace(turn, duration=round(recording.duration - turn.start, 8))
