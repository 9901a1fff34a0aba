"""Heads on the encoder. Calling one gives its loss, summed over the batch."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from cabintalk.asr.settings import ModelSettings
from cabintalk.data.tokens import BLANK, EDGE
from cabintalk.nn.decoder import TransformerDecoder
from cabintalk.nn.encoder import Encoded
from cabintalk.nn.layers import length_mask
from cabintalk.nn.lstm_decoder import LstmDecoder

IGNORED = -100
BLANK_ODDS = 8
DECODERS: dict[str, Callable[..., Any]] = {"transformer": TransformerDecoder, "lstm": LstmDecoder}


def favour_blank(output: nn.Linear) -> nn.Linear:
    """Most frames are blank. Left to learn that, an encoder makes all frames alike, and may never recover."""
    nn.init.constant_(output.bias[BLANK : BLANK + 1], math.log(output.out_features * BLANK_ODDS))
    return output


def with_blank_boost(logits: Tensor, boost: Tensor | None) -> Tensor:
    """`boost` has the first axes of `logits`, whose last is the vocabulary."""
    if boost is None:
        return logits
    boost = boost.reshape(*boost.shape, *[1] * (logits.dim() - boost.dim()))
    return logits + functional.pad(boost, (BLANK, logits.shape[-1] - 1 - BLANK))


def ctc_cost(log_probs: Tensor, lengths: Tensor, targets: Tensor, target_lengths: Tensor) -> Tensor:
    """A clip that is too short for its targets, as after a warp of time, costs nothing."""
    return functional.ctc_loss(log_probs.transpose(0, 1), targets, lengths, target_lengths, BLANK, "sum", True)


class CtcHead(nn.Module):
    def __init__(self, vocabulary: int, settings: ModelSettings) -> None:
        super().__init__()
        self.output = favour_blank(nn.Linear(settings.encoder.width, vocabulary))

    def log_probs(self, states: Tensor, blank_boost: Tensor | None = None) -> Tensor:
        return with_blank_boost(self.output(states).float(), blank_boost).log_softmax(-1)

    def forward(self, encoded: Encoded, targets: Tensor, target_lengths: Tensor) -> Tensor:
        return ctc_cost(self.log_probs(encoded.states, encoded.blank_boost), encoded.lengths, targets, target_lengths)


class AttentionHead(nn.Module):
    def __init__(self, vocabulary: int, settings: ModelSettings) -> None:
        super().__init__()
        self.smoothing = settings.label_smoothing
        self.decoder = DECODERS[settings.decoder.kind](vocabulary, settings.encoder, settings.decoder)

    def forward(self, encoded: Encoded, targets: Tensor, target_lengths: Tensor) -> Tensor:
        return self.costs(encoded, targets, target_lengths, self.smoothing).sum()

    def costs(self, encoded: Encoded, targets: Tensor, target_lengths: Tensor, smoothing: float = 0.0) -> Tensor:
        """Minus the log-probability of each row of `targets` and of the end after it. A clip may have several rows."""
        state = self.decoder.begin(encoded.states, encoded.lengths)
        logits = self.decoder(functional.pad(targets, (1, 0), value=EDGE), state)
        wanted = functional.pad(targets, (0, 1)).scatter(1, target_lengths[:, None], EDGE)
        wanted = torch.where(length_mask(target_lengths + 1, wanted.shape[1]), wanted, IGNORED)
        costs = functional.cross_entropy(
            logits.float().flatten(0, 1),
            wanted.flatten(),
            ignore_index=IGNORED,
            reduction="none",
            label_smoothing=smoothing,
        )
        return costs.view(wanted.shape).sum(1)


class LanguageClassifier(nn.Module):
    def __init__(self, languages: int, settings: ModelSettings) -> None:
        super().__init__()
        width = settings.encoder.width
        self.frames, self.output = nn.Sequential(nn.Linear(width, width), nn.ReLU()), nn.Linear(width, languages)

    def forward(self, encoded: Encoded) -> Tensor:
        """Logits (N, languages), from the mean over the clip."""
        lengths = encoded.lengths.clamp(min=1)
        frames = self.frames(encoded.states) * length_mask(lengths, encoded.states.shape[1])[..., None]
        return self.output(frames.sum(1) / lengths[:, None]).float()
