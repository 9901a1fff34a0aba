"""Cutting a session into blocks whose turns share one fit, so that memory does not grow with its length."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cabintalk.data.audio import to_samples
from cabintalk.frontend.stft import Stft

CROSSFADE = 512  # samples that the pieces of a long turn share


class Turn(NamedTuple):
    speaker: str
    start: int  # samples
    end: int
    seat: int | None = None  # the channel at the talker's seat; only seat-mic and iva read it
    words: tuple[tuple[int, int], ...] = ()  # where a first pass heard any, in samples; only CGMM's masks read them

    def within(self, start: int, end: int) -> "Turn":
        """The part between `start` and `end`, counted from `start`."""
        words = tuple((max(first, start) - start, last - start) for first, last in self.words if last > start)
        return self._replace(start=max(self.start, start) - start, end=min(self.end, end) - start, words=words)


class Block(NamedTuple):
    """A span of the session. Its turns are counted from `start`."""

    start: int
    end: int
    targets: list[Turn]
    guide: list[Turn]  # everything said in the span

    def activity(self, stft: Stft, frames: int) -> tuple[list[str], np.ndarray]:
        """The speakers, and the frames (K, T) in which each talks."""
        speakers = list(dict.fromkeys(turn.speaker for turn in self.guide))
        activity = np.zeros((len(speakers), frames), bool)
        for turn in self.guide:
            activity[speakers.index(turn.speaker), stft.frames(turn.start, turn.end)] = True
        return speakers, activity


class Group(NamedTuple):
    """Work that stands alone: one block with several turns, or one long turn in several blocks."""

    turns: list[int]  # positions in the session's list
    blocks: list[Block]

    @property
    def samples(self) -> int:
        return sum(block.end - block.start for block in self.blocks)


def plan_groups(turns: Sequence[Turn], length: int, block_seconds: float, context_seconds: float) -> list[Group]:
    size, context = to_samples(block_seconds), to_samples(context_seconds)
    order = sorted(range(len(turns)), key=lambda index: (turns[index].start, turns[index].end, turns[index].speaker))
    starts, ends = np.array([turns[index][1:3] for index in order], np.int64).reshape(-1, 2).T

    def block(targets: list[Turn]) -> Block:
        start, end = targets[0].start, max(turn.end for turn in targets)
        margin = max(context, (size // 2 - (end - start)) // 2)  # a lone turn needs more context than a full block
        start, end = max(0, start - margin), min(length, end + margin)
        guide = [turns[order[index]] for index in np.flatnonzero((starts < end) & (ends > start))]
        return Block(start, end, *([turn.within(start, end) for turn in own] for own in (targets, guide)))

    runs: list[list[int]] = []
    groups = []
    for index in order:
        if turns[index].end - turns[index].start > size:
            groups.append(Group([index], [block([piece]) for piece in _pieces(turns[index], size)]))
        elif runs and turns[index].end - turns[runs[-1][0]].start <= size:
            runs[-1].append(index)
        else:
            runs.append([index])
    return groups + [Group(run, [block([turns[index] for index in run])]) for run in runs]


def _pieces(turn: Turn, size: int) -> list[Turn]:
    count = -(-(turn.end - turn.start) // size)
    edges = np.linspace(turn.start, turn.end - CROSSFADE, count + 1).astype(int).tolist()
    return [turn._replace(start=start, end=end + CROSSFADE) for start, end in pairwise(edges)]


def join_pieces(pieces: list[np.ndarray]) -> np.ndarray:
    """One long turn from its pieces, whose ends are faded in place."""
    fade = np.linspace(0, 1, CROSSFADE, dtype=np.float32)
    for earlier, later in pairwise(pieces):
        later[:CROSSFADE] = fade * later[:CROSSFADE] + (1 - fade) * earlier[-CROSSFADE:]
    return np.concatenate([*(piece[:-CROSSFADE] for piece in pieces[:-1]), pieces[-1]])
