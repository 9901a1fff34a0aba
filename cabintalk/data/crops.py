"""Batches of equally long crops, for models that need no transcript."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from cabintalk.data.directory import DataDir
from cabintalk.data.manifests import Recording, Supervision
from cabintalk.seeding import rng_for

LONGEST_CLIP = 30.0  # seconds; longer turns train as several clips
SHORTEST_CLIP = 0.1


class Crop(NamedTuple):
    clip: int
    seed: int  # of where it starts, and of whatever is done to it


@dataclass(frozen=True)
class CropStream:
    """An epoch takes from each clip about as many crops as would cover it."""

    seconds: Sequence[float]  # of each clip
    crop_seconds: float
    batch_seconds: float
    seed: int = 0

    @property
    def size(self) -> int:
        return int(self._counts().sum())

    def epoch(self, number: int) -> Iterator[list[Crop]]:
        """Batches differ in size by one crop at most, so none is too small for batch statistics."""
        rng = rng_for("crops", self.seed, number)
        clips = rng.permutation(np.repeat(np.arange(len(self.seconds)), self._counts()))
        crops = np.column_stack([clips, rng.integers(2**62, size=len(clips))])
        batch_size = max(2, round(self.batch_seconds / self.crop_seconds))
        for batch in np.array_split(crops, max(1, len(crops) // batch_size)):
            yield [Crop(*row) for row in batch.tolist()]

    def _counts(self) -> np.ndarray:
        return np.maximum(1, np.rint(np.array(self.seconds) / self.crop_seconds)).astype(int)


def training_clips(data: DataDir) -> tuple[list[tuple[Recording, Supervision]], list[str]]:
    """The turns, long ones in equal parts; and the reason for each that is left out."""
    clips, skipped = [], []
    for recording, turn in data.recorded_turns():
        if turn.duration < SHORTEST_CLIP:
            skipped.append(f"turn {turn.id}: shorter than {SHORTEST_CLIP} s")
            continue
        parts = -int(-turn.duration // LONGEST_CLIP)
        length = turn.duration / parts
        clips += [(recording, replace(turn, start=turn.start + n * length, duration=length)) for n in range(parts)]
    return clips, skipped


def crop_span(available: int, wanted: int, rng: np.random.Generator) -> tuple[int, int]:
    start = int(rng.integers(max(0, available - wanted) + 1))
    return start, min(available, start + wanted)


def load_crop(recording: Recording, turn: Supervision, length: int, rng: np.random.Generator) -> np.ndarray:
    """`length` samples from the turn's first channel. A shorter turn repeats."""
    first, last = turn.span(recording)
    start, end = crop_span(last - first, length, rng)
    return np.resize(recording.load(first + start, first + end, turn.channels[:1])[0], length)
