"""Small layers."""

import torch
from torch import Tensor, nn
from torch.nn import functional

Past = dict[nn.Module, list[Tensor]]  # what each layer keeps of a stream's earlier frames


def length_mask(lengths: Tensor, frames: int) -> Tensor:
    """(N, T), true on the frames that are not padding."""
    return torch.arange(frames, device=lengths.device) < lengths[:, None]


class Scheduled(nn.Module):
    """A module that changes over the run. The trainer keeps `progress` at the share of the run that is done."""

    progress = 1.0

    def ramp(self, start: float, end: float) -> float:
        """0 until `start`, and 1 from `end` on."""
        return 1.0 if self.progress >= end else max(0.0, self.progress - start) / (end - start)


class Dropout(nn.Module):
    """Dropout that takes four 16-bit draws from each random number, as the CPU's generator is the slow part."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, x: Tensor) -> Tensor:
        if x.device.type != "cpu" or not self.training or self.rate == 0:
            return functional.dropout(x, self.rate, self.training)
        bits = torch.empty(x.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        keep = bits.view(torch.int16)[: x.numel()].view(x.shape) >= int(self.rate * 2**16) - 2**15
        return x * keep.to(x.dtype).mul_(1 / (1 - self.rate))


class FeedForward(nn.Sequential):
    def __init__(self, width: int, hidden: int, dropout: float) -> None:
        super().__init__(
            nn.LayerNorm(width),
            nn.Linear(width, hidden),
            nn.SiLU(),
            nn.Linear(hidden, width),
            Dropout(dropout),
        )


class DepthwiseConv(nn.Module):
    """A convolution over time, for each channel alone. Padding is zeroed first, so a batch changes nothing."""

    def __init__(self, channels: int, kernel: int, causal: bool) -> None:
        super().__init__()
        self.padding = kernel - 1 if causal else kernel // 2
        self.conv = nn.Conv2d(channels, channels, (kernel, 1), padding=(self.padding, 0), groups=channels)

    def forward(self, x: Tensor, valid: Tensor, past: Past | None = None) -> Tensor:
        """With `past`, a causal one goes on from the frames of earlier calls."""
        x, frames = x * valid[..., None], x.shape[1]
        if past is not None:
            x = torch.cat([*past.get(self, []), x], dim=1)
            past[self] = [x[:, max(0, x.shape[1] - self.padding) :]]
        # (N, T, C) in memory is a channels-last image (N, C, T, 1). On a CPU that trains four times
        # faster than (N, C, 1, T) or Conv1d.
        image = x[:, :, None].permute(0, 3, 1, 2)
        return self.conv(image).permute(0, 2, 3, 1)[:, x.shape[1] - frames : x.shape[1], 0]
