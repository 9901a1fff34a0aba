"""Random rooms, microphones and noises for one channel of speech."""

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from cabintalk.config import Settings, Share
from cabintalk.data.audio import RATE, audio_files_under, probe, read_audio, to_samples
from cabintalk.data.augment import power, scaled_below
from cabintalk.errors import InputError

LONGEST_RESPONSE = 1.0  # seconds
RT60 = (0.1, 0.6)  # seconds, of drawn rooms
DIRECT_DB = (0.0, 15.0)  # direct over reverberant sound in them
COLOUR_DB = 6.0  # deviation of a drawn microphone's gain at each of these frequencies
COLOUR_HERTZ = (0, 200, 500, 1000, 2000, 4000, 8000)


class DistortionSettings(Settings, frozen=True):
    reverberation: Share = 0.0  # each of the three is the chance that a clip gets it
    colour: Share = 0.0
    noise: Share = 0.0
    snr_db: tuple[float, float] = (5.0, 20.0)
    noise_folders: tuple[str, ...] = ()  # such as MUSAN's noise and music; without any, noises are synthetic
    response_folders: tuple[str, ...] = ()  # such as RIRS_NOISES/simulated_rirs; without any, rooms are synthetic

    def __post_init__(self) -> None:
        if not -20 <= self.snr_db[0] <= self.snr_db[1] <= 100:
            raise ValueError("`snr_db` must give the lowest and the highest, between -20 and 100")

    def portable(self) -> "DistortionSettings":
        """Without the folders, which only training reads."""
        return replace(self, noise_folders=(), response_folders=())

    def files(self) -> list[Path]:
        return [file for folder in (*self.noise_folders, *self.response_folders) for file in _files(folder)]


def distort(samples: np.ndarray, settings: DistortionSettings, rng: np.random.Generator) -> np.ndarray:
    """The clip at its own length. Filters keep its level."""
    speech, noise = distorted_parts(samples, settings, rng)
    return speech if noise is None else speech + noise


def distorted_parts(
    samples: np.ndarray, settings: DistortionSettings, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray | None]:
    """The filtered clip, and any noise to add to it."""
    from scipy import fft

    has_room, has_colour, has_noise = rng.random(3) < (settings.reverberation, settings.colour, settings.noise)
    level = power(samples)
    if has_room or has_colour:
        response = _response(settings.response_folders, rng) if has_room else np.ones(1, np.float32)
        size, direct = fft.next_fast_len(len(samples) + len(response), real=True), int(np.abs(response).argmax())
        spectrum = fft.rfft(samples, size) * fft.rfft(response, size)
        if has_colour:
            spectrum *= _gains(rng.normal(0, COLOUR_DB, len(COLOUR_HERTZ)), len(spectrum))
        samples = scaled_below(fft.irfft(spectrum, size)[direct : direct + len(samples)], level, 0)
    if not has_noise:
        return samples, None
    return samples, scaled_below(
        _noise(settings.noise_folders, len(samples), rng), level, rng.uniform(*settings.snr_db)
    )


def _response(folders: tuple[str, ...], rng: np.random.Generator) -> np.ndarray:
    if folders:
        file, length = _draw_file(folders, rng)
        return read_audio(file, 0, min(length, to_samples(LONGEST_RESPONSE)))[0]
    length = to_samples(rng.uniform(*RT60))
    tail = rng.standard_normal(length, np.float32) * np.logspace(0, -3, length, dtype=np.float32)
    return np.concatenate([np.ones(1, np.float32), scaled_below(tail, 1 / length, rng.uniform(*DIRECT_DB))])


def _noise(folders: tuple[str, ...], length: int, rng: np.random.Generator) -> np.ndarray:
    from scipy import fft

    if folders:
        file, available = _draw_file(folders, rng)
        start = int(rng.integers(max(1, available - length)))
        return np.resize(read_audio(file, start, min(available, start + length))[0], length)
    size = fft.next_fast_len(length, real=True)
    spectrum = rng.standard_normal(2 * (size // 2 + 1), np.float32).view(np.complex64)
    decibels = rng.normal(-3, COLOUR_DB, len(COLOUR_HERTZ)).cumsum()  # most noise falls with frequency
    return fft.irfft(spectrum * _gains(decibels, len(spectrum)), size)[:length]


def _gains(decibels: np.ndarray, bins: int) -> np.ndarray:
    return np.interp(np.linspace(0, RATE / 2, bins), COLOUR_HERTZ, 10 ** (decibels / 20)).astype(np.float32)


class _Sound(NamedTuple):
    file: Path
    length: int  # samples at RATE


def _draw_file(folders: tuple[str, ...], rng: np.random.Generator) -> _Sound:
    files = _files(folders[rng.integers(len(folders))])
    file = files[rng.integers(len(files))]
    return _Sound(file, to_samples(probe(file).seconds))


@functools.cache
def _files(folder: str) -> list[Path]:
    if not (files := audio_files_under(Path(folder))):
        raise InputError(f"{folder} holds no audio files; correct `noise_folders` or `response_folders`")
    return files
