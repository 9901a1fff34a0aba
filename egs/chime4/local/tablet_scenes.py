"""A talker who holds CHiME's six-microphone tablet, in four kinds of noise."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import signal

from cabintalk.data.audio import RATE, to_samples
from cabintalk.data.augment import power, scaled_below
from cabintalk.simulation.rooms import impulse_responses
from cabintalk.simulation.sounds import engine_hum, road_noise

# Metres: x across the tablet, y up it, z towards the talker.
MICROPHONES = np.array([[-10, 9.5, 0], [0, 9.5, -2], [10, 9.5, 0], [-10, -9.5, 0], [0, -9.5, 0], [10, -9.5, 0]]) / 100
BACKWARD, REFERENCE = 1, 4
MOUTHS = 4  # places that the talkers of one session take in turn
GAIN_SPREAD_DB = 1.5
SENSOR_NOISE_DB = 30  # below the noise


class Environment(NamedTuple):
    size: tuple[float, float, float]
    rt60: float
    talkers: int  # in the background
    machines: int  # point sources of steady or swelling noise
    diffuse_db: float  # of noise from everywhere, over those sources
    rumble_db: float


SCENES = {
    "bus": Environment((10, 2.5, 2.3), 0.15, 1, 2, -3, 12),
    "caf": Environment((9, 7, 3), 0.3, 4, 0, -6, -5),
    "ped": Environment((16, 10, 6), 0.35, 3, 1, -3, 0),
    "str": Environment((20, 12, 8), 0.2, 0, 3, -3, 6),
}


class Place:
    """One drawn room, with the tablet and the sources of noise in it."""

    def __init__(self, environment: str, rng: np.random.Generator) -> None:
        self.scene, self.rng = SCENES[environment], rng
        size = np.array(self.scene.size) * rng.uniform(0.9, 1.1, 3)
        centre = np.array([*(size[:2] * rng.uniform(0.4, 0.6, 2)), 1.0])
        tilt = np.array([[1, 0, 0], [0, 0.7, 0.7], [0, -0.7, 0.7]])  # rows: the tablet's axes in the room
        self.microphones = centre + MICROPHONES @ tilt
        mouths = centre + rng.uniform([-0.1, -0.15, 0.3], [0.1, 0.1, 0.45], (MOUTHS, 3)) @ tilt
        count = self.scene.talkers + self.scene.machines
        angles, distances = rng.uniform(0, 2 * np.pi, count), rng.uniform(1.2, 3, count)
        around = (
            centre
            + np.column_stack([np.cos(angles), np.sin(angles), rng.uniform(-0.1, 0.2, count)]) * distances[:, None]
        )
        sources = np.vstack([mouths, around.clip(0.2, size - 0.2)])
        responses = impulse_responses(size, self.microphones, sources, self.scene.rt60)
        self.gains = (10 ** (rng.uniform(-1, 1, (len(MICROPHONES), 1)) * GAIN_SPREAD_DB / 20)).astype(np.float32)
        self.mouths, self.others = responses[:MOUTHS], responses[MOUTHS:]
        shadow = signal.lfilter(*signal.butter(1, 600, fs=RATE), self.mouths[:, BACKWARD])  # the tablet is in the way
        self.mouths[:, BACKWARD] = 0.4 * shadow + 0.1 * self.mouths[:, BACKWARD]

    def speech(self, samples: np.ndarray, is_echoic: bool) -> np.ndarray:
        """(6, samples). The corpus's simulated sets have little more than the direct sound."""
        response = self.mouths[self.rng.integers(MOUTHS)]
        return self.gains * _heard(samples, response if is_echoic else response[:, : to_samples(0.008)])

    def noise(self, length: int, babble: Sequence[np.ndarray]) -> np.ndarray:
        """(6, length). Background talkers say `babble`, backwards."""
        rng, lead = self.rng, self.others.shape[2]
        sounds = [self._talk(length + lead, babble) for _ in range(self.scene.talkers)]
        sounds += [self._machine(length + lead) for _ in range(self.scene.machines)]
        points = sum(
            _heard(scaled_below(own, 1, rng.uniform(0, 6)), h) for own, h in zip(sounds, self.others, strict=True)
        )
        points = scaled_below(np.asarray(points)[:, lead:], 1, 0)
        diffuse = road_noise(self.microphones, length, self.scene.rumble_db, rng) * 10 ** (self.scene.diffuse_db / 20)
        sensor = rng.standard_normal(points.shape, np.float32) * 10 ** (-SENSOR_NOISE_DB / 20)
        return self.gains * (points + diffuse) + sensor

    def _talk(self, length: int, babble: Sequence[np.ndarray]) -> np.ndarray:
        clips = [scaled_below(babble[at][::-1], 1, 0) for at in self.rng.permutation(len(babble))]
        return np.resize(np.concatenate(clips), length)

    def _machine(self, length: int) -> np.ndarray:
        rush = road_noise(np.zeros((1, 3)), length, -10, self.rng)[0]
        swell = 1 + 0.7 * np.sin(np.arange(length) / RATE * self.rng.uniform(0.3, 2) + self.rng.uniform(0, 7))
        return (rush * swell + 0.5 * engine_hum(length, self.rng)).astype(np.float32)


def mixed(speech: np.ndarray, noise: np.ndarray, snr_db: float) -> np.ndarray:
    """The ratio holds above 100 Hz at the bottom middle microphone, over the whole clip."""
    high = signal.butter(4, 100, "highpass", fs=RATE, output="sos")
    wanted, unwanted = (power(signal.sosfilt(high, own[REFERENCE])) for own in (speech, noise))
    return speech + noise * (wanted / unwanted / 10 ** (snr_db / 10)) ** 0.5


def fail(channel: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A microphone that is all but dead, only hisses, or drops out for a while."""
    kind, level = rng.integers(3), power(channel) ** 0.5
    if kind < 2:
        return 0.003 * channel + level * (0.001, 1.0)[kind] * rng.standard_normal(len(channel), np.float32)
    start = rng.integers(len(channel) // 2)
    return np.where((np.arange(len(channel)) - start) // (len(channel) // 3) == 0, 0, channel)


def _heard(samples: np.ndarray, response: np.ndarray) -> np.ndarray:
    return signal.oaconvolve(samples[None].astype(np.float32), response, axes=1)[:, : len(samples)]
