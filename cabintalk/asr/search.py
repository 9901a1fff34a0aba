"""CTC prefix beam search."""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from cabintalk.asr.tokens import BLANK, SPECIAL

PRUNE_BELOW = 1e-4  # a token less likely than this in a frame starts no new prefix there


@dataclass(frozen=True)
class Hypothesis:
    tokens: tuple[int, ...]
    log_prob: float  # summed over the alignments that the beam kept
    frames: tuple[int, ...]  # where each token begins


class _Prefix:
    """Probabilities of a prefix ending in a blank and in its last token, with the frames of its likeliest origin."""

    __slots__ = ("blank", "frames", "strongest", "token")

    def __init__(self) -> None:
        self.blank = self.token = 0.0
        self.strongest = -1.0
        self.frames: tuple[int, ...] = ()

    def add(self, blank: float, token: float, frames: tuple[int, ...]) -> None:
        self.blank += blank
        self.token += token
        if blank + token > self.strongest:
            self.strongest, self.frames = blank + token, frames


def prefix_beam_search(log_probs: np.ndarray, beam: int) -> list[Hypothesis]:
    """The likeliest token sequences for (T, vocabulary), best first.

    It works in probabilities, rescaled at each frame, which spares a logarithm for every sum.
    """
    probs = np.exp(log_probs.astype(np.float64))
    prefixes: dict[tuple[int, ...], _Prefix] = {(): _Prefix()}
    prefixes[()].blank, log_scale = 1.0, 0.0
    for time, frame in enumerate(probs):
        likely = len(SPECIAL) + np.flatnonzero(frame[len(SPECIAL) :] > PRUNE_BELOW)
        candidates = [(int(token), float(frame[token])) for token in likely[np.argsort(-frame[likely])[:beam]]]
        grown: defaultdict[tuple[int, ...], _Prefix] = defaultdict(_Prefix)
        for tokens, prefix in prefixes.items():
            total, last = prefix.blank + prefix.token, tokens[-1] if tokens else BLANK
            grown[tokens].add(total * float(frame[BLANK]), prefix.token * float(frame[last]), prefix.frames)
            for token, prob in candidates:
                before = prefix.blank if token == last else total
                grown[(*tokens, token)].add(0.0, before * prob, (*prefix.frames, time))
        ranked = sorted(grown.items(), key=lambda item: -item[1].blank - item[1].token)[:beam]
        best = ranked[0][1].blank + ranked[0][1].token
        prefixes = {tokens: prefix for tokens, prefix in ranked if prefix.blank + prefix.token > 0}
        log_scale += math.log(best)
        for prefix in prefixes.values():
            prefix.blank, prefix.token = prefix.blank / best, prefix.token / best
    return [Hypothesis(tokens, log_scale + math.log(p.blank + p.token), p.frames) for tokens, p in prefixes.items()]
