"""Audio to words with a trained model: CTC search, then rescoring by the attention decoder."""

import logging
from pathlib import Path

import numpy as np
import torch

from cabintalk.asr.experiment import Experiment
from cabintalk.asr.model import pad_features, pad_targets
from cabintalk.asr.recogniser import Clip, Recogniser
from cabintalk.asr.search import Hypothesis, prefix_beam_search
from cabintalk.asr.settings import SearchSettings
from cabintalk.asr.tokens import join_words
from cabintalk.asr.transcript import Alternative, Piece, TimedWord
from cabintalk.data.fbank import FRAME_SHIFT, fbank
from cabintalk.nn.encoder import Conv2dFront, Encoded
from cabintalk.training.hardware import describe_software, named_device

BEAM = 8
STATE_SECONDS = Conv2dFront.STRIDE * FRAME_SHIFT
LONGEST_TOKEN = 8  # states by which a word may outlast the start of its last token

log = logging.getLogger(__name__)


class TrainedRecogniser(Recogniser):
    def __init__(self, experiment: Path, settings: SearchSettings) -> None:
        self.settings, self.device = settings, named_device(settings.device)
        self.model, self.tokens = Experiment(experiment).load()
        self.model.to(self.device)
        log.info(describe_software(self.device))

    @torch.inference_mode()
    def recognise(self, batch: list[Clip]) -> list[Piece]:
        features, lengths = pad_features([fbank(clip.samples) for clip in batch])
        states, lengths, _ = self.model.encode(features.to(self.device), lengths.to(self.device))
        rows = zip(states, lengths, strict=True)
        return [self._search(Encoded(own[None, : int(length)], length[None], [])) for own, length in rows]

    def _search(self, encoded: Encoded) -> Piece:
        log_probs = self.model.ctc.log_probs(encoded.states)[0].cpu().numpy()
        hypotheses = prefix_beam_search(log_probs, self.settings.beam or BEAM)
        targets, lengths = pad_targets([hypothesis.tokens for hypothesis in hypotheses])
        costs = self.model.attention.costs(encoded, targets.to(self.device), lengths.to(self.device)).tolist()
        weight, ranked = self.settings.ctc_weight, []
        for hypothesis, cost in zip(hypotheses, costs, strict=True):
            text = join_words(word.text for word in self.tokens.words(hypothesis.tokens))
            parts = {"ctc": round(hypothesis.log_prob, 4), "attention": round(-cost, 4)}
            score = weight * hypothesis.log_prob - (1 - weight) * cost
            ranked.append((Alternative(text, round(score, 4), parts), hypothesis))
        ranked.sort(key=lambda pair: -pair[0].score)
        return Piece(self._timed_words(ranked[0][1], log_probs), [pair[0] for pair in ranked])

    def _timed_words(self, hypothesis: Hypothesis, log_probs: np.ndarray) -> list[TimedWord]:
        """A word's confidence is the peak CTC probability of its weakest token."""
        edges = [*hypothesis.frames, len(log_probs)]
        peaks = [log_probs[edges[i] : edges[i + 1], token].max() for i, token in enumerate(hypothesis.tokens)]
        return [
            TimedWord(
                word.text,
                edges[word.first] * STATE_SECONDS,
                min(edges[word.last + 1], edges[word.last] + LONGEST_TOKEN) * STATE_SECONDS,
                float(np.exp(min(peaks[word.first : word.last + 1]))),
            )
            for word in self.tokens.words(hypothesis.tokens)
        ]
