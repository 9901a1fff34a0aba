"""Networks that give an output for each frame from the frames round it: a DNN, a deep CNN and three kinds of TDNN.

None pads in time: (N, T + 2 * context, inputs) becomes (N, T, outputs).
"""

import itertools

import torch
from torch import Tensor, nn

from cabintalk.nn.layers import Dropout
from cabintalk.nn.settings import FrameNetworkSettings

BYPASS = 0.66  # of a factorised layer's input, in its output


class Spliced(nn.Linear):
    """A linear layer over `taps` frames that lie `spacing` apart."""

    def __init__(self, inputs: int, outputs: int, taps: int = 1, spacing: int = 1) -> None:
        super().__init__(taps * inputs, outputs)
        self.spacing, self.lost = spacing, (taps - 1) * spacing

    def forward(self, input: Tensor) -> Tensor:
        frames = input.shape[1] - self.lost
        taps = [input[:, first : first + frames] for first in range(0, self.lost + 1, self.spacing)]
        return super().forward(torch.cat(taps, dim=2) if self.lost else input)


class Factorised(nn.Module):
    """TDNN-F (Povey et al., 2018): through a narrow layer that a penalty keeps near semi-orthogonal, with a bypass."""

    def __init__(self, settings: FrameNetworkSettings, spacing: int) -> None:
        super().__init__()
        self.narrow = Spliced(settings.width, max(1, settings.width // 4), 2, spacing)
        self.widen = _hidden(Spliced(self.narrow.out_features, settings.width, 2, spacing), settings)

    def forward(self, x: Tensor) -> Tensor:
        return BYPASS * x[:, self.narrow.spacing : -self.narrow.spacing] + self.widen(self.narrow(x))

    def penalty(self) -> Tensor:
        product = (self.narrow.weight @ self.narrow.weight.T).float()
        return (product / product.diagonal().mean() - torch.eye(len(product), device=product.device)).square().mean()


class Recurrent(nn.LSTM):
    def forward(self, input: Tensor) -> Tensor:  # type: ignore[override]
        return input + super().forward(input)[0]


class Convolutions(nn.Module):
    """Over time and the last `bins` inputs, which are a spectrum. Any other inputs pass by."""

    def __init__(self, inputs: int, bins: int, settings: FrameNetworkSettings) -> None:
        super().__init__()
        self.bins, self.lost, layers = bins, (settings.kernel - 1) * len(settings.channels), list[nn.Module]()
        for number, sizes in enumerate(itertools.pairwise((1, *settings.channels))):
            stride = 2 if number < 2 or number % 2 else 1  # in frequency
            layers += [
                nn.Conv2d(*sizes, settings.kernel, (1, stride), (0, settings.kernel // 2)),
                nn.ReLU(inplace=True),
            ]
            bins = -(-bins // stride)
        self.layers, self.output = nn.Sequential(*layers), nn.Linear(bins * settings.channels[-1], settings.width // 4)
        self.norm, self.outputs = nn.LayerNorm(settings.width // 4), settings.width // 4 + inputs - self.bins

    def forward(self, x: Tensor) -> Tensor:
        image = self.layers(x[:, :, -self.bins :, None].contiguous().permute(0, 3, 1, 2))  # held channels-last
        found = self.norm(self.output(image.permute(0, 2, 3, 1).flatten(2)))
        return torch.cat([x[:, self.lost // 2 : x.shape[1] - self.lost // 2, : -self.bins], found], dim=2)


class FrameNetwork(nn.Sequential):
    def __init__(self, inputs: int, outputs: int, settings: FrameNetworkSettings, bins: int) -> None:
        """The last `bins` of the inputs are those that a DCNN convolves."""
        kind, width, layers = settings.kind, settings.width, list[nn.Module]()
        if kind == "dcnn":
            layers.append(front := Convolutions(inputs, bins, settings))
            inputs = front.outputs
        layers.append(_hidden(Spliced(inputs, width, settings.taps, settings.spacing), settings))
        for number in range(1, settings.layers):
            spacing = min(3, number + 1)
            if kind == "tdnn-f":
                layers.append(Factorised(settings, spacing))
            else:
                layers.append(_hidden(Spliced(width, width, 3 if "tdnn" in kind else 1, spacing), settings))
            if kind == "tdnn-lstm" and (settings.layers - number) % 2:
                layers.append(Recurrent(width, width, batch_first=True))
        super().__init__(*layers, nn.Linear(width, outputs))
        self.context = sum(own.lost for own in self.modules() if isinstance(own, Spliced | Convolutions)) // 2

    def penalty(self) -> Tensor | float:
        return sum(layer.penalty() for layer in self if isinstance(layer, Factorised))


def _hidden(linear: Spliced, settings: FrameNetworkSettings) -> nn.Module:
    return nn.Sequential(linear, nn.ReLU(), nn.LayerNorm(linear.out_features), Dropout(settings.dropout))
