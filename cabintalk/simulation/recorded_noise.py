"""The step that adds recorded noise to far-field sessions, microphone by microphone, which keeps its directions."""

import logging
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace

from cabintalk.config import Settings, Whole
from cabintalk.data.audio import to_samples, write_audio
from cabintalk.data.augment import power, scaled_below
from cabintalk.data.directory import DataDir, Session, write_data_dir
from cabintalk.data.manifests import Recording, audio_path, probe_recording
from cabintalk.errors import InputError
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.step import Step, Workspace
from cabintalk.seeding import rng_for
from cabintalk.simulation.settings import Decibels

STRETCH = to_samples(30)  # that has one noise recording and one level
FADE = to_samples(0.05)

log = logging.getLogger(__name__)


class NoiseSettings(Settings, frozen=True):
    seed: int = 0
    copies: Whole = 1  # of each session; with 0 a recipe adds no noise
    snr_db: tuple[Decibels, Decibels] = (0.0, 10.0)  # of the session's turns, as recorded, over the added noise


class _Job(msgspec.Struct):
    settings: NoiseSettings
    noises: list[Recording]
    folder: Path
    out: Path


def add_noise(source: Path, noise: Path, out: Path, settings: NoiseSettings, options: RunOptions) -> None:
    data, noises = DataDir(source), DataDir(noise)

    def body(workspace: Workspace) -> None:
        job = _Job(settings, list(noises.recordings()), workspace.dir, workspace.out)
        copies = (((own, copy), own.recording.duration) for own in data.sessions() for copy in range(settings.copies))
        log.info("%s: %s", out, write_data_dir(workspace.dir, workspace.stream(add_to_session, job, copies)))

    media = [*data.audio_files(), *noises.audio_files()]
    Step("add_noise", out, settings, [*data.manifests, *noises.manifests], media).run(body, options)


def add_to_session(job: _Job, item: tuple[Session, int]) -> Session:
    (session, copy), recording = item, item[0].recording
    if not (noises := [own for own in job.noises if len(own.channels) == len(recording.channels)]):
        raise InputError(
            f"no noise recording has {recording.id}'s {len(recording.channels)} channels; record some with that array"
        )
    suffix, audio = f"-noise{copy + 1}", recording.load()
    rng, name = rng_for("noise", job.settings.seed, recording.id, copy), recording.id + suffix
    level = float(np.mean([power(audio[:, slice(*turn.span(recording))]) for turn in session.turns] or [power(audio)]))
    first = 0
    while first < audio.shape[1]:
        noise = noises[rng.integers(len(noises))]
        length = min(STRETCH, noise.length, audio.shape[1] - first)
        start = int(rng.integers(noise.length - length + 1))
        stretch = scaled_below(noise.load(start, start + length), level, rng.uniform(*job.settings.snr_db))
        edges = np.minimum(np.arange(1, length + 1), np.arange(length, 0, -1))
        audio[:, first : first + length] += stretch * np.minimum(1, edges / FADE, dtype=np.float32)
        first += length
    write_audio(file := job.folder / audio_path("", name), audio)
    noisy, rows = probe_recording(name, [file]).moved(job.folder, job.out), recording.channels
    turns = [
        replace(own, id=own.id + suffix, recording_id=name, channel=[rows.index(channel) for channel in own.channels])
        for own in session.turns
    ]
    return Session(noisy, turns, session.references and replace(session.references, id=name))
