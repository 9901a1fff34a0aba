"""A folder of sessions as a user has it: which audio and which annotations belong to which session."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from msgspec.structs import replace

from cabintalk.data.audio import audio_files_under
from cabintalk.data.manifests import Supervision, as_field
from cabintalk.data.seglst import read_seglst
from cabintalk.data.text import composed
from cabintalk.data.textgrid import Interval, Tier, read_textgrid
from cabintalk.data.transcripts import read_rttm, read_stm, read_uem
from cabintalk.errors import Faults, InputError
from cabintalk.files import read_json

ORIGIN = "session.json"  # in the output of `cabintalk transcribe`
TURN_GAP = 0.5  # seconds between aligned words that end a turn
_ALIGNED_TIER = re.compile(r"(?:(?P<speaker>.+) - )?(?:(?P<words>words?)|phone(?:me)?s?)", re.IGNORECASE)
_CHANNEL = re.compile(
    r"(?:^|[._-])(?:(?:ch|channel|mic|microphone)[_-]?\d+|(?P<ref>ref|reference)[_-]?\d*)$", re.IGNORECASE
)


class Origin(msgspec.Struct):
    """What a transcript was made from, and how its files were when written."""

    session: str
    audio: list[str]
    references: list[str]
    language: str | None
    digests: dict[str, str]


@dataclass
class Found:
    audio: list[Path] = field(default_factory=list)
    references: list[Path] = field(default_factory=list)
    transcribed: list[Supervision] = field(default_factory=list)  # from STM, TextGrid or SegLST
    spoken: list[Supervision] = field(default_factory=list)  # from RTTM
    annotated: list[tuple[float, float]] | None = None  # from UEM
    language: str | None = None
    is_complete: bool = False  # no speech lies outside its turns


def digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def find_sessions(source: Path, faults: Faults) -> tuple[dict[str, Found], list[Path]]:
    """By name, and the annotation files that were read. Outputs of `transcribe` may lie anywhere in the folder."""
    if not source.is_dir():
        raise InputError(f"{source}: no such folder; give the folder that holds the audio and its annotations")
    sessions: defaultdict[str, Found] = defaultdict(Found)
    outputs, read = [file.parent for file in sorted(source.rglob(ORIGIN))], []
    for folder in outputs:
        with faults.catch():
            read += _add_transcript(folder, sessions)
    taken = {file.resolve() for own in sessions.values() for file in (*own.audio, *own.references)}
    files = [file for file in sorted(source.rglob("[!.]*")) if not any(map(file.is_relative_to, outputs))]
    for file in (file for file in files if file.suffix.lower() in (".rttm", ".stm", ".textgrid", ".uem")):
        with faults.catch():
            _add_annotations(file, sessions)
            read.append(file)
    annotated = set(sessions)
    for file in sorted(set(files) & set(audio_files_under(source)), key=_natural):
        if file.resolve() not in taken:
            own, channel = sessions[_session_of(file, annotated)], _CHANNEL.search(file.stem)
            (own.references if channel and channel["ref"] else own.audio).append(file)
    for name, own in sessions.items():
        if len({file.parent for file in own.audio}) > 1 and len({file.stem for file in own.audio}) < len(own.audio):
            faults.add(f"{name}: several folders have audio of this name, such as {own.audio[0]}; rename them")
    return dict(sessions), read


def _add_transcript(folder: Path, sessions: defaultdict[str, Found]) -> list[Path]:
    """Corrections are taken from whichever of the JSON and the STM file has them."""
    origin = read_json(folder / ORIGIN, Origin)
    changed = [
        name for name, own in origin.digests.items() if (folder / name).exists() and digest(folder / name) != own
    ]
    if len(changed) > 1 or changed == ["transcript.srt"]:
        raise InputError(
            f"{folder}: {' and '.join(changed)} changed; keep corrections in one of the .stm and .json files"
        )
    if origin.session in sessions:
        raise InputError(
            f"{folder}: another transcript is also of a session called {origin.session}; import them apart"
        )
    file = folder / (changed[0] if changed else "transcript.stm")
    turns = read_seglst(file) if file.suffix == ".json" else read_stm(file)
    audio, references = ([Path(name) for name in own] for own in (origin.audio, origin.references))
    sessions[origin.session] = Found(audio, references, turns, language=origin.language)
    return [folder / ORIGIN, file]


def _add_annotations(file: Path, sessions: defaultdict[str, Found]) -> None:
    suffix = file.suffix.lower()
    if suffix == ".uem":
        for name, spans in read_uem(file).items():
            sessions[name].annotated = spans
    elif suffix == ".rttm":
        for turn in read_rttm(file):
            sessions[turn.recording_id].spoken.append(turn)
            sessions[turn.recording_id].is_complete = True
    elif suffix == ".stm":
        for turn in (turn for turn in read_stm(file) if turn.talker.lower() != "inter_segment_gap"):
            is_ignored = (turn.text or "").lower() == "ignore_time_segment_in_scoring"
            sessions[turn.recording_id].transcribed.append(replace(turn, text=None) if is_ignored else turn)
    else:
        name = as_field(file.stem)
        sessions[name].transcribed += [
            Supervision(f"{name}-{own.line}", name, own.start, own.end - own.start, text=own.text, speaker=speaker)
            for speaker, intervals in _speakers(read_textgrid(file), name)
            for own in intervals
        ]


def _speakers(tiers: list[Tier], session: str) -> Iterator[tuple[str, list[Interval]]]:
    """A tier is a speaker's turns, unless an aligner made it: then words join into turns, and phones are left."""
    for name, intervals in tiers:
        if not (aligned := _ALIGNED_TIER.fullmatch(name)):
            yield as_field(composed(name)), intervals
        elif aligned["words"]:
            turns = intervals[:1]
            for word in intervals[1:]:
                if word.start - turns[-1].end < TURN_GAP:
                    turns[-1] = turns[-1]._replace(end=word.end, text=f"{turns[-1].text} {word.text}")
                else:
                    turns.append(word)
            yield as_field(composed(aligned["speaker"] or session)), turns


def _session_of(file: Path, annotated: set[str]) -> str:
    """An annotated session that its name starts with, or that its folder is named after; or else its name."""
    stem, folder = as_field(file.stem), as_field(file.resolve().parent.name)
    starts = [stem, *(stem[: mark.start()] for mark in reversed(list(re.finditer(r"[._-]", stem))))]
    return next((name for name in (*starts, folder) if name in annotated), _CHANNEL.sub("", stem) or folder)


def _natural(file: Path) -> list[str]:
    """So that mic10 follows mic9."""
    return [part.zfill(9) if part.isdecimal() else part for part in re.split(r"(\d+)", str(file).lower())]
