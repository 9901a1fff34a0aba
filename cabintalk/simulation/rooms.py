"""Where talkers, microphones and loudspeakers are, and the impulse responses between them."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pyroomacoustics as pra

from cabintalk.data.audio import RATE, fit_length
from cabintalk.simulation.settings import SEATS
from cabintalk.simulation.sounds import SOUND_SPEED

DECAY_DB = 50  # reflections are followed until they have lost this much
MICROPHONE_STEP = (0.06, 0.0, 0.0)  # metres


@dataclass(frozen=True)
class Layout:
    """Positions in metres, one row each: x runs from front to back, y from left to right, z upwards."""

    size: np.ndarray
    heads: np.ndarray
    microphones: np.ndarray
    loudspeakers: np.ndarray
    engine: np.ndarray

    def with_microphones(self, count: int) -> "Layout":
        """The first `count`. Further ones lie in a row behind each of those there are."""
        steps, own = np.divmod(np.arange(count), len(self.microphones))
        return replace(self, microphones=self.microphones[own] + np.outer(steps, MICROPHONE_STEP))


def draw_cabin(rng: np.random.Generator) -> Layout:
    """Seats run driver, front passenger, rear right, rear left. Each has a microphone above its door handle."""
    size = rng.uniform([2.6, 1.4, 1.1], [3.1, 1.65, 1.3])
    row, side = np.array([0.42, 0.42, 0.8, 0.8]), np.array([-1, 1, 1, -1])
    heads = np.column_stack([row, 0.5 + 0.23 * side, np.full(SEATS, 0.74)]) * size
    microphones = np.column_stack([row - 0.11, 0.5 + 0.465 * side, np.full(SEATS, 0.55)]) * size
    return Layout(
        size,
        heads + rng.uniform(-0.07, 0.07, heads.shape),
        microphones + rng.uniform(-1, 1, microphones.shape) * [0.05, 0.01, 0.05],
        loudspeakers=np.array([[0.18, 0.05, 0.2], [0.18, 0.95, 0.2]]) * size,
        engine=np.array([[0.03, 0.45, 0.2]]) * size,
    )


def draw_room(rng: np.random.Generator) -> Layout:
    """Four people round a table, 1 to 1.6 m from a ring of four microphones 20 cm across."""
    size = rng.uniform([5.0, 4.2, 2.6], [7.0, 5.5, 3.2])
    centre = np.array([*(size[:2] / 2 + rng.uniform(-0.2, 0.2, 2)), 0.8])

    def ring(radii: np.ndarray, angles: np.ndarray, height: float) -> np.ndarray:
        return centre + np.column_stack([radii * np.cos(angles), radii * np.sin(angles), np.full(SEATS, height)])

    angles = rng.uniform(0, 2 * np.pi) + np.arange(SEATS) * 2 * np.pi / SEATS
    return Layout(
        size,
        heads=ring(rng.uniform(1.0, 1.6, SEATS), angles + rng.uniform(-0.4, 0.4, SEATS), 0.4),
        microphones=ring(np.full(SEATS, 0.1), angles, 0.0),
        loudspeakers=np.array([[0.05, 0.3, 0.5], [0.05, 0.7, 0.5]]) * size,
        engine=np.array([[0.9, 0.1, 0.9]]) * size,
    )


def impulse_responses(size: np.ndarray, microphones: np.ndarray, sources: np.ndarray, rt60: float) -> np.ndarray:
    """(sources, microphones, taps) by the image method, decaying by 60 dB in `rt60` seconds."""
    loss = _rt60_at_unit_loss(size) / rt60  # -ln of the energy that a wall returns
    order = math.ceil(DECAY_DB * math.log(10) / 10 / loss)
    pra.constants.set("num_threads", 1)
    room = pra.ShoeBox(size, RATE, materials=pra.Material(1 - math.exp(-loss)), max_order=order)
    room.add_microphone_array(microphones.T)
    for source in sources:
        room.add_source(source)
    room.compute_rir()
    taps = round((1.2 * rt60 + 0.02) * RATE)
    responses = [[fit_length(response, taps) for response in microphone] for microphone in room.rir]
    return np.array(responses, np.float32).swapaxes(0, 1)


def _rt60_at_unit_loss(size: np.ndarray) -> float:
    """From the decay between -5 and -25 dB, summed over directions.

    Sound along a box's long axis meets few walls, so it rings a quarter longer than Eyring's formula says.
    """
    height, angle = np.meshgrid(*2 * [np.linspace(0.01, 0.99, 50)])  # equal areas of one octant
    radius, angle = np.sqrt(1 - height**2), angle * np.pi / 2
    directions = np.stack([radius * np.cos(angle), radius * np.sin(angle), height], axis=-1).reshape(-1, 3)
    rates = SOUND_SPEED * (directions / size).sum(1)  # reflections a second
    times = np.linspace(0, 8 / rates.min(), 100)
    left = (np.exp(-np.outer(times, rates)) / rates).sum(1)
    early, late = np.interp([5, 25], -10 * np.log10(left / left[0]), times)
    return 3 * float(late - early)
