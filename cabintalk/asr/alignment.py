"""Where each token of a hypothesis lies, by the CTC head that every model has."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cabintalk.data.tokens import BLANK


class Aligned(NamedTuple):
    start: int  # the token's first frame
    peak: float  # its highest probability in its frames


def align(log_probs: np.ndarray, lengths: np.ndarray, sequences: Sequence[Sequence[int]]) -> list[list[Aligned]]:
    """The likeliest path of each sequence through (N, T, vocabulary). Each needs a frame for each token.

    Unlike CTC it lets a token follow itself with no blank between, at a cost, as a transducer may have it so.
    """
    count, frames, _ = log_probs.shape
    labels = np.full((count, 2 * max(map(len, sequences)) + 1), BLANK)  # blanks and tokens in turn
    for row, tokens in zip(labels, sequences, strict=True):
        row[1 : 2 * len(tokens) : 2] = tokens
    emissions = np.take_along_axis(log_probs, labels[:, None], axis=2)
    skipping = np.where(labels == BLANK, -np.inf, np.where(labels == np.roll(labels, 2, axis=1), -50.0, 0.0))
    best = np.full((frames + 1, count, labels.shape[1] + 2), -np.inf)  # two columns before the first state
    best[0, :, 2], steps = 0, np.zeros(emissions.shape, np.int8)
    for time in range(frames):
        options = np.stack([best[time, :, 2:], best[time, :, 1:-1], best[time, :, :-2] + skipping])
        steps[:, time], best[time + 1, :, 2:] = options.argmax(0), options.max(0) + emissions[:, time]
    found = []
    for clip, (tokens, length) in enumerate(zip(sequences, lengths.tolist(), strict=True)):
        state, own = 2 * len(tokens), [Aligned(0, 0.0)] * len(tokens)
        state -= int(best[length, clip, state + 1] > best[length, clip, state + 2])
        for time in reversed(range(length)):
            if state % 2:
                own[state // 2] = Aligned(time, max(own[state // 2].peak, float(np.exp(emissions[clip, time, state]))))
            state -= int(steps[clip, time, state])
        found.append(own)
    return found
