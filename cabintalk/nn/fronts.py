"""Front modules: features (N, T, bins) to a quarter as many frames of the encoder's width.

Images are (N, channels, T, bins), held channels-last.
"""

from typing import TypeVar

from torch import Tensor, nn
from torch.nn import functional

from cabintalk.nn.layers import length_mask

Length = TypeVar("Length", int, Tensor)
STRIDE = 4
REACH = 7  # input frames under one output frame of conv2d and the gated front


class Conv2dFront(nn.Module):
    """Two unpadded 3x3 convolutions of stride 2. Output frame t covers input frames 4t to 4t + 6."""

    def __init__(self, bins: int, channels: int, width: int) -> None:
        super().__init__()
        self.convs = nn.Sequential(*self._layer(1, channels), *self._layer(channels, channels))
        self.output = nn.Linear(channels * self.output_length(bins), width)

    @staticmethod
    def _layer(inputs: int, outputs: int) -> list[nn.Module]:
        return [nn.Conv2d(inputs, outputs, 3, 2), nn.ReLU(inplace=True)]

    @staticmethod
    def output_length(frames: Length) -> Length:
        """Below 1 for fewer than 7 frames."""
        return ((frames - 1) // 2 - 1) // 2

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        return self.output(_as_frames(self.convs(_as_image(features))))


class GatedConv(nn.Conv2d):
    """A convolution, multiplied by the sigmoid of a second one."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3, 2)
        self.gate = nn.Conv2d(inputs, outputs, 3, 2)

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input) * self.gate(input).sigmoid()


class GatedFront(Conv2dFront):
    """conv2d with a gate in place of each ReLU."""

    @staticmethod
    def _layer(inputs: int, outputs: int) -> list[nn.Module]:
        return [GatedConv(inputs, outputs), nn.Identity()]  # numbered as conv2d's, so it can start from them


class VggFront(nn.Module):
    """Twice: two padded 3x3 convolutions, then 2x2 max pooling. The first pair has half of the channels."""

    def __init__(self, bins: int, channels: int, width: int) -> None:
        super().__init__()
        half = -(-channels // 2)
        sizes = (1, half), (half, half), (half, channels), (channels, channels)
        self.layers = nn.ModuleList(nn.Conv2d(inputs, outputs, 3, padding=1) for inputs, outputs in sizes)
        self.output = nn.Linear(channels * self.output_length(bins), width)

    @staticmethod
    def output_length(frames: Length) -> Length:
        return (frames + STRIDE - 1) // STRIDE

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        image = _without_padding(_as_image(features), lengths)
        for number, layer in enumerate(self.layers):
            image = _without_padding(layer(image), lengths).relu_()  # padding is then never a pool's maximum
            if number % 2:
                image, lengths = functional.max_pool2d(image, 2, ceil_mode=True), (lengths + 1) // 2
        return self.output(_as_frames(image))


FRONTS: dict[str, type[Conv2dFront | VggFront]] = {"conv2d": Conv2dFront, "gated": GatedFront, "vgg": VggFront}


def _as_image(features: Tensor) -> Tensor:
    return features[..., None].permute(0, 3, 1, 2)


def _as_frames(image: Tensor) -> Tensor:
    return image.permute(0, 2, 3, 1).flatten(2)


def _without_padding(image: Tensor, lengths: Tensor) -> Tensor:
    frames = image.permute(0, 2, 3, 1)
    return (frames * length_mask(lengths, frames.shape[1])[..., None, None].to(image.dtype)).permute(0, 3, 1, 2)
