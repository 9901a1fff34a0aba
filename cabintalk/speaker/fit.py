"""Inside a training job: crops of clips for a speaker network, and the trainer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from cabintalk.data.audio import to_samples
from cabintalk.data.augment import change_speed
from cabintalk.data.crops import Crop, CropStream, crop_span, load_crop, training_clips
from cabintalk.data.directory import DataDir
from cabintalk.data.distortion import distort
from cabintalk.data.fbank import FRAME_SHIFT
from cabintalk.data.manifests import Recording, Supervision
from cabintalk.nn.ssl import SslEncoder
from cabintalk.speaker.features import StoredClip, speaker_frames
from cabintalk.speaker.model import WEIGHTS
from cabintalk.speaker.networks import SpeakerClassifier, SpeakerNetwork
from cabintalk.speaker.settings import SpeakerSettings
from cabintalk.speaker.train import NetworkJob
from cabintalk.training.hardware import joined_world
from cabintalk.training.trainer import Trainer
from cabintalk.training.weights import save_weights

SSL_FRAME_SHIFT = 0.02


@dataclass(frozen=True)
class OnlineCrops:
    """Each crop gets its own speed, room, microphone and noise."""

    clips: Sequence[tuple[Recording, Supervision]]
    speakers: np.ndarray  # of each clip, numbered
    settings: SpeakerSettings

    def __call__(self, crops: Sequence[Crop]) -> dict[str, Tensor]:
        inputs, speakers = zip(*map(self._load, crops), strict=True)
        return {"inputs": torch.from_numpy(np.stack(inputs)), "speakers": torch.tensor(speakers)}

    def _load(self, crop: Crop) -> tuple[np.ndarray, int]:
        rng, augment, length = np.random.default_rng(crop.seed), self.settings.augment, self.settings.crop_seconds
        speed = augment.speeds[choice := int(rng.integers(len(augment.speeds)))]
        samples = change_speed(load_crop(*self.clips[crop.clip], to_samples(length * speed), rng), speed)
        samples = distort(np.resize(samples, to_samples(length)), augment.distortion, rng)
        return speaker_frames(samples, self.settings.features), self.speakers[crop.clip] * len(augment.speeds) + choice


@dataclass(frozen=True)
class StoredCrops:
    clips: Sequence[StoredClip]
    speakers: np.ndarray
    frames: int

    def __call__(self, crops: Sequence[Crop]) -> dict[str, Tensor]:
        inputs = []
        for crop in crops:
            clip = self.clips[crop.clip]
            frames = clip.load(*crop_span(clip.frames, self.frames, np.random.default_rng(crop.seed)))
            inputs.append(np.resize(frames, (self.frames, *clip.shape)) if len(frames) < self.frames else frames)
        speakers = self.speakers[[crop.clip for crop in crops]]
        return {"inputs": torch.from_numpy(np.stack(inputs)).float(), "speakers": torch.from_numpy(speakers)}


def fit(job: NetworkJob) -> None:
    settings, training = job.settings, job.settings.training
    collate: OnlineCrops | StoredCrops
    if job.stored:
        shift = SSL_FRAME_SHIFT if settings.features.kind == "ssl" else FRAME_SHIFT
        names, speakers = np.unique([clip.speaker for clip in job.stored], return_inverse=True)
        collate, classes = StoredCrops(job.stored, speakers, round(settings.crop_seconds / shift)), len(names)
        seconds = [clip.frames * shift for clip in job.stored]
    else:
        clips, _ = training_clips(DataDir(job.data))
        names, speakers = np.unique([turn.talker for _, turn in clips], return_inverse=True)
        collate, classes = OnlineCrops(clips, speakers, settings), len(names) * len(settings.augment.speeds)
        seconds = [turn.duration for _, turn in clips]
    with joined_world() as world:
        torch.manual_seed(training.seed)
        ssl = SslEncoder.pretrained(settings.ssl) if settings.features.kind == "ssl" else None
        model = SpeakerClassifier(SpeakerNetwork(settings, ssl), classes)
        stream = CropStream(seconds, settings.crop_seconds, training.batch_seconds, training.seed)
        model.load_state_dict(Trainer(model, collate, training, job.folder, job.scratch, world).fit(stream))
        if world.rank == 0:
            save_weights(job.folder / WEIGHTS, model.network.state_dict())
            if ssl:
                ssl.store_in(job.folder)
