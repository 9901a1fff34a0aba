"""The step that imports a folder of sessions with RTTM, STM or TextGrid files, or corrected transcripts."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from cabintalk.data.channel_map import mapped_recordings
from cabintalk.data.directory import Session, write_data_dir
from cabintalk.data.manifests import Supervision, fit_turn, probe_recording
from cabintalk.data.text import guess_language, normalise
from cabintalk.diarization.diarize import find_turns
from cabintalk.diarization.settings import DiarizeSettings
from cabintalk.errors import Faults, InputError, counted
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.step import Step, Workspace
from cabintalk.pipelines.session_folder import Found, find_sessions

SHORTEST_FOUND = 1.0  # seconds of speech outside the annotations; less is the edge of a turn, or a noise
SHORTEST_LISTED = 0.5  # seconds of an RTTM turn that no transcript covers

Span = tuple[float, float]
log = logging.getLogger(__name__)


def import_sessions(
    source: Path,
    out: Path,
    roles: Sequence[str],
    language: str | None,
    complete: bool,
    skip_bad: bool,
    options: RunOptions,
) -> None:
    """Unless annotations are `complete`, speech outside them is looked for, and kept as untranscribed turns."""
    faults = Faults()
    found, annotations = find_sessions(source, faults)
    faults.raise_any(source)
    if not found:
        raise InputError(f"{source} holds no audio; give WAV, FLAC, MP3 or Ogg files")

    def body(workspace: Workspace) -> None:
        sessions, open_ended = [], []
        for name, own in found.items():
            with faults.catch():
                sessions.append(session := _session(name, own, roles, language, workspace.dir / "audio", faults))
                if session.turns and not complete and (own.annotated is not None or not own.is_complete):
                    open_ended.append((session, own.annotated or []))
        if not (skip_bad and sessions):
            faults.raise_any(source, "Mend them, or pass --skip-bad to leave them out.")
        workspace.report_skipped(faults.messages)
        seconds = [session.recording.duration for session, _ in open_ended]
        for (session, _), more in zip(
            open_ended, workspace.map(find_other_speech, None, open_ended, seconds), strict=True
        ):
            session.turns.extend(more)
            if more:
                heading = f"{session.recording.id}: {counted(len(more), 'turn')}"
                log.info(
                    "%s outside the annotations are kept as untranscribed; --complete would leave them out", heading
                )
        log.info("%s: %s", out, write_data_dir(workspace.dir, (_published(own, workspace) for own in sessions)))

    settings = {"channels": roles, "language": language, "complete": complete, "skip_bad": skip_bad}
    media = [file for own in found.values() for file in (*own.audio, *own.references)]
    Step("import_data", out, settings, annotations, media).run(body, options)


def _session(
    name: str, found: Found, roles: Sequence[str], language: str | None, folder: Path, faults: Faults
) -> Session:
    if not found.audio:
        raise InputError(f"the session {name} has no audio; name its files {name}.wav, or {name}_mic1.wav and so on")
    if roles:
        recording, references = mapped_recordings(name, [*found.audio, *found.references], roles, folder)
    else:
        recording = probe_recording(name, found.audio)
        references = probe_recording(name, found.references) if found.references else None
    language = language or found.language or guess_language(" ".join(turn.text or "" for turn in found.transcribed))
    speakers, untold = {turn.talker for turn in found.transcribed}, []
    for turn in found.spoken:  # where the two kinds of file name speakers differently, anybody's words cover a turn
        told = [_span(own) for own in found.transcribed if own.talker == turn.talker or turn.talker not in speakers]
        untold += _outside(turn, told, SHORTEST_LISTED if told else 0)
    turns = []
    for number, turn in enumerate(sorted([*found.transcribed, *untold], key=lambda own: own.start), 1):
        text = normalise(turn.text, language) if turn.text else None
        with faults.catch():
            own = replace(turn, id=f"{name}-{number:05d}", recording_id=name, text=text, language=language)
            turns.append(fit_turn(replace(own, channel=recording.channel), recording))
    return Session(recording, turns, references)


def find_other_speech(_: None, item: tuple[Session, list[Span]]) -> list[Supervision]:
    """A talker who is found takes the name of the annotated one with whom they share most time, if any."""
    session, annotated = item
    found = find_turns(session.recording, session.references, DiarizeSettings())
    starts, ends = np.array([_span(turn) for turn in session.turns]).T
    shared: Counter[tuple[str, str]] = Counter()
    for turn in found:
        overlaps = np.minimum(ends, _span(turn)[1]) - np.maximum(starts, turn.start)
        for at in np.flatnonzero(overlaps > turn.duration / 2):
            shared[turn.talker, session.turns[at].talker] += overlaps[at]
    names = dict(pair for pair, _ in reversed(shared.most_common()))
    known, language = [*annotated, *map(_span, session.turns)], session.turns[0].language
    parts = [part for turn in found for part in _outside(turn, known, SHORTEST_FOUND)]
    return [
        replace(
            own, id=f"{session.recording.id}-u{at:05d}", speaker=names.get(own.talker, own.talker), language=language
        )
        for at, own in enumerate(parts, 1)
    ]


def _span(turn: Supervision) -> Span:
    return turn.start, turn.start + turn.duration


def _outside(turn: Supervision, spans: Sequence[Span], shortest: float) -> list[Supervision]:
    """The parts of a turn that no span covers."""
    (start, end), parts = _span(turn), []
    for first, last in [*sorted(span for span in spans if span[0] < end and span[1] > start), (end, end)]:
        if first - start > shortest:
            parts.append(replace(turn, start=start, duration=round(first - start, 6)))
        start = max(start, last)
    return parts


def _published(session: Session, workspace: Workspace) -> Session:
    recording, references = (
        own and own.moved(workspace.dir, workspace.out) for own in (session.recording, session.references)
    )
    return replace(session, recording=recording, references=references)
