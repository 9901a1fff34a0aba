"""What hybrid systems hear: cepstra without their speaker's mean, made into DIMENSIONS numbers a frame."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cabintalk.data.cepstra import with_deltas
from cabintalk.data.fbank import FLOOR, cepstral_transform, mel_energies
from cabintalk.data.manifests import Recording, Supervision
from cabintalk.seeding import rng_for

DIMENSIONS = 40  # of every stage's features, and of the log-mel ones: a constant lets the kernels unroll
COEFFICIENTS, BANDS = 13, 23
SPLICE = 3  # frames on either side
DITHER = 1 / 32768  # digital silence would give Gaussians with no variance

Recorded = tuple[Recording, Supervision]


def by_speaker(turns: Iterable[Recorded]) -> list[list[Recorded]]:
    speakers = defaultdict[str, list[Recorded]](list)
    for own in turns:
        speakers[own[1].talker].append(own)
    return list(speakers.values())


def log_mels(clips: Sequence[np.ndarray], bands: int = DIMENSIONS) -> list[np.ndarray]:
    """Of one speaker's clips, without the mean over them all."""
    dithered = (own + DITHER * rng_for("dither").standard_normal(len(own), np.float32) for own in clips)
    found = [np.log(np.maximum(mel_energies(own, bands), FLOOR * DITHER)) for own in dithered]
    mean = sum(own.sum(0) for own in found) / max(1, sum(map(len, found)))
    return [own - mean for own in found]


def cepstra(clips: Sequence[np.ndarray]) -> list[np.ndarray]:
    return [own @ cepstral_transform(COEFFICIENTS, BANDS) for own in log_mels(clips, BANDS)]


def spliced(frames: np.ndarray) -> np.ndarray:
    padded = np.pad(frames, ((SPLICE, SPLICE), (0, 0)), "edge")
    return sliding_window_view(padded, 2 * SPLICE + 1, axis=0).reshape(len(frames), -1)


def projected(frames: np.ndarray, projection: np.ndarray | None) -> np.ndarray:
    """From cepstra: spliced and projected, or else with deltas and a column of zeros."""
    if projection is None:
        return np.pad(with_deltas(frames), ((0, 0), (0, DIMENSIONS - 3 * COEFFICIENTS)))
    return spliced(frames) @ projection.T


def transformed(frames: np.ndarray, transform: np.ndarray) -> np.ndarray:
    """By an affine transform (DIMENSIONS, DIMENSIONS + 1)."""
    transform = transform.astype(np.float32)
    return frames @ transform[:, :-1].T + transform[:, -1]


def speech_seconds(turns: Iterable[Recorded]) -> float:
    return sum(turn.duration for _, turn in turns)
