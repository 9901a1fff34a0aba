"""The recogniser: one encoder with named heads."""

from collections.abc import Sequence
from itertools import pairwise
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from cabintalk.asr.heads import AttentionHead, CtcHead
from cabintalk.asr.settings import ModelSettings
from cabintalk.data.fbank import BINS
from cabintalk.nn.encoder import Conv2dFront, Encoded, Encoder
from cabintalk.nn.layers import length_mask
from cabintalk.nn.spec_augment import spec_augment

# Lengths are padded to these, because backends build and cache a kernel for each new shape.
FRAME_MULTIPLE = 16
TOKEN_MULTIPLE = 4


class AsrModel(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, vocabulary: int, settings: ModelSettings) -> None:
        super().__init__()
        self.settings = settings
        self.register_buffer("mean", torch.zeros(BINS))
        self.register_buffer("deviation", torch.ones(BINS))
        self.encoder = Encoder(BINS, settings.encoder)
        self.heads = nn.ModuleDict(
            {"ctc": CtcHead(vocabulary, settings), "attention": AttentionHead(vocabulary, settings)}
        )
        self.loss_weights = {"ctc": settings.ctc_weight, "attention": 1 - settings.ctc_weight}

    @property
    def ctc(self) -> CtcHead:
        return cast(CtcHead, self.heads["ctc"])

    @property
    def attention(self) -> AttentionHead:
        return cast(AttentionHead, self.heads["attention"])

    def measure_features(self, features: Tensor, lengths: Tensor) -> None:
        """Set the normalisation from a sample of the training data."""
        frames = self._centred(features, lengths)[length_mask(lengths, features.shape[1])]
        self.mean.copy_(frames.mean(0))
        self.deviation.copy_(frames.std(0).clamp(min=0.1))

    def encode(self, features: Tensor, lengths: Tensor) -> Encoded:
        """From raw fbank (N, T, BINS)."""
        features = (self._centred(features, lengths) - self.mean) / self.deviation
        if self.training:
            features = spec_augment(features, lengths, self.settings.spec_augment)
        return self.encoder(features, lengths)

    def forward(self, features: Tensor, lengths: Tensor, targets: Tensor, target_lengths: Tensor) -> dict[str, Tensor]:
        encoded = self.encode(features, lengths)
        losses = {name: head(encoded, targets, target_lengths) for name, head in self.heads.items()}
        return {
            "loss": torch.stack([self.loss_weights[name] * loss for name, loss in losses.items()]).sum(),
            **losses,
        }

    def _centred(self, features: Tensor, lengths: Tensor) -> Tensor:
        if not self.settings.subtract_clip_mean:
            return features
        valid = length_mask(lengths, features.shape[1])[..., None]
        return features - (features * valid).sum(1, keepdim=True) / lengths.clamp(min=1)[:, None, None]


class CtcOnly(nn.Module):
    """The part of a model that is exported: fbank and lengths to CTC log-probabilities and lengths."""

    def __init__(self, model: AsrModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        encoded = self.model.encode(features, lengths)
        return self.model.ctc.log_probs(encoded.states), encoded.lengths


def can_align(frames: int, units: Sequence[object]) -> bool:
    """Whether so many feature frames leave CTC a frame for each unit, and a blank between repeats."""
    repeats = sum(first == second for first, second in pairwise(units))
    return Conv2dFront.output_length(frames) >= max(1, len(units) + repeats)


def pad_features(clips: Sequence[np.ndarray]) -> tuple[Tensor, Tensor]:
    """(N, T, BINS) and lengths; T is never too short for the encoder."""
    lengths = [len(clip) for clip in clips]
    padded = np.zeros((len(clips), _padded(lengths, FRAME_MULTIPLE), BINS), np.float32)
    for row, clip in zip(padded, clips, strict=True):
        row[: len(clip)] = clip
    return torch.from_numpy(padded), torch.tensor(lengths)


def pad_targets(targets: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
    lengths = [len(target) for target in targets]
    width = _padded(lengths, TOKEN_MULTIPLE)
    return torch.tensor([[*target, *[0] * (width - len(target))] for target in targets]), torch.tensor(lengths)


def _padded(lengths: Sequence[int], multiple: int) -> int:
    return -(-max(1, *lengths) // multiple) * multiple
