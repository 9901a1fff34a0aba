"""Audio to words with one of our own models."""

import logging
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from cabintalk.asr.alignment import Aligned, align
from cabintalk.asr.experiment import Experiment
from cabintalk.asr.frame_search import ctc_search, transducer_search
from cabintalk.asr.guides import make_guides
from cabintalk.asr.joint_search import joint_search, rescore
from cabintalk.asr.model import model_inputs
from cabintalk.asr.prefixes import Hypothesis, PrefixTree
from cabintalk.asr.recogniser import Clip, Recogniser
from cabintalk.asr.settings import SearchSettings
from cabintalk.asr.transcript import Alternative, Piece
from cabintalk.data.fbank import FRAME_SHIFT, fbank
from cabintalk.data.tokens import join_words
from cabintalk.data.transcripts import TimedWord
from cabintalk.errors import InputError
from cabintalk.nn.encoder import Encoded
from cabintalk.nn.fronts import STRIDE
from cabintalk.training.hardware import describe_software, named_device

BEAM = 8
STATE_SECONDS = STRIDE * FRAME_SHIFT
LONGEST_TOKEN = 8  # states by which a word may outlast the start of its last token
NEEDED_HEAD = {"transducer": "transducer", "rescoring": "attention", "joint": "attention", "ctc": "ctc"}

log = logging.getLogger(__name__)


class TrainedRecogniser(Recogniser):
    batch_seconds = 80.0

    def __init__(self, experiment: Path, settings: SearchSettings) -> None:
        self.settings, self.device = settings, named_device(settings.device)
        self.model, self.tokens = Experiment(experiment).load()
        self.model.to(self.device)
        possible = [name for name, head in NEEDED_HEAD.items() if head in self.model.heads]
        self.method = possible[0] if settings.search == "auto" else settings.search
        if self.method not in possible:
            raise InputError(f"{experiment} has no head for --search {self.method}; take {' or '.join(possible)}")
        self.guides = make_guides(settings, self.tokens, self.model.settings.units)
        log.info("%s search; %s", self.method, describe_software(self.device))

    @torch.inference_mode()
    def recognise(self, batch: list[Clip]) -> list[Piece]:
        samples = [clip.samples for clip in batch]
        inputs = model_inputs([fbank(own) for own in samples], samples if self.model.ssl else ())
        encoded = self.model.encode(**{name: value.to(self.device) for name, value in inputs.items()})
        log_probs, lengths = self.model.ctc.log_probs(encoded.states), encoded.lengths.cpu().numpy()
        lists = self.search(encoded, log_probs)
        places = align(log_probs.cpu().numpy(), lengths, [own[0].tokens for own in lists])
        return [
            Piece(self._timed_words(own[0].tokens, aligned, length), list(map(self._alternative, own)))
            for own, aligned, length in zip(lists, places, lengths.tolist(), strict=True)
        ]

    def search(self, encoded: Encoded, log_probs: Tensor) -> list[list[Hypothesis]]:
        model, beam, weight = self.model, self.settings.beam or BEAM, self.settings.ctc_weight
        tree = PrefixTree(len(self.tokens), self.guides)
        if self.method == "transducer":
            return transducer_search(model.transducer, encoded.states, encoded.lengths, beam, tree)
        if self.method == "joint":
            return joint_search(model.attention, encoded, log_probs, beam, weight, tree)
        lists = ctc_search(log_probs, encoded.lengths, beam, tree)
        return rescore(model.attention, encoded, lists, weight) if self.method == "rescoring" else lists

    def _alternative(self, hypothesis: Hypothesis) -> Alternative:
        text = join_words(word.text for word in self.tokens.words(hypothesis.tokens))
        return Alternative(
            text, round(hypothesis.score, 4), {name: round(own, 4) for name, own in hypothesis.parts.items()}
        )

    def _timed_words(self, tokens: Sequence[int], aligned: list[Aligned], frames: int) -> list[TimedWord]:
        """A word's confidence is the peak CTC probability of its weakest token."""
        edges = [*(token.start for token in aligned), frames]
        return [
            TimedWord(
                word.text,
                edges[word.first] * STATE_SECONDS,
                min(edges[word.last + 1], edges[word.last] + LONGEST_TOKEN) * STATE_SECONDS,
                min(token.peak for token in aligned[word.first : word.last + 1]),
            )
            for word in self.tokens.words(tokens)
        ]
