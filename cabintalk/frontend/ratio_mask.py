"""A network that estimates the ideal ratio mask (IRM): the share of each point's power that is speech."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from msgspec.structs import replace
from torch import Tensor, nn
from torch.nn import functional

from cabintalk.config import load_settings, save_settings
from cabintalk.data.audio import to_samples
from cabintalk.data.crops import Crop, CropStream, load_crop, training_clips
from cabintalk.data.directory import DataDir
from cabintalk.data.distortion import distorted_parts
from cabintalk.data.manifests import Recording, Supervision
from cabintalk.errors import InputError
from cabintalk.frontend.arrays import Array
from cabintalk.frontend.hermitian import squared_magnitude
from cabintalk.frontend.settings import MaskSettings
from cabintalk.frontend.stft import CGMM_STFT
from cabintalk.frontend.train_mask import SETTINGS, WEIGHTS, MaskJob
from cabintalk.nn.frames import FrameNetwork
from cabintalk.training.hardware import joined_world, named_device
from cabintalk.training.trainer import Trainer
from cabintalk.training.weights import load_into, save_weights

BINS = CGMM_STFT.size // 2 + 1
STEP = 2  # frames that share one estimate


class RatioMask(nn.Module):
    def __init__(self, settings: MaskSettings) -> None:
        super().__init__()
        self.network = FrameNetwork(BINS, BINS, settings.network, BINS)

    def logits(self, power: Tensor) -> Tensor:
        """(N, F, T) for power spectra of that shape, at any level."""
        levels = (power / (power.mean((1, 2), keepdim=True) + 1e-30) + 1e-8).log()
        levels = functional.pad((levels - levels.mean(2, keepdim=True)) / 2, (self.network.context,) * 2, "replicate")
        return self.network(levels.mT).float().mT

    def forward(self, power: Tensor, wanted: Tensor) -> dict[str, Tensor]:
        return {"loss": len(power) * functional.binary_cross_entropy_with_logits(self.logits(power), wanted)}


@torch.inference_mode()
def ratio_mask(folder: str, spectrum: Array, device: str) -> Tensor:
    """(F, T), for one channel's spectrum of that shape."""
    power = torch.as_tensor(squared_magnitude(spectrum[:, ::STEP]), dtype=torch.float32, device=device)
    return _loaded(folder, device).logits(power[None])[0].sigmoid().repeat_interleave(STEP, 1)[:, : spectrum.shape[1]]


@functools.cache
def _loaded(folder: str, device: str) -> RatioMask:
    model = RatioMask(load_settings(Path(folder, SETTINGS), MaskSettings))
    return load_into(model, Path(folder, WEIGHTS)).to(named_device(device))


def collate(
    clips: Sequence[tuple[Recording, Supervision]], settings: MaskSettings, crops: Sequence[Crop]
) -> dict[str, Tensor]:
    parts = []
    for crop in crops:
        rng = np.random.default_rng(crop.seed)
        clean = load_crop(*clips[crop.clip], to_samples(settings.crop_seconds), rng)
        speech, noise = distorted_parts(clean, settings.mixing, rng)
        parts += [speech, 0 * speech if noise is None else noise]
    spectra = dataclasses.replace(CGMM_STFT, shift=STEP * CGMM_STFT.shift).forward(np.stack(parts)).swapaxes(0, 1)
    power, speech, noise = map(squared_magnitude, (spectra[::2] + spectra[1::2], spectra[::2], spectra[1::2]))
    return {"power": torch.from_numpy(power), "wanted": torch.from_numpy(speech / (speech + noise + 1e-30))}


def fit(job: MaskJob) -> list[str]:
    """Returns the reasons for what was left out."""
    settings, training = job.settings, job.settings.training
    clips, skipped = training_clips(DataDir(job.data))
    if not clips:
        raise InputError(f"{job.data} has no turns to learn from; give clean speech")
    stream = CropStream(
        [turn.duration for _, turn in clips], settings.crop_seconds, training.batch_seconds, training.seed
    )
    with joined_world() as world:
        torch.manual_seed(training.seed)
        trainer = Trainer(
            RatioMask(settings), functools.partial(collate, clips, settings), training, job.folder, job.scratch, world
        )
        weights = trainer.fit(stream)
        if world.rank == 0:
            save_settings(job.folder / SETTINGS, replace(settings, mixing=settings.mixing.portable()))
            save_weights(job.folder / WEIGHTS, weights)
    return skipped
