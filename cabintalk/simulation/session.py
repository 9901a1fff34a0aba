"""A whole simulated session, from dry utterances to what each microphone hears."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.signal import oaconvolve

from cabintalk.data.augment import power, scaled_below
from cabintalk.simulation import sounds
from cabintalk.simulation.conversation import LEAD_IN, Placement, converse
from cabintalk.simulation.rooms import Layout, draw_cabin, draw_room, impulse_responses
from cabintalk.simulation.settings import SEATS, Scene

SPEECH_RMS = 0.03  # of a talker at the nearest microphone, before the spread of levels
HEAD_POSITIONS = 3
HEADSET_LEAK = 0.05  # of the seat's far microphone, -26 dB
ENGINE_DB = 6.0  # below the road noise


@dataclass(frozen=True)
class SimulatedSession:
    far: np.ndarray  # (microphones, samples)
    dry: np.ndarray  # (talkers, samples), as spoken
    references: np.ndarray | None  # (2, samples), as sent to the loudspeakers
    echo: np.ndarray | None  # the part of `far` that the loudspeakers made
    seats: list[int]  # of each talker, from 0
    turns: list[Placement]

    @property
    def headsets(self) -> np.ndarray:
        return self.dry + HEADSET_LEAK * self.far[self.seats]


def simulate(
    utterances: Sequence[Sequence[np.ndarray]], scene: Scene, rng: np.random.Generator, microphones: int = SEATS
) -> SimulatedSession:
    """Seat the talkers, the first at the wheel, and let them say all of their utterances."""
    layout = _draw_layout(scene, rng).with_microphones(microphones)
    seats = [0, *rng.permutation(range(1, SEATS)).tolist()][: len(utterances)]
    turns = converse([[len(utterance) for utterance in own] for own in utterances], scene, rng)
    length = max(turn.end for turn in turns) + LEAD_IN
    dry = np.zeros((len(seats), length), np.float32)
    far = background(layout, length, scene, rng)
    for talker, seat in enumerate(seats):
        own = [turn for turn in turns if turn.talker == talker]
        level = SPEECH_RMS * float(_gains(scene, 1, rng)[0]) * 10 ** (scene.loud_talker_db / 20 * (talker == 1))
        for turn in own:
            samples = utterances[talker][turn.utterance]
            dry[talker, turn.start : turn.end] = samples * (level / max(power(samples), 1e-12) ** 0.5)
        _add_talker(far, dry[talker], own, layout, seat, scene, rng)
    gains = _gains(scene, len(far), rng)[:, None]
    if rng.random() >= scene.music:
        return SimulatedSession(far * gains, dry, None, None, seats, turns)
    stereo = sounds.music(length, rng)
    echo = _heard(
        sounds.saturate(stereo), impulse_responses(layout.size, layout.microphones, layout.loudspeakers, scene.rt60)
    )[:, :length]
    echo = scaled_below(echo, SPEECH_RMS**2, -scene.echo_db)
    return SimulatedSession((far + echo) * gains, dry, 0.1 * stereo, echo * gains, seats, turns)


def simulate_noise(length: int, scene: Scene, rng: np.random.Generator) -> np.ndarray:
    """The microphones (microphones, samples) of a drive in silence."""
    noise = background(_draw_layout(scene, rng), length, scene, rng)
    return noise * _gains(scene, len(noise), rng)[:, None]


def background(layout: Layout, length: int, scene: Scene, rng: np.random.Generator) -> np.ndarray:
    road = sounds.road_noise(layout.microphones, length, scene.rumble_db, rng)
    engine = _heard(
        sounds.engine_hum(length, rng)[None],
        impulse_responses(layout.size, layout.microphones, layout.engine, scene.rt60),
    )
    return (road + scaled_below(engine[:, :length], 1.0, ENGINE_DB)) * (SPEECH_RMS / 10 ** (scene.snr_db / 20))


def _add_talker(
    far: np.ndarray,
    dry: np.ndarray,
    turns: list[Placement],
    layout: Layout,
    seat: int,
    scene: Scene,
    rng: np.random.Generator,
) -> None:
    """In each turn the head glides from where it was to one of a few positions."""
    positions = layout.heads[seat] + rng.uniform(-1, 1, (HEAD_POSITIONS, 3)) * scene.head_movement
    responses = impulse_responses(layout.size, layout.microphones, positions, scene.rt60)
    images, position = [], 0
    for turn in turns:
        path = [position, position := int(rng.integers(HEAD_POSITIONS))]
        glide = np.linspace([1, 0], [0, 1], turn.end - turn.start, dtype=np.float32).T
        images.append(_heard(glide * dry[turn.start : turn.end], responses[path]))
    loudest = np.sum([np.square(image).sum(1) for image in images], axis=0).max()
    gain = (np.square(dry).sum() / max(loudest, 1e-20)) ** 0.5
    for turn, image in zip(turns, images, strict=True):
        far[:, turn.start : turn.start + image.shape[1]] += gain * image[:, : far.shape[1] - turn.start]


def _heard(signals: np.ndarray, responses: np.ndarray) -> np.ndarray:
    """The sum at each microphone of (sources, samples) through (sources, microphones, taps)."""
    return oaconvolve(signals[:, None], responses, axes=-1).sum(0)


def _draw_layout(scene: Scene, rng: np.random.Generator) -> Layout:
    return {"cabin": draw_cabin, "room": draw_room}[scene.space](rng)


def _gains(scene: Scene, count: int, rng: np.random.Generator) -> np.ndarray:
    return (10 ** (rng.uniform(-1, 1, count) * scene.gain_spread_db / 20)).astype(np.float32)
