"""Who speaks when."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cabintalk.data.audio import RATE, to_samples
from cabintalk.simulation.settings import Scene

MILLISECOND = RATE // 1000
BREATH = to_samples(0.2)  # the least time between two turns of one talker
LEAD_IN = to_samples(0.5)


class Placement(NamedTuple):
    talker: int
    utterance: int
    start: int  # samples
    end: int


def trim_to_speech(samples: np.ndarray, margin: float, range_db: float = 30.0) -> np.ndarray:
    """Keep from the first to the last 10 ms within `range_db` of the loud ones, plus `margin` seconds."""
    frame = 10 * MILLISECOND
    if len(samples) < frame:
        return np.pad(samples, (0, frame - len(samples)))
    energy = np.square(samples[: len(samples) // frame * frame]).reshape(-1, frame).sum(1)
    (loud,) = np.nonzero(energy >= np.percentile(energy, 95) / 10 ** (range_db / 10))
    extra = round(margin * RATE / frame)
    return samples[max(0, loud[0] - extra) * frame : min(len(energy), loud[-1] + 1 + extra) * frame]


def converse(lengths: Sequence[Sequence[int]], scene: Scene, rng: np.random.Generator) -> list[Placement]:
    """Place every utterance, given each talker's lengths. Starts are whole milliseconds, as in a TextGrid."""
    left = np.array([len(own) for own in lengths])
    free_from = [0] * len(lengths)
    placements: list[Placement] = []
    while left.any():
        odds = left.astype(float)
        if placements:
            odds[placements[-1].talker] *= 0.05  # talkers seldom follow themselves
        talker = int(rng.choice(len(left), p=odds / odds.sum()))
        if placements and rng.random() < scene.overlap:
            last = placements[-1]
            start = last.start + rng.uniform(0.2, 0.8) * (last.end - last.start)
        else:
            start = max(LEAD_IN, *free_from) + rng.gamma(2, scene.pause / 2) * RATE
        start = int(max(start, free_from[talker] + BREATH)) // MILLISECOND * MILLISECOND
        utterance = len(lengths[talker]) - int(left[talker])
        free_from[talker] = start + lengths[talker][utterance]
        placements.append(Placement(talker, utterance, start, free_from[talker]))
        left[talker] -= 1
    return placements
