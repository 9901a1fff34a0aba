"""What is heard in a car besides speech."""

import numpy as np
from scipy import fft

from cabintalk.data.audio import RATE
from cabintalk.data.augment import power

SOUND_SPEED = 343.0  # m/s
RUMBLE_EDGE = 100.0  # Hz
FRAME = 2048


def road_noise(microphones: np.ndarray, length: int, rumble_db: float, rng: np.random.Generator) -> np.ndarray:
    """A diffuse field (microphones, samples) that swells and fades, with unit power above RUMBLE_EDGE."""
    hertz = fft.rfftfreq(FRAME, 1 / RATE)
    above = hertz >= RUMBLE_EDGE
    below = ~above & (hertz >= 20)
    spectrum = above * np.maximum(hertz, RUMBLE_EDGE) ** -rng.uniform(0.9, 1.5)
    spectrum = spectrum / spectrum.sum() + below * 10 ** (rumble_db / 10) / below.sum()
    distances = np.linalg.norm(microphones[:, None] - microphones, axis=-1)
    coherence = 0.98 * np.sinc(2 * hertz[:, None, None] * distances / SOUND_SPEED) + 0.02 * np.eye(len(distances))
    mixing = np.linalg.cholesky(coherence) * np.sqrt(spectrum)[:, None, None] * FRAME / 2
    frames = length // (FRAME // 2) + 2
    white = rng.standard_normal((len(hertz), len(microphones), 2 * frames), np.float32)
    pieces = fft.irfft((mixing.astype(np.float32) @ white).view(np.complex64).transpose(1, 2, 0), axis=-1)
    pieces *= np.sin(np.pi * (np.arange(FRAME, dtype=np.float32) + 0.5) / FRAME)
    noise = (pieces[:, :-1, FRAME // 2 :] + pieces[:, 1:, : FRAME // 2]).reshape(len(microphones), -1)
    return noise[:, :length] * 10 ** (_wander(length, -2, 2, rng) / 20)


def engine_hum(length: int, rng: np.random.Generator) -> np.ndarray:
    """Harmonics of a firing rate that drifts between 50 and 100 Hz."""
    turns = (np.cumsum(_wander(length, 50, 100, rng), dtype=np.float64) / RATE % 1).astype(np.float32)
    return np.sum([np.sin(2 * np.pi * k * turns) * rng.uniform(0.3, 1) / k for k in range(1, 7)], axis=0)


def music(length: int, rng: np.random.Generator) -> np.ndarray:
    """Stereo (2, samples) at unit power: plucked pentatonic notes over a noisy beat."""
    beat = round(RATE * 30 / rng.uniform(80, 140))
    time = np.arange(3 * beat, dtype=np.float32) / RATE
    semitones = np.add.outer([0, 12, 24], [0, 2, 4, 7, 9]).ravel()
    pitches = rng.uniform(100, 160) * 2 ** (semitones / 12)
    notes = [
        sum(np.sin(2 * np.pi * k * pitch * time) / k for k in range(1, 9)) * np.exp(-5 * time) for pitch in pitches
    ]
    stereo = np.zeros((2, length + len(time)), np.float32)
    for start in range(0, length, beat):
        drum = rng.standard_normal(len(time), np.float32) * np.exp(-25 * time)
        for sound in (drum, *(notes[index] for index in rng.integers(len(notes), size=2))):
            pan = rng.uniform(0.1, 0.9)
            stereo[:, start : start + len(time)] += np.outer([pan, 1 - pan], sound)
    return stereo[:, :length] / power(stereo[:, :length]) ** 0.5


def saturate(signal: np.ndarray) -> np.ndarray:
    """A loudspeaker that gives way softly as a unit-power signal nears three times its RMS."""
    return 3 * np.tanh(signal / 3)


def _wander(length: int, low: float, high: float, rng: np.random.Generator) -> np.ndarray:
    """A value that takes a new course every five seconds."""
    knots = np.arange(0, length + 5 * RATE, 5 * RATE)
    return np.interp(np.arange(length), knots, rng.uniform(low, high, len(knots))).astype(np.float32)
