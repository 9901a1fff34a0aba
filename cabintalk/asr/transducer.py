"""The transducer head: a stateless predictor and a joiner, as icefall exports them."""

import importlib
import logging

import torch
from torch import Tensor, nn
from torch.nn import functional

from cabintalk.asr.heads import favour_blank, with_blank_boost
from cabintalk.asr.settings import ModelSettings, TransducerSettings
from cabintalk.asr.transducer_loss import transducer_losses
from cabintalk.data.tokens import BLANK
from cabintalk.errors import InputError
from cabintalk.nn.encoder import Encoded
from cabintalk.nn.layers import Dropout, Scheduled

log = logging.getLogger(__name__)


class Predictor(nn.Module):
    """From the last few tokens (..., context). The first is blank, and -1 stands before it."""

    def __init__(self, vocabulary: int, settings: TransducerSettings) -> None:
        super().__init__()
        width = settings.width
        self.embedding = nn.Embedding(vocabulary, width)
        layers = nn.Linear(settings.context * width, width), nn.ReLU(), nn.Linear(width, width)
        self.mix = nn.Sequential(Dropout(settings.dropout), *layers)

    def forward(self, contexts: Tensor) -> Tensor:
        return self.mix((self.embedding(contexts.clamp(min=0)) * (contexts >= 0)[..., None]).flatten(-2))


class Joiner(nn.Module):
    def __init__(self, vocabulary: int, width: int) -> None:
        super().__init__()
        self.output = favour_blank(nn.Linear(width, vocabulary))

    def forward(self, heard: Tensor, predicted: Tensor) -> Tensor:
        return self.output((heard + predicted).tanh())


class TransducerHead(Scheduled):
    use_k2 = False

    def __init__(self, vocabulary: int, settings: ModelSettings) -> None:
        super().__init__()
        self.settings, width = settings.transducer, settings.transducer.width
        self.project = nn.Linear(settings.encoder.width, width)
        self.predictor, self.joiner = Predictor(vocabulary, self.settings), Joiner(vocabulary, width)
        self.acoustic = favour_blank(nn.Linear(settings.encoder.width, vocabulary))
        self.linguistic = nn.Linear(width, vocabulary)

    def choose_loss(self) -> None:
        self.use_k2, absence = False, "`transducer.loss` asks for it"
        if self.settings.loss != "own":
            try:
                self.use_k2 = bool(importlib.import_module("k2"))
            except (ImportError, OSError) as error:
                absence = f"k2 does not import ({error})"
        if self.settings.loss == "k2" and not self.use_k2:
            raise InputError(f"{absence}; install the k2 wheel for this torch, or set `transducer.loss: auto`")
        log.info("transducer loss: %s", "k2's" if self.use_k2 else f"our own recursion, as {absence}")

    def forward(self, encoded: Encoded, targets: Tensor, target_lengths: Tensor) -> Tensor:
        settings = self.settings
        missing, boost = max(0, targets.shape[1] - encoded.states.shape[1]), encoded.blank_boost
        states = functional.pad(encoded.states, (0, 0, 0, missing))
        boost = None if boost is None else functional.pad(boost, (0, missing))
        history = functional.pad(functional.pad(targets, (1, 0), value=BLANK), (settings.context - 1, 0), value=-1)
        heard, predicted = self.project(states), self.predictor(history.unfold(1, settings.context, 1))
        acoustic = with_blank_boost(self.acoustic(states).float(), boost)  # so that pruning sees the gate too
        linguistic = self.linguistic(predicted).float()
        device, reduced = states.device.type, torch.is_autocast_enabled(states.device.type)

        def join(ranges: Tensor) -> Tensor:
            kept = predicted.gather(1, ranges.flatten(1)[..., None].expand(-1, -1, settings.width))
            with torch.autocast(device, torch.bfloat16, enabled=reduced):
                logits = self.joiner(heard[:, :, None], kept.unflatten(1, ranges.shape[1:])).float()
            return with_blank_boost(logits, boost)

        with torch.autocast(device, enabled=False):
            frames = encoded.lengths.maximum(target_lengths).clamp(min=1)  # a warp of time may leave too few
            options = settings.prune_range, settings.lm_only_scale, self.use_k2
            simple, pruned = transducer_losses(acoustic, linguistic, join, targets, frames, target_lengths, *options)
        warm = self.ramp(0, settings.warmup)  # pruning follows the simple joiner, which must learn first
        return (1 - 0.5 * warm) * simple + (0.1 + 0.9 * warm) * pruned
