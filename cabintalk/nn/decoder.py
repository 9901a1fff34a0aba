"""A Transformer decoder over encoder states."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from cabintalk.nn.attention import CrossAttention, KeyValue, Rotation, SelfAttention, sinusoids
from cabintalk.nn.layers import Dropout, FeedForward, length_mask
from cabintalk.nn.settings import DecoderSettings, EncoderSettings


@dataclass
class DecoderState:
    """For N clips with K hypotheses each, whose rows are clip by clip."""

    memory: list[KeyValue]  # of each block, for the N clips
    heard: Tensor
    past: list[list[Tensor]]  # each block's keys and values of the tokens so far, for the N * K rows
    position: int = 0

    def keep(self, rows: Tensor) -> None:
        self.past = [[part[rows] for part in own] for own in self.past]


class DecoderBlock(nn.Module):
    def __init__(self, width: int, heads: int, settings: DecoderSettings) -> None:
        super().__init__()
        self.attention = SelfAttention(width, heads)
        self.cross = CrossAttention(width, heads)
        self.feed_forward = FeedForward(width, settings.feed_forward, settings.dropout)
        self.dropout = Dropout(settings.dropout)

    def forward(
        self, x: Tensor, rotation: Rotation, earlier: Tensor, past: list[Tensor], memory: KeyValue, heard: Tensor
    ) -> Tensor:
        x = x + self.dropout(self.attention(x, rotation, earlier, past))
        x = x + self.dropout(self.cross(x, memory, heard))
        return x + self.feed_forward(x)


class TransformerDecoder(nn.Module):
    def __init__(self, vocabulary: int, encoder: EncoderSettings, settings: DecoderSettings) -> None:
        super().__init__()
        width, heads = encoder.width, encoder.heads
        self.head_size = width // heads
        self.embedding = nn.Embedding(vocabulary, width)
        self.blocks = nn.ModuleList(DecoderBlock(width, heads, settings) for _ in range(settings.layers))
        self.output = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, vocabulary))

    def begin(self, memory: Tensor, lengths: Tensor) -> DecoderState:
        # Rotation leaves no absolute position in the encoder's states, and the decoder needs their order.
        memory, heard = memory + _positions(memory), length_mask(lengths.clamp(min=1), memory.shape[1])[:, None, None]
        crosses = [module for module in self.modules() if isinstance(module, CrossAttention)]
        return DecoderState([cross.remember(memory) for cross in crosses], heard, [[] for _ in self.blocks])

    def forward(self, tokens: Tensor, state: DecoderState) -> Tensor:
        """Logits (rows, U, vocabulary) for the token after each of `tokens` (rows, U), which the state then holds."""
        count, first = tokens.shape[1], state.position
        rotation = sinusoids(count, self.head_size, tokens.device, first)
        earlier = torch.ones(count, first + count, dtype=torch.bool, device=tokens.device).tril(first)
        x = self.embedding(tokens)
        x = x + _positions(x, first)
        for block, past, memory in zip(self.blocks, state.past, state.memory, strict=True):
            x = block(x, rotation, earlier, past, memory, state.heard)
        state.position += count
        return self.output(x)


def _positions(x: Tensor, first: int = 0) -> Tensor:
    cosine, sine = sinusoids(x.shape[1], x.shape[2], x.device, first)
    half = x.shape[2] // 2
    return torch.cat([cosine[:, half:], sine[:, half:]], dim=1)
