"""The step that finds who spoke when."""

import functools
import logging
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import numpy as np
from msgspec.structs import replace

from cabintalk.data.directory import RECORDINGS, REFERENCES, DataDir, Session, write_data_dir
from cabintalk.data.manifests import Recording, Supervision
from cabintalk.data.transcripts import RTTM, write_rttm
from cabintalk.diarization.baseline import seat_activity
from cabintalk.diarization.first_pass import first_pass
from cabintalk.diarization.model import Diarizer
from cabintalk.diarization.settings import DiarizeSettings
from cabintalk.diarization.turns import decide, one_at_a_time, runs_of
from cabintalk.diarization.vad import FRAME, Microphones
from cabintalk.diarization.voices import Voices
from cabintalk.errors import InputError, counted
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.shards import Resources
from cabintalk.jobs.step import Step, Workspace

if TYPE_CHECKING:
    from cabintalk.diarization.refine import Refiner

LONGEST_SESSION = 12 * 3600  # seconds

log = logging.getLogger(__name__)


class _Job(msgspec.Struct, frozen=True):
    settings: DiarizeSettings
    model: Path | None
    threads: int


class _Found(msgspec.Struct):
    turns: list[Supervision]
    channels: int  # that are live


def diarize(source: Path, out: Path, model: Path | None, settings: DiarizeSettings, options: RunOptions) -> None:
    """The source's own turns are never read."""
    data, diarizer = DataDir(source), Diarizer(model) if model else None
    has_network = bool(diarizer and diarizer.has_network)
    if settings.method == "auto":
        settings = replace(settings, method="ts-vad" if has_network else "clustering")
    if settings.method == "ts-vad" and not has_network:
        raise InputError("ts-vad needs a --model from steps/train_diarizer.py")

    def body(workspace: Workspace) -> None:
        references = {recording.id: recording for recording in data.references()}
        sessions = [Session(recording, [], references.get(recording.id)) for recording in data.recordings()]
        if long := [own.recording.id for own in sessions if own.recording.duration > LONGEST_SESSION]:
            raise InputError(f"{', '.join(long)}: longer than {LONGEST_SESSION // 3600} hours; cut it into sessions")
        job = _Job(settings, model and model.resolve(), max(1, options.nj // max(1, len(sessions))))
        seconds = [session.recording.duration for session in sessions]
        found = workspace.map(diarize_session, job, sessions, seconds, Resources.on(settings.device))
        if (mono := sum(own.channels == 1 for own in found)) and not model and settings.method == "clustering":
            log.warning(
                "%s with one live channel: speakers are told apart by cepstral statistics alone, which is rough, "
                "and overlap is not found",
                counted(mono, "session"),
            )
        write_rttm(workspace.dir / RTTM, (turn for own in found for turn in own.turns))
        sessions = [replace(session, turns=own.turns) for session, own in zip(sessions, found, strict=True)]
        log.info("%s: %s", out, write_data_dir(workspace.dir, sessions))

    manifests = [path for path in data.manifests if path.name in (RECORDINGS, REFERENCES)]
    Step("diarize", out, settings, [*manifests, *(diarizer.files if diarizer else [])], data.audio_files()).run(
        body, options
    )


def diarize_session(job: _Job, session: Session) -> _Found:
    settings, microphones = job.settings, Microphones.of(session.recording, session.references)
    if settings.method == "iva":
        activity, nearest = seat_activity(microphones, settings.speakers)
    else:
        voices, refiner = _models(job.model, settings) if job.model else (None, None)
        evidence = first_pass(microphones, settings, voices, job.threads)
        activity, nearest = decide(evidence.cues[:, 0], settings.clustering), evidence.nearest
        if len(microphones.channels) == 1:
            activity = one_at_a_time(activity, evidence.cues[:, 0])
        if refiner and activity.any():
            activity = refiner(microphones, evidence, activity)
    return _Found(as_turns(microphones, activity, nearest), len(microphones.channels))


def find_turns(recording: Recording, references: Recording | None, settings: DiarizeSettings) -> list[Supervision]:
    """One session, by clustering with no model."""
    return diarize_session(_Job(settings, None, 1), Session(recording, [], references)).turns


@functools.cache
def _models(folder: Path, settings: DiarizeSettings) -> tuple[Voices, "Refiner | None"]:
    voices = Voices(Diarizer(folder).speaker_models, settings.device)
    if settings.method != "ts-vad":
        return voices, None
    from cabintalk.diarization.refine import Refiner

    return voices, Refiner(folder, voices, settings)


def as_turns(microphones: Microphones, activity: np.ndarray, nearest: list[int]) -> list[Supervision]:
    """Speakers are numbered as they first talk, and carry their session's name, since no other session has them."""
    recording, turns = microphones.recording, []
    talking = sorted(np.flatnonzero(activity.any(1)).tolist(), key=lambda own: activity[own].argmax())
    for number, own in enumerate(talking, 1):
        speaker, seat = f"{recording.id}-S{number}", recording.channels.index(microphones.channels[nearest[own]]) + 1
        for first, last in runs_of(activity[own]).tolist():
            start, end = round(first * FRAME, 3), min(round(last * FRAME, 3), recording.duration)
            name, place = (
                f"{speaker}-{round(start * 1000):08d}",
                (recording.id, start, round(end - start, 6), recording.channel),
            )
            turns.append(Supervision(name, *place, speaker=speaker, custom={"seat": seat}))
    return turns
