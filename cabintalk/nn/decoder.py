"""A Transformer decoder over encoder states."""

import torch
from torch import Tensor, nn

from cabintalk.nn.attention import CrossAttention, Rotation, SelfAttention, sinusoids
from cabintalk.nn.layers import Dropout, FeedForward, length_mask
from cabintalk.nn.settings import DecoderSettings


class DecoderBlock(nn.Module):
    def __init__(self, width: int, heads: int, settings: DecoderSettings) -> None:
        super().__init__()
        self.attention = SelfAttention(width, heads)
        self.cross = CrossAttention(width, heads)
        self.feed_forward = FeedForward(width, settings.feed_forward, settings.dropout)
        self.dropout = Dropout(settings.dropout)

    def forward(self, x: Tensor, rotation: Rotation, earlier: Tensor, memory: Tensor, heard: Tensor) -> Tensor:
        x = x + self.dropout(self.attention(x, rotation, earlier))
        x = x + self.dropout(self.cross(x, memory, heard))
        return x + self.feed_forward(x)


class TransformerDecoder(nn.Module):
    def __init__(self, vocabulary: int, width: int, heads: int, settings: DecoderSettings) -> None:
        super().__init__()
        self.head_size = width // heads
        self.embedding = nn.Embedding(vocabulary, width)
        self.blocks = nn.ModuleList(DecoderBlock(width, heads, settings) for _ in range(settings.layers))
        self.output = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, vocabulary))

    def forward(self, tokens: Tensor, memory: Tensor, memory_lengths: Tensor) -> Tensor:
        """Logits (N, U, vocabulary) for the token after each of `tokens` (N, U)."""
        count = tokens.shape[1]
        rotation = sinusoids(count, self.head_size, tokens.device)
        earlier = torch.ones(count, count, dtype=torch.bool, device=tokens.device).tril()
        heard = length_mask(memory_lengths.clamp(min=1), memory.shape[1])[:, None, None]
        # Rotation leaves no absolute position in the encoder's states, and the decoder needs their order.
        x, memory = self.embedding(tokens), memory + _positions(memory)
        x = x + _positions(x)
        for block in self.blocks:
            x = block(x, rotation, earlier, memory, heard)
        return self.output(x)


def _positions(x: Tensor) -> Tensor:
    cosine, sine = sinusoids(x.shape[1], x.shape[2], x.device)
    half = x.shape[2] // 2
    return torch.cat([cosine[:, half:], sine[:, half:]], dim=1)
