"""The recogniser: one encoder with named heads."""

from collections.abc import Sequence
from itertools import pairwise
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from cabintalk.asr.accent import AccentFusion, Fused
from cabintalk.asr.heads import AttentionHead, CtcHead, ctc_cost
from cabintalk.asr.settings import ModelSettings
from cabintalk.asr.transducer import TransducerHead
from cabintalk.data.fbank import BINS, SHIFT
from cabintalk.nn.encoder import Encoded, Encoder
from cabintalk.nn.fronts import FRONTS
from cabintalk.nn.layers import length_mask
from cabintalk.nn.padding import FRAME_MULTIPLE, pad_clips
from cabintalk.nn.spec_augment import spec_augment, warp
from cabintalk.nn.ssl import LayerMix, SslEncoder
from cabintalk.speaker.networks import SpeakerNetwork

HEADS = {"ctc": CtcHead, "attention": AttentionHead, "transducer": TransducerHead}


class SslFeatures(nn.Module):
    """An SSL model's mixed layers in the shape of fbank, two frames for each of its own, so any front module fits."""

    def __init__(self, encoder: SslEncoder) -> None:
        super().__init__()
        self.encoder, self.mix, self.output = encoder, LayerMix(encoder.depth), nn.Linear(encoder.width, 2 * BINS)

    def forward(self, samples: Tensor, sample_lengths: Tensor) -> tuple[Tensor, Tensor]:
        layers, lengths = self.encoder(samples, sample_lengths)
        return self.output(self.mix(layers)).reshape(len(layers), -1, BINS), 2 * lengths


class AsrModel(nn.Module):
    """Its inputs are raw fbank (N, T, BINS) and lengths and, with an SSL front end, `samples` and `sample_lengths`."""

    mean: Tensor
    deviation: Tensor

    def __init__(
        self,
        vocabulary: int,
        settings: ModelSettings,
        fine_vocabulary: int = 0,
        speaker: SpeakerNetwork | None = None,
        ssl: SslEncoder | None = None,
    ) -> None:
        super().__init__()
        self.settings = settings
        self.register_buffer("mean", torch.zeros(BINS))
        self.register_buffer("deviation", torch.ones(BINS))
        self.encoder = Encoder(BINS, settings.encoder)
        self.heads = nn.ModuleDict({name: HEADS[name](vocabulary, settings) for name in settings.head_weights})
        self.accent = AccentFusion(fine_vocabulary, settings, speaker) if settings.accent.enabled else None
        self.ssl = SslFeatures(ssl) if ssl else None

    @property
    def ctc(self) -> CtcHead:
        return cast(CtcHead, self.heads["ctc"])

    @property
    def attention(self) -> AttentionHead:
        return cast(AttentionHead, self.heads["attention"])

    @property
    def transducer(self) -> TransducerHead:
        return cast(TransducerHead, self.heads["transducer"])

    def measure_features(self, features: Tensor, lengths: Tensor) -> None:
        """Set the normalisation from a sample of the training data."""
        frames = self._centred(features, lengths)[length_mask(lengths, features.shape[1])]
        self.mean.copy_(frames.mean(0))
        self.deviation.copy_(frames.std(0).clamp(min=0.1))

    def encode(self, features: Tensor, lengths: Tensor, **audio: Tensor) -> Encoded:
        encoded, fused = self._encode(features, lengths, audio)
        return encoded._replace(states=fused.states) if fused else encoded

    def forward(
        self, features: Tensor, lengths: Tensor, targets: Tensor, target_lengths: Tensor, **more: Tensor
    ) -> dict[str, Tensor]:
        """Accent-ASR also takes `fine_targets` and `fine_lengths`."""
        plain, fused = self._encode(features, lengths, more)
        encoded = plain._replace(states=fused.states) if fused else plain
        losses = {name: head(encoded, targets, target_lengths) for name, head in self.heads.items()}
        weights, accent = self.settings.head_weights, self.settings.accent
        if self.accent and fused:
            losses["fine"] = ctc_cost(fused.fine_log_probs, plain.lengths, more["fine_targets"], more["fine_lengths"])
            losses["contrast"] = self.accent.contrast(plain, fused)
            weights |= {"fine": accent.weight, "contrast": accent.contrast_weight}
        return {"loss": torch.stack([weights[name] * loss for name, loss in losses.items()]).sum(), **losses}

    def _encode(self, features: Tensor, lengths: Tensor, audio: dict[str, Tensor]) -> tuple[Encoded, Fused | None]:
        if self.ssl:
            inputs, input_lengths = self.ssl(audio["samples"], audio["sample_lengths"])
        else:
            if self.training:
                with torch.autocast(features.device.type, enabled=False):
                    features, lengths = warp(features, lengths, self.settings.spec_augment, FRAME_MULTIPLE)
            inputs, input_lengths = (self._centred(features, lengths) - self.mean) / self.deviation, lengths
        if self.training:
            inputs = spec_augment(inputs, input_lengths, self.settings.spec_augment)
        encoded = self.encoder(inputs, input_lengths)
        if not self.accent:
            return encoded, None
        return encoded, self.accent(
            encoded, self.encoder.allowed(encoded.lengths, encoded.states.shape[1]), features, lengths
        )

    def _centred(self, features: Tensor, lengths: Tensor) -> Tensor:
        if not self.settings.subtract_clip_mean:
            return features
        valid = length_mask(lengths, features.shape[1])[..., None]
        return features - (features * valid).sum(1, keepdim=True) / lengths.clamp(min=1)[:, None, None]


def model_inputs(features: Sequence[np.ndarray], samples: Sequence[np.ndarray] = ()) -> dict[str, Tensor]:
    """Each clip's fbank and, for an SSL front end, its samples, padded and named as the model takes them."""
    tensors = [*pad_clips(features), *(pad_clips(samples, FRAME_MULTIPLE * SHIFT) if samples else ())]
    return dict(zip(("features", "lengths", "samples", "sample_lengths"), tensors, strict=False))


def can_align(frames: int, units: Sequence[object], settings: ModelSettings) -> bool:
    """Whether so many fbank frames leave CTC a frame for each unit, and a blank between repeats."""
    repeats = sum(first == second for first, second in pairwise(units))
    frames = (frames - 1) // 2 * 2 if settings.ssl.model else frames  # its window loses part of a frame
    return FRONTS[settings.encoder.front].output_length(frames) >= max(1, len(units) + repeats)
