"""Encoder blocks. They give their shared parts the same names, so one can start from the other."""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from cabintalk.nn.attention import Rotation, SelfAttention
from cabintalk.nn.layers import DepthwiseConv, Dropout, FeedForward, Past
from cabintalk.nn.settings import EncoderSettings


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

    def forward(self, x: Tensor, valid: Tensor, past: Past | None) -> Tensor:
        content, gate = functional.gelu(self.expand(self.norm(x))).chunk(2, dim=-1)
        return self.output(content * self.gate(self.gate_norm(gate), valid, past))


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

    def forward(self, x: Tensor, valid: Tensor, rotation: Rotation, allowed: Tensor, past: Past | None) -> Tensor:
        x = x.add(self.first(x), alpha=0.5)
        attended = self.attention(x, rotation, allowed, _kept(self.attention, past))
        branches = torch.cat([attended, self.local(x, valid, past)], dim=-1)
        x = x + self.merge(branches + self.merge_conv(branches, valid, past))
        return self.norm(x.add(self.last(x), alpha=0.5))


class ConvolutionModule(nn.Module):
    """The Conformer's, with a layer norm where the paper has batch statistics."""

    def __init__(self, settings: EncoderSettings) -> None:
        super().__init__()
        width = settings.width
        self.expand = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GLU())
        self.conv = DepthwiseConv(width, settings.kernel, settings.causal)
        self.output = nn.Sequential(nn.LayerNorm(width), nn.SiLU(), nn.Linear(width, width))

    def forward(self, x: Tensor, valid: Tensor, past: Past | None) -> Tensor:
        return self.output(self.conv(self.expand(x), valid, past))


class ConformerBlock(nn.Module):
    def __init__(self, settings: EncoderSettings) -> None:
        super().__init__()
        self.first = FeedForward(settings.width, settings.feed_forward, settings.dropout)
        self.attention = SelfAttention(settings.width, settings.heads)
        self.convolution = ConvolutionModule(settings)
        self.dropout = Dropout(settings.dropout)
        self.last = FeedForward(settings.width, settings.feed_forward, settings.dropout)
        self.norm = nn.LayerNorm(settings.width)

    def forward(self, x: Tensor, valid: Tensor, rotation: Rotation, allowed: Tensor, past: Past | None) -> Tensor:
        x = x.add(self.first(x), alpha=0.5)
        x = x + self.dropout(self.attention(x, rotation, allowed, _kept(self.attention, past)))
        x = x + self.dropout(self.convolution(x, valid, past))
        return self.norm(x.add(self.last(x), alpha=0.5))


class TransformerBlock(nn.Module):
    def __init__(self, settings: EncoderSettings) -> None:
        super().__init__()
        self.attention = SelfAttention(settings.width, settings.heads)
        self.last = FeedForward(settings.width, settings.feed_forward, settings.dropout)

    def forward(self, x: Tensor, rotation: Rotation, allowed: Tensor) -> Tensor:
        x = x + self.attention(x, rotation, allowed)
        return x + self.last(x)


class BlstmBlock(nn.Module):
    """An LSTM in each direction and a projection, beside a shortcut. Each clip is reversed within its own length."""

    def __init__(self, settings: EncoderSettings) -> None:
        super().__init__()
        self.ahead, self.back = (nn.LSTM(settings.width, settings.width, batch_first=True) for _ in range(2))
        self.merge = nn.Sequential(nn.Linear(2 * settings.width, settings.width), Dropout(settings.dropout))
        self.norm = nn.LayerNorm(settings.width)

    def forward(self, x: Tensor, valid: Tensor, *_: object) -> Tensor:
        times = torch.arange(x.shape[1], device=x.device)
        mirror = torch.where(valid, valid.sum(1, keepdim=True) - 1 - times, times)[..., None].expand_as(x)
        both = self.ahead(x)[0], self.back(x.gather(1, mirror))[0].gather(1, mirror)
        return self.norm(x + self.merge(torch.cat(both, dim=-1)))


def _kept(layer: nn.Module, past: Past | None) -> list[Tensor] | None:
    return None if past is None else past.setdefault(layer, [])


BLOCKS = {"ebranchformer": EBranchformerBlock, "conformer": ConformerBlock, "blstm": BlstmBlock}
