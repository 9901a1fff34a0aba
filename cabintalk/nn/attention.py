"""Multi-head attention. Positions are relative, by rotation of queries and keys."""

import torch
from torch import Tensor, nn
from torch.nn import functional

Rotation = tuple[Tensor, Tensor]
KeyValue = tuple[Tensor, Tensor]  # each (N, heads, T, C / heads)


def sinusoids(frames: int, size: int, device: torch.device, first: int = 0) -> Rotation:
    """Cosines and signed sines (T, size) of each position's angles."""
    rates = 10000 ** -(torch.arange(size // 2, device=device) / (size // 2))
    angles = torch.arange(first, first + frames, device=device)[:, None] * rates
    return angles.cos().repeat(1, 2), torch.cat([-angles.sin(), angles.sin()], dim=1)


class SelfAttention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(width)
        self.project = nn.Linear(width, 3 * width)
        self.output = nn.Linear(width, width)

    def forward(self, x: Tensor, rotation: Rotation, allowed: Tensor, past: list[Tensor] | None = None) -> Tensor:
        """`allowed` broadcasts to (N, heads, T, keys), and is true where a query may see a key.

        `past` holds the keys and values of earlier calls, and gets these added.
        """
        query, key, value = (_split(part, self.heads) for part in self.project(self.norm(x)).chunk(3, dim=-1))
        key = _rotate(key, rotation)
        if past:
            key, value = torch.cat([past[0], key], dim=2), torch.cat([past[1], value], dim=2)
        if past is not None:
            past[:] = key, value
        return self.output(_attend(_rotate(query, rotation), key, value, allowed))


class CrossAttention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(width)
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)
        self.output = nn.Linear(width, width)

    def remember(self, memory: Tensor, rotation: Rotation | None = None) -> KeyValue:
        key, value = (_split(part, self.heads) for part in self.key_value(memory).chunk(2, dim=-1))
        return _rotate(key, rotation) if rotation else key, value

    def forward(self, x: Tensor, memory: KeyValue, allowed: Tensor, rotation: Rotation | None = None) -> Tensor:
        """`x` may have several rows for each of the memory's. `rotation` is for sequences that share times."""
        query = _split(self.query(self.norm(x)).reshape(memory[0].shape[0], -1, x.shape[2]), self.heads)
        return self.output(_attend(_rotate(query, rotation) if rotation else query, *memory, allowed)).view(x.shape)


def _split(x: Tensor, heads: int) -> Tensor:
    return x.unflatten(-1, (heads, -1)).transpose(1, 2)  # (N, heads, T, C / heads)


def _rotate(x: Tensor, rotation: Rotation) -> Tensor:
    cosine, sine = (part.to(x.dtype) for part in rotation)
    return torch.addcmul(x * cosine, x.roll(x.shape[-1] // 2, dims=-1), sine)


def _attend(query: Tensor, key: Tensor, value: Tensor, allowed: Tensor) -> Tensor:
    if query.device.type == "cpu" and query.requires_grad:  # the fused kernel's backward pass is slow there
        scores = (query * query.shape[-1] ** -0.5) @ key.transpose(2, 3)
        mixed = (scores + torch.where(allowed, 0, -torch.inf).to(scores.dtype)).softmax(-1) @ value
    else:
        mixed = functional.scaled_dot_product_attention(query, key, value, allowed)
    return mixed.transpose(1, 2).flatten(2)
