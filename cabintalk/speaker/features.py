"""What speaker models read of a clip, and those frames on disk."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cabintalk.data.audio import to_samples
from cabintalk.data.cepstra import voiced_frames, with_deltas, without_sliding_mean
from cabintalk.data.fbank import BINS, fbank, mel_energies, mfcc
from cabintalk.speaker.settings import MEL_BANDS, SpeakerFeatures

SHORTEST = to_samples(0.1)  # a shorter clip is repeated to this


def speaker_frames(samples: np.ndarray, settings: SpeakerFeatures) -> np.ndarray:
    """(T, `frame_width`); for an SSL model, the samples themselves."""
    samples = np.resize(samples, max(SHORTEST, len(samples)))
    if settings.kind == "ssl":
        return samples
    if settings.kind == "fbank":
        return fbank(samples, settings.window)
    if settings.kind == "pcen":
        return mel_energies(samples, BINS, settings.window)
    cepstra = mfcc(samples, settings.coefficients, MEL_BANDS)
    features = with_deltas(cepstra) if settings.deltas else cepstra
    return (without_sliding_mean(features) if settings.subtract_mean else features)[voiced_frames(cepstra[:, 0])]


def frame_width(settings: SpeakerFeatures) -> int:
    return settings.coefficients * (3 if settings.deltas else 1) if settings.kind == "mfcc" else BINS


class StoredClip(NamedTuple):
    """Frames in float16, so that a crop is one read."""

    file: Path
    first: int  # frame of the file
    frames: int
    shape: tuple[int, ...]  # of one frame
    speaker: str

    def load(self, start: int = 0, end: int | None = None) -> np.ndarray:
        size, count = int(np.prod(self.shape)), (self.frames if end is None else end) - start
        values = np.fromfile(self.file, np.float16, count * size, offset=2 * (self.first + start) * size)
        return values.reshape(count, *self.shape)


def store_clips(file: Path, clips: Sequence[np.ndarray], speakers: Sequence[str]) -> list[StoredClip]:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(np.concatenate(clips, dtype=np.float16).tobytes())
    firsts = np.cumsum([0, *map(len, clips[:-1])]).tolist()
    return [
        StoredClip(file, first, len(clip), clip.shape[1:], speaker)
        for first, clip, speaker in zip(firsts, clips, speakers, strict=True)
    ]


def load_frames(clips: Sequence[StoredClip]) -> list[np.ndarray]:
    return [clip.load().astype(np.float32) for clip in clips]
