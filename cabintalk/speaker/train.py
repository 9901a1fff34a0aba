"""The step that trains a speaker model: stored features if it reads any, the model, and then its back end."""

import functools
import logging
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from cabintalk.config import save_settings
from cabintalk.data.augment import change_speed
from cabintalk.data.crops import training_clips
from cabintalk.data.directory import DataDir
from cabintalk.data.distortion import distort
from cabintalk.data.parcels import Parcel, pack
from cabintalk.errors import InputError, counted
from cabintalk.files import save_arrays
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.shards import Resources
from cabintalk.jobs.step import Step, Workspace
from cabintalk.nn.settings import SslSettings
from cabintalk.nn.ssl_files import ssl_files
from cabintalk.seeding import rng_for
from cabintalk.speaker.backend import Backend
from cabintalk.speaker.extract import PARCEL_SECONDS, embed_groups, embed_stored
from cabintalk.speaker.features import StoredClip, speaker_frames, store_clips
from cabintalk.speaker.model import BACKEND, SETTINGS, WEIGHTS
from cabintalk.speaker.settings import SpeakerSettings
from cabintalk.training.launch import run_training

log = logging.getLogger(__name__)


class NetworkJob(msgspec.Struct):
    settings: SpeakerSettings
    data: Path
    stored: list[StoredClip]  # empty if features are computed for each batch
    folder: Path
    scratch: Path


class _StoreJob(msgspec.Struct):
    settings: SpeakerSettings
    folder: Path
    device: str


def train_speaker(source: Path, out: Path, settings: SpeakerSettings, options: RunOptions, gpus: int = 0) -> None:
    data, device = DataDir(source), "cuda" if gpus and settings.model != "ivector" else "cpu"

    def body(workspace: Workspace) -> None:
        clips, skipped = training_clips(data)
        workspace.report_skipped(skipped)
        speakers = Counter(turn.talker for _, turn in clips)
        if len(speakers) < 2 or max(speakers.values()) < 2:
            raise InputError(f"{source}: training needs two speakers or more, with several turns each")
        save_settings(workspace.dir / SETTINGS, _portable(settings))
        stored = _store(workspace, pack(clips, PARCEL_SECONDS), settings, device) if settings.is_stored else []
        longest = sorted(sorted(stored, key=lambda clip: -clip.frames)[: settings.longest_clips])
        if settings.model == "ivector":
            from cabintalk.speaker.ivector_training import train_ivector

            save_arrays(workspace.dir / WEIGHTS, train_ivector(workspace, stored, longest, settings.ivector).arrays())
        else:
            job = NetworkJob(settings, source.resolve(), stored, workspace.dir, workspace.scratch)
            run_training(workspace, train_network, job, gpus, settings.training)
        if stored:
            embeddings, labels = embed_stored(workspace, longest, device), [clip.speaker for clip in longest]
        else:
            clips = sorted(clips, key=lambda clip: -clip[1].duration)[: settings.longest_clips]
            embeddings = embed_groups(workspace, workspace.dir, [[clip] for clip in clips], device)
            labels = [turn.talker for _, turn in clips]
        save_arrays(workspace.dir / BACKEND, Backend.fit(embeddings, labels, settings.backend).arrays())
        log.info("%s: %s, %d dimensions", out, counted(len(speakers), "speaker"), embeddings.shape[1])

    pretrained = ssl_files(settings.ssl.model) if settings.features.kind == "ssl" else []
    media = [*data.audio_files(), *settings.augment.distortion.files(), *pretrained]
    deciding = replace(settings, training=settings.training.deciding())
    Step("train_speaker", out, deciding, data.manifests, media, precious=True).run(body, options)


def _portable(settings: SpeakerSettings) -> SpeakerSettings:
    """Without the folders that only training reads."""
    distortion = settings.augment.distortion.portable()
    return replace(settings, ssl=settings.ssl.portable(), augment=replace(settings.augment, distortion=distortion))


def _store(
    workspace: Workspace, parcels: Iterable[tuple[Parcel, float]], settings: SpeakerSettings, device: str
) -> list[StoredClip]:
    job = _StoreJob(settings, workspace.scratch / "frames", device if settings.features.kind == "ssl" else "cpu")
    return [clip for own in workspace.stream(store_frames, job, parcels, Resources.on(job.device)) for clip in own]


def store_frames(job: _StoreJob, parcel: Parcel) -> list[StoredClip]:
    """Each clip at each speed, clean and in its distorted copies."""
    settings, clips, speakers = job.settings, [], []
    for recording, turn in parcel.turns:
        samples = recording.load_turn(turn)
        for speed in dict.fromkeys(settings.augment.speeds):
            clean, rng = change_speed(samples, speed), rng_for(settings.training.seed, turn.id, turn.start, speed)
            copies = [distort(clean, settings.augment.distortion, rng) for _ in range(settings.augment.copies)]
            clips += [speaker_frames(own, settings.features) for own in (clean, *copies)]
            speakers += [f"{turn.talker} {speed}"] * (1 + len(copies))
    if settings.features.kind == "ssl":
        from cabintalk.speaker.embedders import ssl_layers

        clips = ssl_layers(_ssl(settings.ssl, job.device), clips)
    return store_clips(job.folder / str(parcel.number), clips, speakers)


@functools.cache
def _ssl(settings: SslSettings, device: str) -> Any:
    from cabintalk.nn.ssl import SslEncoder
    from cabintalk.training.hardware import named_device

    return SslEncoder.pretrained(settings).to(named_device(device)).eval()


def train_network(job: NetworkJob, _: None) -> None:
    from cabintalk.speaker.fit import fit

    fit(job)
