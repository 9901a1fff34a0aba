"""The enhancement step: sessions in, one mono recording a turn out."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import get_args

import msgspec
import numpy as np
from msgspec.structs import asdict, replace

from cabintalk.asr.transcript import NBEST, read_decode_dir
from cabintalk.data.audio import RATE, AudioInfo, to_samples, write_audio
from cabintalk.data.directory import DataDir, Session, write_data_dir
from cabintalk.data.manifests import Recording, Supervision, audio_path, describe
from cabintalk.data.transcripts import TimedWord
from cabintalk.errors import Faults, InputError, counted
from cabintalk.frontend.blocks import Group, Turn, plan_groups
from cabintalk.frontend.separate import separate_group
from cabintalk.frontend.settings import EnhanceSettings, OneTalkerMethod
from cabintalk.frontend.train_mask import mask_files
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.shards import Resources
from cabintalk.jobs.step import Step, Workspace

QUIETEST_PEAK = 0.01  # a quieter turn is raised to this, or 16 bits would not hold it
MAX_TALKERS_IN_BLOCK = 32

log = logging.getLogger(__name__)


class _Job(msgspec.Struct):
    settings: EnhanceSettings
    folder: Path


class _Work(msgspec.Struct):
    session: Session  # with only the group's turns
    group: Group


def enhance(source: Path, out: Path, settings: EnhanceSettings, options: RunOptions, vad: Path | None = None) -> None:
    """`vad` is a decode directory of the same turns. Where it has no word, CGMM's masks have no speech."""
    data, irm = DataDir(source), settings.cgmm.irm
    if (vad or irm) and not settings.is_for_one_talker:
        raise InputError(
            f"--vad and --irm refine the masks of {', '.join(get_args(OneTalkerMethod))}; choose one of them"
        )
    given = [*(mask_files(Path(irm)) if irm else []), *([vad / NBEST] if vad else [])]
    located = replace(settings, cgmm=replace(settings.cgmm, irm=irm and str(Path(irm).resolve())))

    def body(workspace: Workspace) -> None:
        faults, items = Faults(), []
        words = (
            {turn.id: [w for own in pieces for w in own.words] for turn, pieces in read_decode_dir(vad)} if vad else {}
        )
        for session in data.sessions(faults):
            with faults.catch():
                if vad and (lost := [turn.id for turn in session.turns if turn.id not in words]):
                    raise InputError(f"{vad} lacks the turn {lost[0]}; decode this data's first enhancement")
                items += _plan(session, settings, words)
        faults.raise_any(source)
        seconds = [item.group.samples / RATE for item in items]
        resources = Resources.on(settings.device)
        workspace.map(enhance_turns, _Job(located, workspace.dir), items, seconds, resources)
        if settings.method != "seat-mic" and settings.aec.enabled:
            has_echo = {item.session.recording.id: item.session.references is not None for item in items}
            log.info("cancelled echo in %d of %s", sum(has_echo.values()), counted(len(has_echo), "session"))
        turns = (_cut_out(turn, item.session.recording, workspace.out) for item in items for turn in item.session.turns)
        log.info("%s: %s", out, write_data_dir(workspace.dir, turns))

    Step("enhance", out, _settings_read(settings), [*data.manifests, *given], data.audio_files()).run(body, options)


def _settings_read(settings: EnhanceSettings) -> dict[str, object]:
    if settings.method == "seat-mic":
        return {"method": settings.method}
    unread = {"gss", "iva", "cgmm"} - {
        "cgmm" if settings.is_for_one_talker else "iva" if settings.method == "iva" else "gss"
    }
    return {name: value for name, value in asdict(settings).items() if name not in unread and value is not None}


def _plan(session: Session, settings: EnhanceSettings, words: Mapping[str, list[TimedWord]]) -> list[_Work]:
    recording = session.recording
    turns = [
        Turn(turn.talker, *turn.span(recording), _seat(turn, recording), _spans(turn, words.get(turn.id, [])))
        for turn in session.turns
    ]
    if settings.method == "seat-mic" and (
        lost := [own.id for own, turn in zip(session.turns, turns, strict=True) if turn.seat is None]
    ):
        raise InputError(f"{recording.id}: no seat in `custom.seat` of {', '.join(lost)}; use --method select")
    groups = plan_groups(turns, recording.length, settings.block, settings.context)
    for block in (block for group in groups for block in group.blocks):
        if len({turn.speaker for turn in block.guide}) > MAX_TALKERS_IN_BLOCK:
            raise InputError(
                f"{recording.id} has more than {MAX_TALKERS_IN_BLOCK} speakers between {block.start / RATE:.0f} and "
                f"{block.end / RATE:.0f} s; give each talker's turns one speaker label"
            )
    return [_Work(replace(session, turns=[session.turns[index] for index in group.turns]), group) for group in groups]


def _spans(turn: Supervision, words: list[TimedWord]) -> tuple[tuple[int, int], ...]:
    return tuple((to_samples(turn.start + word.start), to_samples(turn.start + word.end)) for word in words)


def _seat(turn: Supervision, recording: Recording) -> int | None:
    """The row of the loaded audio that is the talker's own: the turn's only channel, or the one at its seat."""
    if len(turn.channels) == 1:
        return recording.channels.index(turn.channels[0])
    seat = turn.custom.get("seat", 0)
    return int(seat) - 1 if seat in range(1, len(recording.channels) + 1) else None


def enhance_turns(job: _Job, work: _Work) -> None:
    recording, references = work.session.recording, work.session.references
    outputs = separate_group(
        recording.load, references.load_available if references else None, work.group, job.settings
    )
    for turn, samples in zip(work.session.turns, outputs, strict=True):
        peak = float(np.abs(samples).max())
        gain = QUIETEST_PEAK / peak if 0 < peak < QUIETEST_PEAK else 1
        write_audio(job.folder / audio_path(turn.session, turn.id), samples * gain)


def _cut_out(turn: Supervision, recording: Recording, out: Path) -> Session:
    start, end = turn.span(recording)
    mono = describe(turn.id, [(out / audio_path(turn.session, turn.id), AudioInfo(RATE, end - start, 1))])
    custom = turn.custom | {"session": turn.session, "session_start": turn.session_start}
    own = replace(turn, recording_id=mono.id, start=0.0, duration=mono.duration, channel=0, custom=custom)
    return Session(mono, [own])
