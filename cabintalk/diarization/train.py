"""The step that trains MC-TS-VAD, on what clustering makes of sessions whose turns are known."""

import functools
import logging
import shutil
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace

from cabintalk.config import save_settings
from cabintalk.data.directory import DataDir, Session
from cabintalk.diarization.first_pass import first_pass
from cabintalk.diarization.inputs import enrol, features, scaled_cues
from cabintalk.diarization.model import SPEAKERS
from cabintalk.diarization.settings import DiarizeSettings, TsVadSettings
from cabintalk.diarization.turns import as_activity, decide
from cabintalk.diarization.vad import FRAME, Microphones
from cabintalk.diarization.voices import Voices
from cabintalk.errors import InputError, counted
from cabintalk.files import save_arrays
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.step import Step, Workspace
from cabintalk.speaker.model import SETTINGS, SpeakerModel
from cabintalk.training.launch import run_training

MOST_MODELS = 9
log = logging.getLogger(__name__)
_voices = functools.cache(Voices)


class Prepared(msgspec.Struct, frozen=True):
    """A session's inputs and targets, in a file whose arrays have time first."""

    file: Path
    frames: int
    speakers: int
    channels: int


class FitJob(msgspec.Struct):
    settings: TsVadSettings
    train: list[Prepared]
    dev: list[Prepared]
    folder: Path
    scratch: Path


class _PrepareJob(msgspec.Struct):
    settings: DiarizeSettings
    speaker_models: tuple[Path, ...]
    folder: Path


def train_diarizer(
    train: Sequence[Path],
    dev: Path,
    out: Path,
    speaker_models: Sequence[Path],
    settings: TsVadSettings,
    options: RunOptions,
    gpus: int = 0,
) -> None:
    """OUT gets a copy of the speaker models. The first also serves clustering, so it should be a quick one."""
    if not 0 < len(speaker_models) <= MOST_MODELS:
        raise InputError(f"TS-VAD needs 1 to {MOST_MODELS} speaker models; train them with steps/train_speaker.py")
    sources, files = [DataDir(path) for path in (*train, dev)], [SpeakerModel(path).files for path in speaker_models]

    def body(workspace: Workspace) -> None:
        job = _PrepareJob(settings.first_pass, tuple(path.resolve() for path in speaker_models), workspace.scratch)
        items = list(enumerate((data is sources[-1], session) for data in sources for session in data.sessions()))
        found = workspace.map(
            prepare_session, job, [(n, own) for n, (_, own) in items], [own.recording.duration for _, (_, own) in items]
        )
        workspace.report_skipped([own for own in found if isinstance(own, str)])
        sets: dict[bool, list[Prepared]] = {False: [], True: []}
        for (_, (is_dev, _)), own in zip(items, found, strict=True):
            sets[is_dev] += [] if isinstance(own, str) else [own]
        if not all(sets.values()):
            raise InputError("TRAIN and DEV each need a session with speech and all its turns; see skipped.txt")
        fit = FitJob(settings, sets[False], sets[True], workspace.dir, workspace.scratch)
        run_training(workspace, train_ts_vad, fit, gpus, settings.training)
        save_settings(workspace.dir / SETTINGS, settings)
        for number, own_files in enumerate(files, 1):
            (folder := workspace.dir / SPEAKERS / str(number)).mkdir(parents=True, exist_ok=True)
            for file in own_files:
                shutil.copyfile(file, folder / file.name)
        log.info("%s: trained on %s", out, counted(len(sets[False]), "session"))

    inputs = [*(file for own in files for file in own), *(path for data in sources for path in data.manifests)]
    media, deciding = (file for data in sources for file in data.audio_files()), settings.training.deciding()
    Step("train_diarizer", out, replace(settings, training=deciding), inputs, media, precious=True).run(body, options)


def prepare_session(job: _PrepareJob, item: tuple[int, Session]) -> Prepared | str:
    """Each cluster learns the turns of the talker whom it matches; one that matches nobody learns silence."""
    from scipy.optimize import linear_sum_assignment

    (number, session), voices = item, _voices(job.speaker_models)
    if not session.turns:
        return f"{session.recording.id} has no turns, and its speech would be learned as silence"
    microphones = Microphones.of(session.recording, session.references)
    evidence = first_pass(microphones, job.settings, voices)
    activity, frames = decide(evidence.cues[:, 0], job.settings.clustering), microphones.frames
    if not activity.any():
        return f"{session.recording.id}: clustering finds no speech in it"
    spans = [
        (turn.talker, round(turn.start / FRAME), round((turn.start + turn.duration) / FRAME)) for turn in session.turns
    ]
    names = sorted({turn.talker for turn in session.turns})
    truth = np.array([as_activity((span for who, *span in spans if who == name), frames) for name in names])
    clusters, talkers = linear_sum_assignment(activity.astype(np.float32) @ truth.T, maximize=True)
    targets = np.zeros_like(activity)
    targets[clusters] = truth[talkers]
    arrays = {
        "features": features(microphones).swapaxes(0, 1),
        "cues": scaled_cues(evidence.cues, activity).transpose(2, 0, 1),
        "targets": targets.T,
        "voices": enrol(microphones, activity, evidence.nearest, voices, job.settings),
        "nearest": np.array(evidence.nearest),
    }
    save_arrays(file := job.folder / "sessions" / f"{number}.safetensors", arrays)
    return Prepared(file, frames, len(activity), len(microphones.channels))


def train_ts_vad(job: FitJob, _: None) -> None:
    from cabintalk.diarization.fit import fit

    fit(job)
