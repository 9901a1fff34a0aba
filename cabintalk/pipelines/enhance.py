"""The enhancement step: sessions in, one mono recording a turn out."""

import logging
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace

from cabintalk.data.audio import RATE, AudioInfo, write_audio
from cabintalk.data.directory import DataDir, Session, write_data_dir
from cabintalk.data.manifests import Recording, Supervision, as_file_name, describe
from cabintalk.errors import Faults, InputError
from cabintalk.frontend.blocks import Group, Turn, plan_groups
from cabintalk.frontend.gss import separate_group
from cabintalk.frontend.settings import EnhanceSettings
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.step import Step, Workspace
from cabintalk.seeding import seed_for

QUIETEST_PEAK = 0.01  # a quieter turn is raised to this, or 16 bits would not hold it
MAX_TALKERS_IN_BLOCK = 32

log = logging.getLogger(__name__)


class _Job(msgspec.Struct):
    settings: EnhanceSettings
    folder: Path


class _Work(msgspec.Struct):
    recording: Recording
    turns: list[Supervision]
    group: Group


def enhance(source: Path, out: Path, settings: EnhanceSettings, options: RunOptions) -> None:
    data = DataDir(source)

    def body(workspace: Workspace) -> None:
        faults, items = Faults(), []
        for session in data.sessions(faults):
            with faults.catch():
                items += _plan(session, settings)
        faults.raise_any(source)
        seconds = [item.group.samples / RATE for item in items]
        workspace.map(enhance_turns, _Job(settings, workspace.dir), items, seconds)
        turns = (_cut_out(turn, item.recording, workspace.out) for item in items for turn in item.turns)
        log.info("%s: %s", out, write_data_dir(workspace.dir, turns))

    read = settings if settings.method == "gss" else {"method": settings.method}
    Step("enhance", out, read, data.manifests, data.audio_files()).run(body, options)


def _plan(session: Session, settings: EnhanceSettings) -> list[_Work]:
    recording = session.recording
    turns = [Turn(turn.talker, *turn.span(recording)) for turn in session.turns]
    groups = plan_groups(turns, recording.length, settings.gss.block, settings.gss.context)
    if settings.method == "seat-mic":
        for turn in session.turns:
            _seat_channel(turn, recording)
    elif any(len({t.speaker for t in block.guide}) > MAX_TALKERS_IN_BLOCK for g in groups for block in g.blocks):
        raise InputError(
            f"{recording.id} has more than {MAX_TALKERS_IN_BLOCK} speakers within one block of "
            f"{settings.gss.block:.0f} s; give each talker's turns one speaker label"
        )
    return [_Work(recording, [session.turns[index] for index in group.turns], group) for group in groups]


def _seat_channel(turn: Supervision, recording: Recording) -> int:
    """The turn's own channel if it has just one, or else the one at its seat."""
    if len(turn.channels) == 1:
        return turn.channels[0]
    seat = turn.custom.get("seat", 0)
    if seat not in range(1, len(recording.channels) + 1):
        raise InputError(f"turn {turn.id} names no seat of {recording.id} in `custom.seat`; use --method gss")
    return recording.channels[int(seat) - 1]


def enhance_turns(job: _Job, work: _Work) -> None:
    recording = work.recording
    if job.settings.method == "gss":
        outputs = separate_group(recording.load, work.group, job.settings.gss)
    else:
        outputs = [recording.load_turn(turn, _seat_channel(turn, recording)) for turn in work.turns]
    for turn, samples in zip(work.turns, outputs, strict=True):
        peak = float(np.abs(samples).max())
        write_audio(
            job.folder / _audio_path(turn),
            samples * (QUIETEST_PEAK / peak if 0 < peak < QUIETEST_PEAK else 1),
        )


def _audio_path(turn: Supervision) -> Path:
    """The hash keeps apart ids that differ only in case or in a long tail, on any file system."""
    name = f"{as_file_name(turn.id)[:60]}.{seed_for(turn.id) % 16**8:08x}.wav"
    return Path("audio", as_file_name(turn.session)[:60], name)


def _cut_out(turn: Supervision, recording: Recording, out: Path) -> Session:
    start, end = turn.span(recording)
    mono = describe(turn.id, [(out / _audio_path(turn), AudioInfo(RATE, end - start, 1))])
    custom = turn.custom | {"session": turn.session, "session_start": turn.session_start}
    own = replace(turn, recording_id=mono.id, start=0.0, duration=mono.duration, channel=0, custom=custom)
    return Session(mono, [own])
