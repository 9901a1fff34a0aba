"""The recogniser: one encoder with named heads."""

from collections.abc import Sequence
from itertools import pairwise
from typing import cast

import numpy as np
import torch
from msgspec.structs import replace
from torch import Tensor, nn

from cabintalk.asr.accent import AccentFusion, Fused
from cabintalk.asr.anchor import Anchoring
from cabintalk.asr.heads import AttentionHead, CtcHead, LanguageClassifier, ctc_cost
from cabintalk.asr.settings import ModelSettings
from cabintalk.asr.transducer import TransducerHead
from cabintalk.data.fbank import BINS, SHIFT
from cabintalk.data.tokens import language_tag
from cabintalk.nn.encoder import Encoded, Encoder
from cabintalk.nn.fronts import FRONTS
from cabintalk.nn.layers import Past, length_mask
from cabintalk.nn.padding import FRAME_MULTIPLE, pad_clips
from cabintalk.nn.spec_augment import spec_augment, warp
from cabintalk.nn.ssl import LayerMix, SslEncoder
from cabintalk.speaker.networks import SpeakerNetwork

HEADS = {"ctc": CtcHead, "attention": AttentionHead, "transducer": TransducerHead}


class SslFeatures(nn.Module):
    """An SSL model's mixed layers in the shape of fbank, two frames for each of its own, so any front module fits."""

    def __init__(self, encoder: SslEncoder, is_stored: bool) -> None:
        super().__init__()
        self.encoder, self.output = encoder, nn.Linear(encoder.width, 2 * BINS)
        self.mix = None if is_stored else LayerMix(encoder.depth)

    def forward(self, samples: Tensor, sample_lengths: Tensor) -> tuple[Tensor, Tensor]:
        layers, lengths = self.encoder(samples, sample_lengths)
        return self.as_fbank(self.mix(layers) if self.mix else layers[:, :, -1], lengths)

    def as_fbank(self, states: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        return self.output(states).reshape(len(states), -1, BINS), 2 * lengths


class AsrModel(nn.Module):
    """Its inputs are raw fbank (N, T, BINS) and lengths.

    An SSL front end also takes `samples` and `sample_lengths`, or else its stored output in place of fbank.
    An anchored model takes a `context`.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(
        self,
        vocabulary: int,
        settings: ModelSettings,
        fine_vocabulary: int = 0,
        speaker: SpeakerNetwork | None = None,
        ssl: SslEncoder | None = None,
        languages: Sequence[str] = (),
    ) -> None:
        super().__init__()
        self.settings = settings
        self.register_buffer("mean", torch.zeros(BINS))
        self.register_buffer("deviation", torch.ones(BINS))
        self.encoder = Encoder(BINS, settings.encoder)
        self.languages, has_decoders = list(languages), settings.languages == "decoders"

        def heads() -> nn.ModuleDict:
            return nn.ModuleDict({name: HEADS[name](vocabulary, settings) for name in settings.head_weights})

        self.heads = nn.ModuleDict() if has_decoders else heads()
        self.decoders = nn.ModuleDict({language_tag(name): heads() for name in languages if has_decoders})
        self.classifier = LanguageClassifier(len(languages), settings) if settings.languages == "classifier" else None
        self.accent = AccentFusion(fine_vocabulary, settings, speaker) if settings.accent.enabled else None
        self.ssl = SslFeatures(ssl, settings.stored_ssl) if ssl else None
        self.anchor = Anchoring(vocabulary, settings) if settings.anchor.width else None

    @property
    def ctc(self) -> CtcHead:
        return cast(CtcHead, self.heads["ctc"])

    @property
    def attention(self) -> AttentionHead:
        return cast(AttentionHead, self.heads["attention"])

    @property
    def transducer(self) -> TransducerHead:
        return cast(TransducerHead, self.heads["transducer"])

    def heads_of(self, language: str) -> nn.ModuleDict:
        return cast(nn.ModuleDict, self.decoders[language_tag(language)]) if self.decoders else self.heads

    def measure_features(self, features: Tensor, lengths: Tensor) -> None:
        """Set the normalisation from a sample of the training data."""
        frames = self._centred(features, lengths)[length_mask(lengths, features.shape[1])]
        self.mean.copy_(frames.mean(0))
        self.deviation.copy_(frames.std(0).clamp(min=0.1))

    def normalised(self, features: Tensor, lengths: Tensor) -> Tensor:
        return (self._centred(features, lengths) - self.mean) / self.deviation

    def context(self, anchors: Tensor, lengths: Tensor) -> Tensor:
        """(N, embedding), from the anchors' raw fbank."""
        assert self.anchor
        return self.anchor.context(self.normalised(anchors, lengths), lengths)

    def encode(self, features: Tensor, lengths: Tensor, past: Past | None = None, **more: Tensor) -> Encoded:
        encoded, fused = self._encode(features, lengths, more, past)
        return encoded._replace(states=fused.states) if fused else encoded

    def forward(
        self, features: Tensor, lengths: Tensor, targets: Tensor, target_lengths: Tensor, **more: Tensor
    ) -> dict[str, Tensor]:
        """Accent-ASR also takes `fine_targets` and `fine_lengths`, and anchoring what `mixtures.py` adds.

        A multilingual model takes `languages`; with a decoder for each, they are all the same.
        """
        if self.anchor:
            more["context"] = self.context(more["anchors"], more["anchor_lengths"])
            more["voices"] = self.anchor.voices(self.normalised(features, lengths))
        plain, fused = self._encode(features, lengths, more)
        encoded = plain._replace(states=fused.states) if fused else plain
        heads = self.heads_of(self.languages[int(more["languages"][0])]) if self.decoders else self.heads
        losses = {name: head(encoded, targets, target_lengths) for name, head in heads.items()}
        weights, accent = self.settings.head_weights, self.settings.accent
        if self.decoders and torch.distributed.is_initialized():  # DDP wants a gradient for the idle decoders too
            losses["ctc"] = losses["ctc"] + 0 * sum(own.sum() for own in self.decoders.parameters())
        if self.classifier:
            logits, weights["language"] = self.classifier(encoded), 1.0
            losses["language"] = nn.functional.cross_entropy(logits, more["languages"], reduction="sum")
        if self.accent and fused:
            losses["fine"] = ctc_cost(fused.fine_log_probs, plain.lengths, more["fine_targets"], more["fine_lengths"])
            losses["contrast"] = self.accent.contrast(plain, fused)
            weights |= {"fine": accent.weight, "contrast": accent.contrast_weight}
        if self.anchor:
            losses |= self._anchor_losses(self.anchor, encoded, lengths, more)
            weights |= {"voice": self.settings.anchor.contrast_weight, "style": self.settings.anchor.objective_weight}
        return {"loss": torch.stack([weights[name] * loss for name, loss in losses.items()]).sum(), **losses}

    def _anchor_losses(
        self, anchor: Anchoring, encoded: Encoded, lengths: Tensor, more: dict[str, Tensor]
    ) -> dict[str, Tensor]:
        spans, context = more["spans"], more["context"]
        losses = {"voice": anchor.contrast(more["voices"], spans, context)}
        if anchor.settings.objective == "fr":
            content = self.ctc.log_probs(encoded.states, encoded.blank_boost).detach().exp()
            losses["style"] = anchor.reconstruction(self.normalised(more["primary"], lengths), spans, context, content)
        elif anchor.settings.objective == "vic":
            anchor_lengths = more["anchor_lengths"]
            losses["style"] = anchor.vic(self.normalised(more["anchors"], anchor_lengths), anchor_lengths)
        return losses

    def _encode(
        self, features: Tensor, lengths: Tensor, more: dict[str, Tensor], past: Past | None = None
    ) -> tuple[Encoded, Fused | None]:
        if self.ssl and "samples" in more:
            inputs, input_lengths = self.ssl(more["samples"], more["sample_lengths"])
        elif self.ssl:
            inputs, input_lengths = self.ssl.as_fbank(features, lengths)
            if self.training:
                in_time = replace(self.settings.spec_augment, frequency_warp=0.0)
                inputs, input_lengths = warp(inputs.float(), input_lengths, in_time, FRAME_MULTIPLE)
        else:
            if self.training and not self.settings.is_mixed:
                with torch.autocast(features.device.type, enabled=False):
                    features, lengths = warp(features, lengths, self.settings.spec_augment, FRAME_MULTIPLE)
            inputs, input_lengths = self.normalised(features, lengths), lengths
        bias = boost = None
        if self.anchor and self.settings.needs_anchor:
            voices = more["voices"] if "voices" in more else self.anchor.voices(inputs, past)
            bias, boost = self.anchor.steer(voices, more["context"])
        if self.training:
            inputs = spec_augment(inputs, input_lengths, self.settings.spec_augment)
        encoded = self.encoder(inputs, input_lengths, bias, past)._replace(blank_boost=boost)
        if not self.accent:
            return encoded, None
        allowed = self.encoder.allowed(encoded.lengths, encoded.states.shape[1])
        return encoded, self.accent(encoded, allowed, features, lengths)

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
