"""From speakers' scores in each frame to their turns, and back."""

from collections.abc import Iterable

import numpy as np

from cabintalk.diarization.settings import Decision
from cabintalk.diarization.vad import FRAME, running_mean


def runs_of(active: np.ndarray) -> np.ndarray:
    """(runs, 2): the first and past-the-last frame of each run of true values."""
    return np.flatnonzero(np.diff(active, prepend=False, append=False)).reshape(-1, 2)


def as_activity(spans: Iterable[Iterable[int]], frames: int) -> np.ndarray:
    active = np.zeros(frames, bool)
    for first, last in spans:
        active[max(0, first) : last] = True
    return active


def decide(scores: np.ndarray, rule: Decision) -> np.ndarray:
    """Who talks in each frame, (speakers, T), from scores of that shape."""
    scores = running_mean(scores, max(1, round(rule.smoothing / FRAME)))
    scores = scores * (scores >= rule.rival * scores.max(0, initial=0))
    return np.array([_decide_one(own, rule) for own in scores], bool).reshape(scores.shape)


def _decide_one(scores: np.ndarray, rule: Decision) -> np.ndarray:
    turns: list[list[int]] = []
    for first, last in runs_of(scores > rule.offset).tolist():
        if turns and (first - turns[-1][1]) * FRAME < rule.shortest_pause:
            turns[-1][1] = last
        else:
            turns.append([first, last])
    margin, sure = round(rule.margin / FRAME), scores > rule.onset
    kept = [(a, b) for a, b in turns if (b - a) * FRAME >= rule.shortest_turn and sure[a:b].any()]
    return as_activity(((first - margin, last + margin) for first, last in kept), len(scores))


def one_at_a_time(activity: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Where margins overlap, the speaker who scores most nearby keeps the frame, or its words would be told twice."""
    strength = np.where(activity, running_mean(scores, round(1 / FRAME)), -1)
    return activity & (strength == strength.max(0, initial=-1))
