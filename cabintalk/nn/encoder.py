"""The encoder: a conv2d front module, then E-Branchformer blocks."""

from typing import NamedTuple, TypeVar, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from cabintalk.nn.attention import Rotation, SelfAttention, sinusoids
from cabintalk.nn.layers import DepthwiseConv, Dropout, FeedForward, length_mask
from cabintalk.nn.settings import EncoderSettings

Length = TypeVar("Length", int, Tensor)


class Encoded(NamedTuple):
    states: Tensor  # (N, T, C)
    lengths: Tensor  # (N,)
    layers: list[Tensor]  # each block's output


class Conv2dFront(nn.Module):
    """Two unpadded 3x3 convolutions of stride 2. Output frame t covers input frames 4t to 4t + 6."""

    STRIDE = 4
    SPAN = 7

    def __init__(self, bins: int, channels: int, width: int) -> None:
        super().__init__()
        self.convs = nn.Sequential(
            nn.Conv2d(1, channels, 3, 2),
            nn.ReLU(inplace=True),
            nn.Conv2d(channels, channels, 3, 2),
            nn.ReLU(inplace=True),
        )
        self.output = nn.Linear(channels * self.output_length(bins), width)

    @staticmethod
    def output_length(frames: Length) -> Length:
        """Below 1 for fewer than SPAN frames."""
        return ((frames - 1) // 2 - 1) // 2

    def forward(self, features: Tensor) -> Tensor:
        image = features[..., None].permute(0, 3, 1, 2)  # (N, 1, T, bins), channels last
        return self.output(self.convs(image).permute(0, 2, 3, 1).flatten(2))


class GatingMlp(nn.Module):
    """The local branch (cgMLP): half of the units gate the other half, after a convolution."""

    def __init__(self, settings: EncoderSettings) -> None:
        super().__init__()
        half = settings.gating_units // 2
        self.norm = nn.LayerNorm(settings.width)
        self.expand = nn.Linear(settings.width, 2 * half)
        self.gate_norm = nn.LayerNorm(half)
        self.gate = DepthwiseConv(half, settings.kernel, settings.causal)
        self.output = nn.Linear(half, settings.width)
        nn.init.ones_(cast(Tensor, self.gate.conv.bias))  # the gate starts open

    def forward(self, x: Tensor, valid: Tensor) -> Tensor:
        content, gate = functional.gelu(self.expand(self.norm(x))).chunk(2, dim=-1)
        return self.output(content * self.gate(self.gate_norm(gate), valid))


class EBranchformerBlock(nn.Module):
    def __init__(self, settings: EncoderSettings) -> None:
        super().__init__()
        width = settings.width
        self.first = FeedForward(width, settings.feed_forward, settings.dropout)
        self.attention = SelfAttention(width, settings.heads)
        self.local = GatingMlp(settings)
        self.merge_conv = DepthwiseConv(2 * width, settings.kernel, settings.causal)
        self.merge = nn.Sequential(nn.Linear(2 * width, width), Dropout(settings.dropout))
        self.last = FeedForward(width, settings.feed_forward, settings.dropout)
        self.norm = nn.LayerNorm(width)

    def forward(self, x: Tensor, valid: Tensor, rotation: Rotation, allowed: Tensor) -> Tensor:
        x = x.add(self.first(x), alpha=0.5)
        branches = torch.cat([self.attention(x, rotation, allowed), self.local(x, valid)], dim=-1)
        x = x + self.merge(branches + self.merge_conv(branches, valid))
        return self.norm(x.add(self.last(x), alpha=0.5))


class Encoder(nn.Module):
    """Features (N, T, bins) to states. No statistic spans a batch, so a clip gives the same states in any."""

    def __init__(self, bins: int, settings: EncoderSettings) -> None:
        super().__init__()
        self.settings = settings
        self.front = Conv2dFront(bins, settings.front_channels, settings.width)
        self.entry = nn.Sequential(nn.LayerNorm(settings.width), Dropout(settings.dropout))
        self.blocks = nn.ModuleList(EBranchformerBlock(settings) for _ in range(settings.layers))

    def forward(self, features: Tensor, lengths: Tensor) -> Encoded:
        x = self.entry(self.front(features).float())
        lengths = self.front.output_length(lengths).clamp(min=0)
        frames = x.shape[1]
        valid = length_mask(lengths, frames)
        allowed = length_mask(lengths.clamp(min=1), frames)[:, None, None]  # an empty clip still needs a key
        if self.settings.chunk:
            chunks = torch.arange(frames, device=x.device) // self.settings.chunk
            allowed = allowed & (chunks <= chunks[:, None])
        rotation = sinusoids(frames, self.settings.width // self.settings.heads, x.device)
        layers = []
        for block in self.blocks:
            x = block(x, valid, rotation, allowed)
            layers.append(x)
        return Encoded(x, lengths, layers)
