"""Anchoring (Raj et al., 2023): a small network hears whose voice a frame has, and steers the recogniser by it.

Inputs are normalised fbank (N, T, BINS). Voices (N, T', E) and contexts (N, E) have unit length, and T' counts the
encoder's frames. `spans` (N, 2) hold the first and the past-the-last fbank frame of the primary talker.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from cabintalk.asr.settings import AnchorSettings, ModelSettings
from cabintalk.data.fbank import BINS
from cabintalk.nn.fronts import REACH, STRIDE, Conv2dFront
from cabintalk.nn.layers import DepthwiseConv, Past, length_mask

KERNEL = 9  # frames of 40 ms that each layer looks back over
TEMPERATURE = 0.1
CONTRAST_FRAMES = 25  # the loss counts once a second, about as often as words do
GATE_START = (math.log(8), 0.35, math.log(4))  # log sharpness, similarity at which it is half shut, log strength
VIC_WEIGHTS = (1.0, 1.0, 1 / 25)  # of variance, invariance and covariance, in VICReg's proportions


class VoiceNetwork(nn.Module):
    """Causal, and with the encoder's frames, so that it streams beside it."""

    def __init__(self, settings: AnchorSettings) -> None:
        super().__init__()
        width = settings.width
        self.entry = nn.Linear(BINS + 1, width)
        self.convs = nn.ModuleList(DepthwiseConv(width, KERNEL, causal=True) for _ in range(settings.layers))
        self.mixes = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.SiLU()) for _ in range(settings.layers)
        )
        self.output = nn.Linear(width, settings.embedding)

    def forward(self, inputs: Tensor, past: Past | None = None) -> Tensor:
        """Not yet of unit length: a longer vector counts for more in a context."""
        spectra = _thinned(inputs)
        level = spectra.mean(-1, keepdim=True)  # apart from the shape, which is where the voice is
        x = functional.silu(self.entry(torch.cat([2 * (spectra - level), level], dim=-1)))
        valid = x.new_ones(1, 1)  # nothing looks ahead, so padding does no harm
        for conv, mix in zip(self.convs, self.mixes, strict=True):
            x = x + mix(conv(x, valid, past))
        return self.output(x).float()


class Anchoring(nn.Module):
    def __init__(self, vocabulary: int, model: ModelSettings) -> None:
        super().__init__()
        self.settings = settings = model.anchor
        size, width = settings.embedding, settings.width
        self.network = VoiceNetwork(settings)
        if settings.bias:
            self.bias = nn.Linear(2 * size, model.encoder.width, bias=False)
            nn.init.zeros_(self.bias.weight)  # it starts as the plain encoder, and so can start from a plain model
        if settings.gate:
            self.gate = nn.Parameter(torch.tensor(GATE_START))
        if settings.objective == "fr":
            self.content = nn.Linear(vocabulary, size)
            self.spread = DepthwiseConv(size, 2 * KERNEL + 1, causal=False)  # a word's spike over the whole word
            self.rebuild = nn.Sequential(nn.Linear(2 * size, width), nn.SiLU(), nn.Linear(width, BINS))
        if settings.objective == "vic":
            self.expander = nn.Sequential(nn.Linear(size, width), nn.SiLU(), nn.Linear(width, width))

    def context(self, inputs: Tensor, lengths: Tensor) -> Tensor:
        voices = self.network(inputs)
        return _pooled(voices, length_mask(Conv2dFront.output_length(lengths).clamp(min=1), voices.shape[1]))

    def voices(self, inputs: Tensor, past: Past | None = None) -> Tensor:
        return functional.normalize(self.network(inputs, past), dim=-1)

    def steer(self, voices: Tensor, context: Tensor) -> tuple[Callable[[Tensor], Tensor] | None, Tensor | None]:
        """What the encoder does to its first frames, and what the heads add to the blank's logit."""
        similarity, boost = voices * context[:, None], None  # its sum over E is their cosine

        def bias(frames: Tensor) -> Tensor:
            # A projection of the context alone would only add a constant, so its product with the voice joins it.
            return frames + self.bias(torch.cat([context[:, None].expand_as(similarity), similarity], dim=-1))

        if self.settings.gate:
            sharpness, middle, strength = self.gate
            boost = strength.exp() * (sharpness.exp() * (middle - similarity.sum(-1))).sigmoid()
        return bias if self.settings.bias else None, boost

    def contrast(self, voices: Tensor, spans: Tensor, context: Tensor) -> Tensor:
        """InfoNCE: each frame in which the primary talker is heard must pick its own context among the batch's."""
        log_probs = ((voices @ context.T).float() / TEMPERATURE).log_softmax(-1).diagonal(0, 0, 2).T
        return -(log_probs * _within(spans, voices.shape[1])).sum() / CONTRAST_FRAMES

    def reconstruction(self, primary: Tensor, spans: Tensor, context: Tensor, content: Tensor) -> Tensor:
        """The primary talker's features from its words (N, T', vocabulary) and a context that adds the voice."""
        wanted = _thinned(primary)
        spoken = _within(spans, wanted.shape[1])
        words = self.spread(self.content(content), spoken)
        rebuilt = self.rebuild(torch.cat([words, context[:, None].expand_as(words)], dim=-1))
        return ((rebuilt.float() - wanted).square().mean(-1) * spoken).sum()

    def vic(self, inputs: Tensor, lengths: Tensor) -> Tensor:
        """VICReg between the anchor's halves, which share the voice and not the words."""
        voices, frames = self.network(inputs), Conv2dFront.output_length(lengths).clamp(min=2)
        first, whole = (length_mask(own, voices.shape[1]) for own in (frames // 2, frames))
        views = (self.expander(_pooled(voices, half) * voices.shape[2] ** 0.5) for half in (first, whole & ~first))
        return len(inputs) * vic_loss(*(view.float() for view in views))


def vic_loss(first: Tensor, second: Tensor) -> Tensor:
    """Of two views (N, D). One example has no spread, so only their distance then counts."""
    invariance = functional.mse_loss(first, second)
    if len(first) < 2:
        return VIC_WEIGHTS[1] * invariance
    variance = sum(functional.relu(1 - (view.var(0) + 1e-4).sqrt()).mean() for view in (first, second)) / 2
    covariance = sum(2 * view.T.cov().triu(1).square().sum() / view.shape[1] for view in (first, second))
    return VIC_WEIGHTS[0] * variance + VIC_WEIGHTS[1] * invariance + VIC_WEIGHTS[2] * covariance


def _thinned(inputs: Tensor) -> Tensor:
    """The mean of the middle four fbank frames under each of the encoder's."""
    return inputs.unfold(1, REACH, STRIDE)[..., 1 : 1 + STRIDE].mean(-1)


def _pooled(voices: Tensor, kept: Tensor) -> Tensor:
    return functional.normalize((voices * kept[..., None]).sum(1), dim=-1)


def _within(spans: Tensor, frames: int) -> Tensor:
    return length_mask(Conv2dFront.output_length(spans[:, 1]), frames) & ~length_mask(spans[:, 0] // STRIDE, frames)
