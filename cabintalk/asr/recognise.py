"""Audio to words with a trained model: CTC search, then rescoring by the attention decoder."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch

from cabintalk.asr.experiment import Experiment
from cabintalk.asr.model import pad_features, pad_targets
from cabintalk.asr.search import Hypothesis, prefix_beam_search
from cabintalk.asr.settings import SearchSettings
from cabintalk.asr.tokens import join_words
from cabintalk.asr.transcript import Alternative, Piece, TimedWord
from cabintalk.data.audio import RATE, to_samples
from cabintalk.data.fbank import FRAME_SHIFT, fbank
from cabintalk.data.pauses import split_at_pauses
from cabintalk.nn.encoder import Conv2dFront, Encoded
from cabintalk.training.hardware import default_device, describe_software

LONGEST_PIECE = 30.0  # seconds
BATCH_FRAMES = 4000  # padding included
STATE_SECONDS = Conv2dFront.STRIDE * FRAME_SHIFT
LONGEST_TOKEN = 8  # states by which a word may outlast the start of its last token

log = logging.getLogger(__name__)


class TrainedRecogniser:
    def __init__(self, experiment: Path, settings: SearchSettings) -> None:
        self.settings, self.device = settings, default_device()
        self.model, self.tokens = Experiment(experiment).load()
        self.model.to(self.device)
        log.info(describe_software(self.device))

    @torch.inference_mode()
    def __call__(self, clips: Sequence[np.ndarray]) -> list[list[Piece]]:
        """The pieces of each mono clip at 16 kHz."""
        spans = [
            (index, start, end)
            for index, clip in enumerate(clips)
            for start, end in split_at_pauses(clip, to_samples(LONGEST_PIECE))
        ]
        pieces: list[list[Piece]] = [[] for _ in clips]
        for batch in _batches(spans):
            features, lengths = pad_features([fbank(clips[index][start:end]) for index, start, end in batch])
            encoded = self.model.encode(features.to(self.device), lengths.to(self.device))
            for row, (index, start, _) in enumerate(batch):
                length = encoded.lengths[row : row + 1]
                own = Encoded(encoded.states[row : row + 1, : max(1, int(length))], length, [])
                pieces[index].append(self._search(own, start / RATE))
        return [sorted(own, key=lambda piece: piece.start) for own in pieces]

    def _search(self, encoded: Encoded, start: float) -> Piece:
        log_probs = self.model.ctc.log_probs(encoded.states)[0, : int(encoded.lengths)].cpu().numpy()
        hypotheses = prefix_beam_search(log_probs, self.settings.beam)
        targets, lengths = pad_targets([hypothesis.tokens for hypothesis in hypotheses])
        costs = self.model.attention.costs(encoded, targets.to(self.device), lengths.to(self.device)).tolist()
        weight, ranked = self.settings.ctc_weight, []
        for hypothesis, cost in zip(hypotheses, costs, strict=True):
            text = join_words(word.text for word in self.tokens.words(hypothesis.tokens))
            parts = {"ctc": round(hypothesis.log_prob, 4), "attention": round(-cost, 4)}
            score = weight * hypothesis.log_prob - (1 - weight) * cost
            ranked.append((Alternative(text, round(score, 4), parts), hypothesis))
        ranked.sort(key=lambda pair: -pair[0].score)
        return Piece(start, self._timed_words(ranked[0][1], log_probs, start), [pair[0] for pair in ranked])

    def _timed_words(self, hypothesis: Hypothesis, log_probs: np.ndarray, start: float) -> list[TimedWord]:
        """A word's confidence is the peak CTC probability of its weakest token."""
        edges = [*hypothesis.frames, len(log_probs)]
        peaks = [log_probs[edges[i] : edges[i + 1], token].max() for i, token in enumerate(hypothesis.tokens)]
        return [
            TimedWord(
                word.text,
                round(start + edges[word.first] * STATE_SECONDS, 3),
                round(start + min(edges[word.last + 1], edges[word.last] + LONGEST_TOKEN) * STATE_SECONDS, 3),
                round(float(np.exp(min(peaks[word.first : word.last + 1]))), 3),
            )
            for word in self.tokens.words(hypothesis.tokens)
        ]


def _batches(spans: list[tuple[int, int, int]]) -> Iterator[list[tuple[int, int, int]]]:
    left = sorted(spans, key=lambda span: span[1] - span[2])  # longest first
    while left:
        _, start, end = left[0]
        count = max(1, BATCH_FRAMES * to_samples(FRAME_SHIFT) // max(1, end - start))
        yield left[:count]
        left = left[count:]
