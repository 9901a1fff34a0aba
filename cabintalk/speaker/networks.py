"""The x-vector TDNN and ECAPA-TDNN, on MFCC, fbank, PCEN or an SSL model's layers."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from cabintalk.nn.layers import length_mask
from cabintalk.nn.spec_augment import spec_augment
from cabintalk.nn.ssl import LayerMix, SslEncoder
from cabintalk.speaker.features import frame_width
from cabintalk.speaker.layers import (
    AngularMargin,
    AttentivePooling,
    BatchNorm,
    Pcen,
    TimeDelay,
    mean_over_time,
    weighted_statistics,
)
from cabintalk.speaker.settings import RES2_GROUPS, NetworkSettings, SpeakerSettings


class Voice(NamedTuple):
    frames: Tensor  # (N, T / stride, pooled_channels), before pooling
    embedding: Tensor  # (N, embedding)


class Tdnn(nn.Module):
    """The layers of Kaldi's x-vector after the first."""

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__()
        width, pooled = settings.channels, settings.pooled_channels
        shapes = (width, 3, 2), (width, 3, 3), (width, 1, 1), (pooled, 1, 1)
        self.layers = nn.ModuleList(TimeDelay(width, *shape) for shape in shapes)
        self.output = nn.Linear(2 * pooled, settings.embedding)

    def forward(self, x: Tensor, valid: Tensor) -> Voice:
        for layer in self.layers:
            x = layer(x, valid)
        return Voice(x, self.output(weighted_statistics(x, valid / valid.sum(1, keepdim=True))))


class SeRes2Block(nn.Module):
    def __init__(self, width: int, dilation: int, attention: bool) -> None:
        super().__init__()
        group, squeezed = width // RES2_GROUPS, width // 4
        self.first, self.last = TimeDelay(width, width), TimeDelay(width, width)
        self.groups = nn.ModuleList(
            TimeDelay(group, group, 3, dilation, attention=attention) for _ in range(RES2_GROUPS - 1)
        )
        self.excite = nn.Sequential(nn.Linear(width, squeezed), nn.ReLU(), nn.Linear(squeezed, width), nn.Sigmoid())

    def forward(self, x: Tensor, valid: Tensor) -> Tensor:
        parts = list(self.first(x, valid).chunk(RES2_GROUPS, dim=-1))
        for number, layer in enumerate(self.groups, 1):
            parts[number] = layer(parts[number] + parts[number - 1] if number > 1 else parts[number], valid)
        y = self.last(torch.cat(parts, dim=-1), valid)
        return torch.addcmul(x, y, self.excite(mean_over_time(y, valid)))


class Ecapa(nn.Module):
    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__()
        width, pooled = settings.channels, settings.pooled_channels
        self.blocks = nn.ModuleList(SeRes2Block(width, n, settings.attention_convolution) for n in (2, 3, 4))
        self.merge = TimeDelay(3 * width, pooled)
        self.pooling = AttentivePooling(pooled, width // 4)
        self.output = nn.Sequential(BatchNorm(2 * pooled), nn.Linear(2 * pooled, settings.embedding))

    def forward(self, x: Tensor, valid: Tensor) -> Voice:
        outputs = [x := block(x, valid) for block in self.blocks]
        x = self.merge(torch.cat(outputs, dim=-1), valid)
        return Voice(x, self.output(self.pooling(x, valid)))


class SpeakerNetwork(nn.Module):
    """From padded `speaker_frames`, or an SSL model's stored layers, to a Voice."""

    def __init__(self, settings: SpeakerSettings, ssl: SslEncoder | None = None) -> None:
        super().__init__()
        self.settings, self.ssl = settings, ssl
        width, sizes = ssl.width if ssl else frame_width(settings.features), settings.network
        self.front = LayerMix(ssl.depth) if ssl else Pcen(width) if settings.features.kind == "pcen" else nn.Identity()
        self.norm = BatchNorm(width, affine=False)
        # An SSL model's frames already have their context.
        self.first = TimeDelay(width, sizes.channels, 1 if ssl else 5, stride=sizes.stride)
        self.body = Tdnn(sizes) if settings.model == "xvector" else Ecapa(sizes)

    def forward(self, inputs: Tensor, lengths: Tensor) -> Voice:
        if self.ssl and inputs.dim() == 2:
            inputs, lengths = self.ssl(inputs, lengths)
        x, features = self.front(inputs), self.settings.features
        valid = length_mask(lengths.clamp(min=1), x.shape[1])[..., None]
        if features.subtract_mean and features.kind != "mfcc":
            x = x - mean_over_time(x, valid)
        x = self.norm(x)
        if self.training:
            x = spec_augment(x, lengths, self.settings.augment.spec_augment)
        return self.body(self.first(x, valid), valid[:, :: self.first.stride])


class SpeakerClassifier(nn.Module):
    """What trains a network: a plain softmax over speakers for the x-vector, and AAM-softmax for ECAPA."""

    def __init__(self, network: SpeakerNetwork, speakers: int) -> None:
        super().__init__()
        self.network, sizes = network, network.settings.network
        size = sizes.embedding
        self.head: nn.Module = AngularMargin(size, speakers, sizes.margin, sizes.scale)
        if network.settings.model == "xvector":
            layers = nn.ReLU(), BatchNorm(size), nn.Linear(size, size), nn.ReLU(), BatchNorm(size)
            self.head = nn.Sequential(*layers, nn.Linear(size, speakers))

    def forward(self, inputs: Tensor, speakers: Tensor) -> dict[str, Tensor]:
        embeddings = self.network(inputs, torch.full_like(speakers, inputs.shape[1])).embedding
        logits = self.head(embeddings, speakers) if isinstance(self.head, AngularMargin) else self.head(embeddings)
        loss = functional.cross_entropy(logits.float(), speakers, reduction="sum")
        return {"loss": loss, "accuracy": (logits.argmax(1) == speakers).sum()}
