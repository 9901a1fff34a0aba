"""Kaldi's mel features, for all frames at once. kaldi-native-fbank defines them, and the tests hold them to it.

Samples are in [-1, 1] on the last axis. Frame t is centred on (t + 1/2) * FRAME_SHIFT, and there is no dither.
"""

import functools
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cabintalk.data.audio import RATE

Window = Literal["povey", "hamming"]

BINS = 80
FRAME_SHIFT = 0.01  # seconds
SHIFT, LENGTH, FFT_SIZE = 160, 400, 512  # samples
BAND = (20.0, 7600.0)  # Hz
PRE_EMPHASIS = 0.97
LIFTER = 22
FLOOR = np.finfo(np.float32).eps
BLOCK = 500  # frames that are transformed together; more leave the cache
WINDOWS = {"povey": np.hanning(LENGTH) ** 0.85, "hamming": np.hamming(LENGTH)}


def fbank(samples: np.ndarray, window: Window = "povey") -> np.ndarray:
    """Log mel energies (frames, BINS), with the options that lhotse, icefall and sherpa-onnx share."""
    return np.log(np.maximum(mel_energies(samples, BINS, window), FLOOR))


def mfcc(samples: np.ndarray, coefficients: int, bands: int) -> np.ndarray:
    """(frames, coefficients), on the 16-bit scale as in Kaldi. The first is the frame's log energy."""
    samples = samples * np.float32(32768)
    cepstra = np.log(np.maximum(mel_energies(samples, bands), FLOOR)) @ cepstral_transform(coefficients, bands)
    for first in range(0, len(frames := _frames(samples)), BLOCK):
        cepstra[first : first + BLOCK, 0] = np.log(np.maximum(frames[first : first + BLOCK].var(1) * LENGTH, FLOOR))
    return cepstra


@functools.cache
def cepstral_transform(coefficients: int, bands: int) -> np.ndarray:
    """(bands, coefficients): the cosine transform, liftered."""
    order = np.arange(coefficients)
    transform = np.cos(np.pi / bands * np.outer(np.arange(bands) + 0.5, order)) * (2 / bands) ** 0.5
    return (transform * (1 + LIFTER / 2 * np.sin(np.pi * order / LIFTER))).astype(np.float32)


def mel_energies(samples: np.ndarray, bands: int = BINS, window: Window = "povey") -> np.ndarray:
    """Linear energies (frames, bands)."""
    frames, taper = _frames(samples), WINDOWS[window].astype(np.float32)
    energies = np.empty((len(frames), bands), np.float32)
    padded = np.zeros((min(BLOCK, len(frames)), FFT_SIZE), np.float32)
    for first in range(0, len(frames), BLOCK):
        block = frames[first : first + BLOCK]
        block, shaped = block - block.mean(1, keepdims=True), padded[: len(block), :LENGTH]
        shaped[:, 1:] = block[:, 1:] - PRE_EMPHASIS * block[:, :-1]
        shaped[:, 0] = (1 - PRE_EMPHASIS) * block[:, 0]
        shaped *= taper
        spectra = np.fft.rfft(padded[: len(block)], norm="forward")  # the only scaling that stays in float32
        energies[first : first + BLOCK] = (spectra.real**2 + spectra.imag**2) @ _mel_filters(bands)
    return energies


def _frames(samples: np.ndarray) -> np.ndarray:
    """A view (frames, LENGTH), mirrored at both ends."""
    count = (len(samples) + SHIFT // 2) // SHIFT
    if not count:
        return np.zeros((0, LENGTH), np.float32)
    padded = np.pad(samples.astype(np.float32, copy=False), ((LENGTH - SHIFT) // 2, LENGTH), "symmetric")
    return sliding_window_view(padded, LENGTH)[::SHIFT][:count]


@functools.cache
def _mel_filters(bands: int) -> np.ndarray:
    """(FFT bins, bands): triangles on the mel scale, times the power that the transform's scaling took away."""
    low, high = np.log1p(np.array(BAND) / 700)
    centres, step = np.linspace(low, high, bands + 2, retstep=True)
    mels = np.log1p(np.fft.rfftfreq(FFT_SIZE, 1 / RATE) / 700)
    return (np.maximum(0, 1 - np.abs(mels[:, None] - centres[1:-1]) / step) * FFT_SIZE**2).astype(np.float32)
