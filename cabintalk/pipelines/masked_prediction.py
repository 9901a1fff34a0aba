"""Masked prediction of a random quantiser's codes (BEST-RQ), which needs no clustering pass over the data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from cabintalk.data.audio import to_samples
from cabintalk.data.crops import Crop, CropStream, load_crop, training_clips
from cabintalk.data.directory import DataDir
from cabintalk.data.fbank import BINS, fbank
from cabintalk.data.manifests import Recording, Supervision
from cabintalk.errors import InputError
from cabintalk.nn.settings import SslSettings
from cabintalk.nn.ssl import SslEncoder
from cabintalk.pipelines.adapt_ssl import AdaptJob, AdaptSettings
from cabintalk.training.hardware import joined_world
from cabintalk.training.trainer import Trainer

CODE_SIZE = 16
TINY = {
    "model_type": "wavlm",
    "conv_dim": (64, 64, 64),
    "conv_kernel": (160, 4, 4),
    "conv_stride": (40, 4, 2),
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_conv_pos_embeddings": 16,
    "num_conv_pos_embedding_groups": 4,
    **dict.fromkeys(("hidden_dropout", "attention_dropout", "activation_dropout"), 0.0),
}


class MaskedPredictor(nn.Module):
    projection: Tensor
    codebook: Tensor

    def __init__(self, ssl: SslEncoder, settings: AdaptSettings) -> None:
        super().__init__()
        self.ssl, self.settings = ssl, settings
        self.blank, self.output = nn.Parameter(torch.zeros(ssl.width)), nn.Linear(ssl.width, settings.codes)
        self.register_buffer("projection", torch.randn(2 * BINS, CODE_SIZE))
        self.register_buffer("codebook", functional.normalize(torch.randn(settings.codes, CODE_SIZE)))

    def forward(self, samples: Tensor, features: Tensor) -> dict[str, Tensor]:
        """Every frame is predicted, so that a model with random weights also learns from those that it hears."""
        lengths = torch.full((len(samples),), samples.shape[1], device=samples.device)
        frames, lengths = self.ssl.local_frames(samples, lengths)
        count, span = frames.shape[1], self.settings.span
        starts = torch.rand(len(frames), 1, count + span - 1, device=frames.device) < self.settings.masked / span
        masked = functional.max_pool1d(starts.float(), span, 1)[:, 0] > 0
        states = self.ssl.contextual(torch.where(masked[..., None], self.blank, frames), lengths)[-1]
        costs = functional.cross_entropy(self.output(states).float().mT, self.codes(features, count), reduction="none")
        hidden, heard = ((costs * own).sum() / own.sum().clamp(min=1) * len(costs) for own in (masked, ~masked))
        return {"loss": hidden + 0.5 * heard, "masked": hidden}

    def codes(self, features: Tensor, count: int) -> Tensor:
        features = (features - features.mean(1, keepdim=True)) / (features.std(1, keepdim=True) + 1e-3)
        return (features[:, : 2 * count].reshape(len(features), count, -1) @ self.projection @ self.codebook.T).argmax(
            2
        )


@dataclass(frozen=True)
class Collate:
    clips: Sequence[tuple[Recording, Supervision]]
    length: int

    def __call__(self, crops: Sequence[Crop]) -> dict[str, Tensor]:
        samples = [load_crop(*self.clips[crop.clip], self.length, np.random.default_rng(crop.seed)) for crop in crops]
        features = np.stack([fbank(own) for own in samples])
        return {"samples": torch.from_numpy(np.stack(samples)), "features": torch.from_numpy(features)}


def fit(job: AdaptJob) -> list[str]:
    """Returns the reasons for what was left out."""
    settings, training = job.settings, job.settings.training
    clips, skipped = training_clips(DataDir(job.data))
    if not clips:
        raise InputError(f"{job.data} has no turns to learn from; find them with steps/diarize.py")
    with joined_world() as world:
        torch.manual_seed(training.seed)
        if settings.model:
            ssl = SslEncoder.pretrained(SslSettings(settings.model, frozen=False))
            ssl.model.feature_extractor.requires_grad_(False)  # as is usual in fine-tuning
        else:
            ssl = SslEncoder.untrained(TINY)
        model, collate = MaskedPredictor(ssl, settings), Collate(clips, to_samples(settings.crop_seconds))
        seconds = [turn.duration for _, turn in clips]
        stream = CropStream(seconds, settings.crop_seconds, training.batch_seconds, training.seed)
        model.load_state_dict(Trainer(model, collate, training, job.folder, job.scratch, world).fit(stream))
        if world.rank == 0:
            ssl.model.save_pretrained(job.folder)
    return skipped
