"""Heads on the encoder. Calling one gives its loss, summed over the batch."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from cabintalk.asr.settings import ModelSettings
from cabintalk.asr.tokens import BLANK, EDGE
from cabintalk.nn.decoder import TransformerDecoder
from cabintalk.nn.encoder import Encoded
from cabintalk.nn.layers import length_mask

IGNORED = -100
BLANK_ODDS = 8


class CtcHead(nn.Module):
    def __init__(self, vocabulary: int, settings: ModelSettings) -> None:
        super().__init__()
        self.output = nn.Linear(settings.encoder.width, vocabulary)
        # Most frames are blank. Left to learn that, the encoder does so by making all frames alike, and on
        # little data it may never recover.
        nn.init.constant_(self.output.bias[BLANK : BLANK + 1], math.log(vocabulary * BLANK_ODDS))

    def log_probs(self, states: Tensor) -> Tensor:
        return self.output(states).float().log_softmax(-1)

    def forward(self, encoded: Encoded, targets: Tensor, target_lengths: Tensor) -> Tensor:
        log_probs = self.log_probs(encoded.states).transpose(0, 1)
        return functional.ctc_loss(log_probs, targets, encoded.lengths, target_lengths, BLANK, reduction="sum")


class AttentionHead(nn.Module):
    def __init__(self, vocabulary: int, settings: ModelSettings) -> None:
        super().__init__()
        self.smoothing = settings.label_smoothing
        self.decoder = TransformerDecoder(vocabulary, settings.encoder.width, settings.encoder.heads, settings.decoder)

    def forward(self, encoded: Encoded, targets: Tensor, target_lengths: Tensor) -> Tensor:
        return self.costs(encoded, targets, target_lengths, self.smoothing).sum()

    def costs(self, encoded: Encoded, targets: Tensor, target_lengths: Tensor, smoothing: float = 0.0) -> Tensor:
        """(N,): minus the log-probability of each row of `targets` and of the end after it."""
        logits = self.decoder(functional.pad(targets, (1, 0), value=EDGE), encoded.states, encoded.lengths)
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
