"""What every kind of recogniser shares: long clips are cut at pauses, and pieces of similar length run together."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cabintalk.asr.transcript import Piece
from cabintalk.data.audio import RATE, to_samples
from cabintalk.data.pauses import split_at_pauses

LONGEST_PIECE = 30.0  # seconds
SHORTEST_PIECE = 0.1  # seconds; anything shorter holds no word, and is too short for some models' convolutions


class Clip(NamedTuple):
    samples: np.ndarray  # mono, 16 kHz
    language: str | None = None
    anchor: np.ndarray | None = None  # samples of the talker to follow; an anchored model's default is the clip's start


def piece_spans(clips: Sequence[np.ndarray]) -> list[tuple[int, int, int]]:
    """The start, end and clip of each piece that may hold a word."""
    return [
        (start, end, index)
        for index, samples in enumerate(clips)
        for start, end in split_at_pauses(samples, to_samples(LONGEST_PIECE))
        if end - start >= to_samples(SHORTEST_PIECE) and samples[start:end].any()
    ]


class Recogniser(ABC):
    batch_seconds = 40.0  # padding included
    batch_size = 64

    def __call__(self, clips: Sequence[Clip]) -> list[list[Piece]]:
        """The pieces of each clip, in time order."""
        spans = sorted(piece_spans([clip.samples for clip in clips]), key=lambda span: span[0] - span[1])
        pieces: list[list[Piece]] = [[] for _ in clips]
        while spans:
            count = min(self.batch_size, max(1, to_samples(self.batch_seconds) // (spans[0][1] - spans[0][0])))
            batch, spans = spans[:count], spans[count:]
            parts = [clips[index]._replace(samples=clips[index].samples[start:end]) for start, end, index in batch]
            for (start, _, index), piece in zip(batch, self.recognise(parts), strict=True):
                pieces[index].append(piece.starting_at(start / RATE))
        return [sorted(own, key=lambda piece: piece.start) for own in pieces]

    @abstractmethod
    def recognise(self, batch: list[Clip]) -> list[Piece]:
        """One piece for each clip, none of which is silent or longer than LONGEST_PIECE."""
