"""Audio files. In memory, samples are float32 in [-1, 1] at RATE, shaped (channels, samples)."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from cabintalk.errors import InputError

RATE = 16000
FULL_SCALE = 32767 / 32768  # the largest 16-bit sample
AUDIO_SUFFIXES = (".wav", ".flac", ".ogg", ".opus", ".mp3")
RESAMPLING_MARGIN = 256  # samples at RATE read beyond a span, to cover the resampler's filter


class AudioInfo(NamedTuple):
    rate: int
    samples: int
    channels: int

    @property
    def seconds(self) -> float:
        return self.samples / self.rate


def to_samples(seconds: float) -> int:
    return round(seconds * RATE)


def audio_files_under(folder: Path) -> list[Path]:
    """At any depth, without hidden files such as those that macOS adds to archives."""
    return sorted(file for file in folder.rglob("[!.]*") if file.suffix.lower() in AUDIO_SUFFIXES)


@contextmanager
def _opened(path: Path) -> Iterator[soundfile.SoundFile]:
    if not path.is_file():
        raise InputError(f"{path}: no such file; restore it or correct the path")
    if path.stat().st_size == 0:
        raise InputError(f"{path}: the file has zero bytes; copy it again")
    try:
        with soundfile.SoundFile(path) as file:
            yield file
    except soundfile.LibsndfileError as error:
        reason = error.error_string.rstrip(".")
        raise InputError(f"{path}: unreadable as audio ({reason}); copy it again, or convert it to WAV") from None


def probe(path: Path) -> AudioInfo:
    """The file's true size. libsndfile corrects a WAV header; other formats must reach their last sample."""
    with _opened(path) as file:
        if file.frames == 0:
            raise InputError(f"{path}: a header without samples; copy it again")
        if file.format in ("FLAC", "MP3"):
            file.seek(file.frames - 1)
            if not len(file.read(1)):
                raise InputError(f"{path}: ends before the length in its header; copy it again")
        return AudioInfo(file.samplerate, file.frames, file.channels)


def read_audio(path: Path, start: int = 0, end: int | None = None) -> np.ndarray:
    """Samples `start` to `end`, counted at RATE whatever the file's own rate."""
    with _opened(path) as file:
        rate = file.samplerate
        end = to_samples(file.frames / rate) if end is None else end
        margin = 0 if rate == RATE else RESAMPLING_MARGIN
        grid = RATE // math.gcd(rate, RATE)  # both rates have a sample at each multiple of this
        first = max(0, start - margin) // grid * grid
        file.seek(min(first * rate // RATE, file.frames))
        samples = file.read(math.ceil((end + margin - first) * rate / RATE), dtype="float32", always_2d=True)
        if not file.subtype.startswith("PCM") and not np.isfinite(samples).all():
            raise InputError(f"{path}: holds NaN or infinite samples; export it again")
    audio = resample(samples.T, rate)[:, start - first : end - first]
    if audio.shape[1] < end - start - 1:  # resampling may round one sample away
        raise InputError(f"{path}: ends before {end / RATE:.2f} s; copy it again, or import the data again")
    return fit_length(audio, end - start)


def resample(audio: np.ndarray, rate: float, to: int = RATE) -> np.ndarray:
    """Along the last axis."""
    if rate == to:
        return audio
    import soxr

    return soxr.resample(audio.T, rate, to).T


def fit_length(audio: np.ndarray, length: int) -> np.ndarray:
    """Cut the last axis to `length`, or pad it with zeros."""
    missing = length - audio.shape[-1]
    return np.pad(audio, [(0, 0)] * (audio.ndim - 1) + [(0, missing)]) if missing > 0 else audio[..., :length]


def write_audio(path: Path, audio: np.ndarray, rate: int = RATE) -> None:
    """16-bit audio, turned down as a whole if it would clip."""
    peak = float(np.abs(audio).max(initial=0))
    if not math.isfinite(peak):
        raise ValueError(f"refusing to write NaN or infinite samples to {path}")
    scale = 32768 * 0.99 / peak if peak > FULL_SCALE else 32768
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        soundfile.write(path, np.rint(audio.T * scale).astype(np.int16), rate, subtype="PCM_16")
    except soundfile.LibsndfileError as error:
        raise OSError(f"{path}: could not be written ({error.error_string}); is the disk full?") from None
