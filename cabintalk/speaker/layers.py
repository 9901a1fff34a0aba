"""Layers of the speaker networks. Frames are (N, T, C); `valid` (N, T, 1) marks those that are not padding."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from cabintalk.nn.layers import Scheduled

SMOOTHING_BLOCK = 32  # frames that PCEN's recursion takes in one product
MARGIN_RISE = (0.1, 0.4)  # shares of the run between which the margin grows


def mean_over_time(x: Tensor, valid: Tensor) -> Tensor:
    return (x * valid.to(x.dtype)).sum(1, keepdim=True) / valid.sum(1, keepdim=True).to(x.dtype)


class BatchNorm(nn.BatchNorm1d):
    """Over the last axis. Training crops have no padding, and afterwards the statistics are fixed."""

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.flatten(0, -2)).view(input.shape)


class TimeDelay(nn.Module):
    """A dilated convolution, ReLU and batch norm. With `attention`, each frame weighs the kernel's taps."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int = 1, dilation: int = 1, stride: int = 1, attention: bool = False
    ) -> None:
        super().__init__()
        self.kernel, self.dilation, self.stride = kernel, dilation, stride
        self.attention = nn.Linear(kernel * inputs, kernel) if attention else None
        self.linear, self.norm = nn.Linear(kernel * inputs, outputs), BatchNorm(outputs)

    def forward(self, x: Tensor, valid: Tensor) -> Tensor:
        if self.kernel > 1:
            frames, reach = x.shape[1], self.kernel // 2 * self.dilation
            x = functional.pad(x * valid.to(x.dtype), (0, 0, reach, reach))
            x = torch.cat([x[:, at : at + frames : self.stride] for at in range(0, 2 * reach + 1, self.dilation)], -1)
        else:
            x = x[:, :: self.stride]
        if self.attention:
            weights = self.kernel * self.attention(x).softmax(-1).to(x.dtype)
            x = (x.unflatten(-1, (self.kernel, -1)) * weights[..., None]).flatten(2)
        return self.norm(self.linear(x).relu())


def weighted_statistics(x: Tensor, weights: Tensor) -> Tensor:
    """Mean and deviation over time (N, 2C), for weights that sum to 1."""
    weighted = x * weights.to(x.dtype)
    mean = weighted.sum(1, dtype=torch.float32)
    variance = (weighted * x).sum(1, dtype=torch.float32) - mean.square()
    return torch.cat([mean, variance.clamp(min=1e-4).sqrt()], dim=1)


class AttentivePooling(nn.Module):
    """Each channel attends to its own frames, knowing the whole clip's statistics."""

    def __init__(self, channels: int, hidden: int) -> None:
        super().__init__()
        self.local, self.whole = nn.Linear(channels, hidden), nn.Linear(2 * channels, hidden, bias=False)
        self.output = nn.Linear(hidden, channels)

    def forward(self, x: Tensor, valid: Tensor) -> Tensor:
        whole = weighted_statistics(x, valid / valid.sum(1, keepdim=True))
        logits = self.output((self.local(x) + self.whole(whole)[:, None]).tanh())
        return weighted_statistics(x, logits.masked_fill(~valid, -torch.inf).softmax(1))


class Pcen(nn.Module):
    """Per-channel energy normalisation of linear mel energies, with four learned values a band."""

    def __init__(self, bands: int) -> None:
        super().__init__()
        self.gain, self.root = nn.Parameter(torch.full((bands,), 0.96)), nn.Parameter(torch.full((bands,), 0.5))
        self.log_offset = nn.Parameter(torch.full((bands,), math.log(2)))
        self.smoothing_logit = nn.Parameter(torch.full((bands,), math.log(0.04 / 0.96)))

    def forward(self, energies: Tensor) -> Tensor:
        with torch.autocast(energies.device.type, enabled=False):
            gained = energies * (-self.gain.clamp(max=1) * (self.smoothed(energies) + 1e-12).log()).exp()
            root = self.root.clamp(0.01, 1)
            return (root * (gained + self.log_offset.exp()).log()).exp() - (root * self.log_offset).exp()

    def smoothed(self, energies: Tensor) -> Tensor:
        """M[t] = (1 - s) M[t - 1] + s E[t], starting from E[0]."""
        steps = torch.arange(SMOOTHING_BLOCK, device=energies.device)
        log_keep, lags = functional.logsigmoid(-self.smoothing_logit)[:, None, None], steps - steps[:, None]
        response = self.smoothing_logit.sigmoid()[:, None, None] * (log_keep * lags.clamp(min=0)).exp() * (lags >= 0)
        carried, bands = (log_keep * (steps + 1)).exp(), energies.permute(2, 0, 1)  # (bands, N, T)
        blocks = [bands[..., :1]]
        for block in bands.split(SMOOTHING_BLOCK, dim=2):
            size = block.shape[2]
            blocks.append(block @ response[:, :size, :size] + blocks[-1][..., -1:] * carried[..., :size])
        return torch.cat(blocks[1:], dim=2).permute(1, 2, 0)


class AngularMargin(Scheduled):
    """AAM-softmax's logits: the cosine to each speaker, with a margin added to the true speaker's angle."""

    def __init__(self, embedding: int, speakers: int, margin: float, scale: float) -> None:
        super().__init__()
        self.margin, self.scale = margin, scale
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(speakers, embedding)))

    def forward(self, embeddings: Tensor, speakers: Tensor) -> Tensor:
        with torch.autocast(embeddings.device.type, enabled=False):
            cosines = functional.normalize(embeddings.float()) @ functional.normalize(self.weight).T
        margin, own = self.margin * self.ramp(*MARGIN_RISE), cosines.gather(1, speakers[:, None])
        turned = own * math.cos(margin) - (1 - own.square()).clamp(min=1e-7).sqrt() * math.sin(margin)
        turned = torch.where(own > -math.cos(margin), turned, own - 1 + math.cos(margin))  # past pi it would rise
        return self.scale * cosines.scatter(1, speakers[:, None], turned)
