"""Benchmark sessions: real speech in turns of 2 to 4 s, simulated as a scene file says."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cabintalk.config import load_settings
from cabintalk.data.audio import RATE, read_audio, to_samples, write_audio
from cabintalk.data.directory import Session, write_data_dir
from cabintalk.data.manifests import Supervision, probe_recording
from cabintalk.data.table import read_table
from cabintalk.frontend.blocks import Turn
from cabintalk.seeding import rng_for
from cabintalk.simulation.conversation import trim_to_speech
from cabintalk.simulation.session import simulate
from cabintalk.simulation.settings import Scene

SCENES = Path(__file__).parent / "scenes"
TURNS_PER_MINUTE = 16


@dataclass(frozen=True)
class BenchmarkSession:
    audio: np.ndarray  # (microphones, samples)
    turns: list[Turn]
    dry: list[np.ndarray]  # each turn as it was spoken
    seats: list[int]  # each turn's, from 0


def make_session(speech: Path, scene_name: str, minutes: float, seed: int) -> BenchmarkSession:
    scene, rng = load_settings(SCENES / f"{scene_name}.yaml", Scene), rng_for("benchmark", scene_name, seed)
    utterances = read_table(speech)
    speakers = rng.choice(sorted({utterance.speaker for utterance in utterances}), scene.talkers, replace=False)
    count = round(minutes * TURNS_PER_MINUTE / scene.talkers)
    pieces = [_pieces([u.audio for u in utterances if u.speaker == speaker], count, rng) for speaker in speakers]
    session = simulate(pieces, scene, rng)
    return BenchmarkSession(
        session.far,
        [Turn(str(speakers[turn.talker]), turn.start, turn.end) for turn in session.turns],
        [session.dry[turn.talker, turn.start : turn.end] for turn in session.turns],
        [session.seats[turn.talker] for turn in session.turns],
    )


def _pieces(files: list[Path], count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Stretches of one speaker's speech, going round their recordings as often as it takes."""
    speech = np.concatenate([trim_to_speech(read_audio(file)[0], margin=0) for file in files])
    edges = np.cumsum([0, *(to_samples(seconds) for seconds in rng.uniform(2.1, 4, count))])
    return [trim_to_speech(piece, margin=0) for piece in np.split(np.resize(speech, edges[-1]), edges[1:-1])]


def write_session(session: BenchmarkSession, folder: Path, repeats: int = 1) -> None:
    """A data directory that holds the session, played `repeats` times over. Turn ids sort in time order."""
    files = [folder / f"microphone{index}.wav" for index in range(len(session.audio))]
    for file, channel in zip(files, session.audio, strict=True):
        write_audio(file, np.tile(channel, repeats))
    recording = probe_recording("session", files)
    turns = [
        Supervision(
            f"turn{repeat * len(session.turns) + index:06d}",
            recording.id,
            (repeat * session.audio.shape[1] + turn.start) / RATE,
            (turn.end - turn.start) / RATE,
            recording.channels,
            speaker=turn.speaker,
        )
        for repeat in range(repeats)
        for index, turn in enumerate(session.turns)
    ]
    write_data_dir(folder, [Session(recording, turns)])
