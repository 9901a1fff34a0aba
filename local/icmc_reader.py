"""Reads ICMC-ASR or AISHELL-5 sessions: all four far microphones with every talker's turns."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import icmc_layout as layout
from msgspec.structs import replace

from cabintalk.data.directory import Session
from cabintalk.data.manifests import MAX_LENGTH_GAP, Recording, Supervision, as_field, fit_turn, probe_recording
from cabintalk.data.text import has_han, normalise
from cabintalk.data.textgrid import Interval, read_textgrid
from cabintalk.errors import Faults, InputError

SHORTEST_TURN = 0.03  # seconds, as in the challenge baseline
_SESSION_FILE = re.compile(r"(noise_)?(da0[1-4]|dx0[1-6]c01)\.(wav|textgrid)")


@dataclass(frozen=True)
class SessionFolder:
    split: str
    path: Path
    files: dict[str, Path]  # by lower-case name, without `noise_`

    @property
    def id(self) -> str:
        return as_field(f"{self.split}_{self.path.name}")

    def find(self, stem: str, suffix: str) -> Path | None:
        return self.files.get(f"{stem}.{suffix}".lower())


@dataclass
class Split:
    far: list[Session] = field(default_factory=list)
    near: list[Session] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)  # each cost a session
    skipped: list[str] = field(default_factory=list)  # each cost a turn


@dataclass(frozen=True)
class Label:
    file: Path
    speaker: str
    seat: int | None
    interval: Interval


def find_sessions(corpus: Path) -> dict[str, list[SessionFolder]]:
    """The session folders of every split that is present."""
    if not corpus.is_dir():
        raise InputError(f"{corpus}: no such folder; give the one that holds train, dev or Dev")
    aliases = {**layout.SPLITS, layout.NOISE: (layout.NOISE,), layout.UNLABELLED: (layout.UNLABELLED,)}
    splits = {}
    for split, names in aliases.items():
        roots = {path.resolve() for path in corpus.iterdir() if path.name.lower() in names and path.is_dir()}
        if len(roots) > 1:
            raise InputError(f"{' and '.join(sorted(map(str, roots)))} would both be {split}; move one away")
        for root in roots:
            folders = [path for path in sorted(root.iterdir()) if path.is_dir() and not path.name.startswith(".")]
            if not folders:
                raise InputError(f"{root} has no session folders such as 001; unpack it again, or remove it")
            splits[split] = [SessionFolder(split, folder, _session_files(folder)) for folder in folders]
    if not splits:
        expected = "train, dev, eval_track1, eval_track2, Dev, Eval1 or Eval2"
        raise InputError(f"{corpus} has no folder named {expected}; give the folder that holds them")
    return splits


def _session_files(folder: Path) -> dict[str, Path]:
    names = {path.name.lower(): path for path in sorted(folder.iterdir())}
    return {name.removeprefix("noise_"): path for name, path in names.items() if _SESSION_FILE.fullmatch(name)}


def read_split(folders: list[SessionFolder], language: str | None) -> Split:
    """Read every session. Without a `language`, the script of the transcripts tells Mandarin from English."""
    split, sessions = Split(), []
    for folder in folders:
        faults = Faults()
        far = _recording(folder, layout.FAR, faults)
        references = _recording(folder, [name for name in layout.REFERENCES if folder.find(name, "wav")], faults)
        seats = [seat for seat in layout.SEATS if folder.find(layout.headset(seat), "wav")]
        near = _recording(folder, [layout.headset(seat) for seat in seats], faults)
        labels = _labels(folder, seats, faults)
        split.faults += faults.messages
        if far and not faults.messages:
            sessions.append((folder, far, references, near, seats, labels))
    texts = [label.interval.text for *_, labels in sessions for label in labels]
    withheld = folders[0].split == "eval_track1" and _are_placeholders(texts)
    language = language or ("zh" if withheld or any(map(has_han, texts)) else "en")
    for folder, far, references, near, seats, labels in sessions:
        turns = _turns(folder, far, labels, language, withheld, split.skipped)
        if references and abs(references.duration - far.duration) > MAX_LENGTH_GAP:
            split.skipped.append(
                f"{references.files[0]}: lasts {references.duration:.2f} s, and the microphones {far.duration:.2f} s; "
                "echo is cancelled only where both exist"
            )
        split.far.append(Session(far, turns, references))
        if near:
            split.near.append(Session(near, _headset_turns(turns, near, seats, split.skipped)))
    return split


def _recording(folder: SessionFolder, stems: tuple[str, ...] | list[str], faults: Faults) -> Recording | None:
    paths = [folder.find(stem, "wav") or folder.path / f"{stem}.wav" for stem in stems]
    with faults.catch():
        recording = probe_recording(folder.id, paths) if paths else None
        for source in recording.sources if recording else []:
            if len(source.channels) > 1:
                raise InputError(f"{source.source}: has {len(source.channels)} channels; give one file a microphone")
        return recording
    return None


def _labels(folder: SessionFolder, seats: list[int], faults: Faults) -> list[Label]:
    """From the seats' TextGrids. AISHELL-5 repeats them beside each far microphone; that copy is a last resort."""
    grids: dict[int | None, Path] = {
        seat: path for seat in layout.SEATS if (path := folder.find(layout.headset(seat), "TextGrid"))
    }
    copies = [path for name in layout.FAR if (path := folder.find(name, "TextGrid"))]
    if copies and not grids:
        grids = {None: copies[0]}
    elif grids or folder.split in ("train", "dev", "eval_track1"):
        for seat in [seat for seat in seats if seat not in grids]:
            faults.add(
                f"{folder.path / layout.headset(seat)}.TextGrid: missing, though its headset is there; restore it"
            )
        if not grids and not seats:
            faults.add(f"{folder.path}: no TextGrid gives its turns; restore them")
    labels = []
    for place, path in grids.items():
        with faults.catch():
            for tier in read_textgrid(path):
                speaker = as_field(tier.name) or f"{folder.id}_{path.stem}"
                labels += [Label(path, speaker, place, interval) for interval in tier.intervals]
    return labels


def _are_placeholders(texts: list[str]) -> bool:
    """The challenge's eval_track1 marks speech with a label that is no transcript."""
    return len(texts) > 1 == len(set(texts)) or not any(character.isalpha() for text in texts for character in text)


def _turns(
    folder: SessionFolder,
    far: Recording,
    labels: list[Label],
    language: str,
    withheld: bool,
    skipped: list[str],
) -> list[Supervision]:
    turns: dict[str, Supervision] = {}
    for label in labels:
        start, end, raw, line = label.interval
        # The challenge's own id, whose milliseconds are truncated in floating point.
        name = f"{label.speaker}_{as_field(folder.path.name)}_{int(start * 1000):06d}-{int(end * 1000):06d}"
        turn = Supervision(
            f"{folder.split}-{name}",
            far.id,
            start,
            round(end - start, 8),
            far.channels,
            text=None if withheld else normalise(raw, language),
            language=language,
            speaker=label.speaker,
            custom={"seat": label.seat} if label.seat else {},
        )
        try:
            if turn.text == "":
                raise InputError(f"{raw!r} has no words")
            if turn.duration < SHORTEST_TURN:
                raise InputError(f"turn {turn.id} is shorter than {SHORTEST_TURN} s")
            if turn.id in turns:
                raise InputError(f"turn {turn.id} is given twice")
            turns[turn.id] = fit_turn(turn, far)
        except InputError as error:
            skipped.append(f"{label.file}:{line}: {error}")
    return list(turns.values())


def _headset_turns(
    turns: list[Supervision], near: Recording, seats: list[int], skipped: list[str]
) -> list[Supervision]:
    """The same turns, each on its talker's own headset."""
    found = []
    for turn in turns:
        try:
            if turn.custom.get("seat") not in seats:
                raise InputError(f"turn {turn.id} has no headset of its own")
            found.append(fit_turn(replace(turn, channel=seats.index(turn.custom["seat"])), near))
        except InputError as error:
            skipped.append(f"{near.files[0].parent}, headsets only: {error}")
    return found
