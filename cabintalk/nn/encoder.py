"""The encoder: a front module, then Conformer, E-Branchformer or BLSTM blocks."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from cabintalk.nn.attention import sinusoids
from cabintalk.nn.blocks import BLOCKS
from cabintalk.nn.fronts import FRONTS
from cabintalk.nn.layers import Dropout, Past, length_mask
from cabintalk.nn.settings import EncoderSettings


class Encoded(NamedTuple):
    states: Tensor  # (N, T, C)
    lengths: Tensor  # (N,)
    layers: list[Tensor]  # each block's output
    blank_boost: Tensor | None = None  # (N, T), which the heads add to the blank's logit


class Encoder(nn.Module):
    """Features (N, T, bins) to states. No statistic spans a batch, so a clip gives the same states in any."""

    def __init__(self, bins: int, settings: EncoderSettings) -> None:
        super().__init__()
        self.settings = settings
        self.front = FRONTS[settings.front](bins, settings.front_channels, settings.width)
        self.entry = nn.Sequential(nn.LayerNorm(settings.width), Dropout(settings.dropout))
        self.blocks = nn.ModuleList(BLOCKS[settings.backbone](settings) for _ in range(settings.layers))

    def forward(
        self,
        features: Tensor,
        lengths: Tensor,
        bias: Callable[[Tensor], Tensor] | None = None,
        past: Past | None = None,
    ) -> Encoded:
        """`bias` changes the front module's frames. With `past`, the features are a stream's next chunk."""
        x = self.entry(self.front(features, lengths).float())
        x = bias(x) if bias else x
        lengths = self.front.output_length(lengths).clamp(min=0)
        frames, first = x.shape[1], int(past.get(self, [0])[0]) if past else 0
        valid, allowed = length_mask(lengths, frames), self.allowed(lengths, frames)
        if past is not None:
            past[self], allowed = [torch.tensor(first + frames)], valid.new_ones(1, 1)
        rotation = sinusoids(frames, self.settings.width // self.settings.heads, x.device, first)
        layers = []
        for block in self.blocks:
            x = block(x, valid, rotation, allowed, past)
            layers.append(x)
        return Encoded(x, lengths, layers)

    def allowed(self, lengths: Tensor, frames: int) -> Tensor:
        """Where a query may see a key; broadcasts to (N, heads, T, T). Even padding sees one, or it would be NaN."""
        allowed = length_mask(lengths.clamp(min=1), frames)[:, None, None]
        if self.settings.chunk:
            chunks = torch.arange(frames, device=lengths.device) // self.settings.chunk
            allowed = allowed & (chunks <= chunks[:, None])
        return allowed
