"""Benchmark sessions: real speech, simulated as a scene file says."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import gss_reference
import numpy as np
from scipy import signal

from cabintalk.config import load_settings
from cabintalk.data.audio import RATE, read_audio, to_samples, write_audio
from cabintalk.data.directory import Session, write_data_dir
from cabintalk.data.manifests import Supervision, probe_recording
from cabintalk.data.table import Utterance, read_table
from cabintalk.frontend.blocks import Turn
from cabintalk.scoring.sdr import sdr
from cabintalk.seeding import rng_for
from cabintalk.simulation.conversation import trim_to_speech
from cabintalk.simulation.session import SimulatedSession, simulate
from cabintalk.simulation.settings import SEATS, Scene

SCENES = Path(__file__).parent / "scenes"
SPLITS = ("dev", "eval")
TURNS_PER_MINUTE = 16
SPEECH_EDGE = 150  # Hz


@dataclass(frozen=True)
class BenchmarkSession:
    simulated: SimulatedSession
    texts: list[str]  # of each turn; empty for stretches cut from longer speech

    @property
    def audio(self) -> np.ndarray:
        return self.simulated.far

    @property
    def turns(self) -> list[Turn]:
        seats = self.simulated.seats
        return [Turn(f"talker{turn.talker}", turn.start, turn.end, seats[turn.talker]) for turn in self.simulated.turns]

    def cut(self, signals: np.ndarray) -> list[np.ndarray]:
        """Each turn from its talker's row of `signals`."""
        return [signals[turn.talker, turn.start : turn.end] for turn in self.simulated.turns]

    def sdr(self, outputs: Mapping[int, np.ndarray]) -> np.ndarray:
        """(turns, 2) against the dry speech: over the whole band, and above the rumble that dominates that."""
        dry = self.cut(self.simulated.dry)
        pairs = [(dry[index], output) for index, output in outputs.items()]
        return np.array([(sdr(*pair), sdr(*above_rumble(np.array(pair)))) for pair in pairs])

    def reference_gss(self, index: int) -> np.ndarray:
        turns = [(turn.speaker, turn.start / RATE, turn.end / RATE) for turn in self.turns]
        return gss_reference.enhance(self.audio, turns, turns[index])


def above_rumble(audio: np.ndarray) -> np.ndarray:
    return signal.sosfilt(signal.butter(6, SPEECH_EDGE, "highpass", fs=RATE, output="sos"), audio)


def short_turns(
    speech: Path, scene_name: str, minutes: float, split: str, seed: int = 0, microphones: int = SEATS
) -> BenchmarkSession:
    """Stretches of 2 to 4 s, about 16 a minute."""
    scene, rng, talkers = _cast(speech, scene_name, split, seed)
    count = round(minutes * TURNS_PER_MINUTE / scene.talkers)
    pieces = [_pieces([u.audio for u in own], count, rng) for own in talkers]
    return BenchmarkSession(simulate(pieces, scene, rng, microphones), [])


def whole_sentences(speech: Path, scene_name: str, turns: int, split: str, seed: int = 0) -> BenchmarkSession:
    """Whole utterances, since only those have transcripts."""
    scene, rng, talkers = _cast(speech, scene_name, split, seed)
    chosen = [[own[index] for index in rng.permutation(len(own))[: turns // scene.talkers]] for own in talkers]
    session = simulate([[trim_to_speech(read_audio(u.audio)[0], 0.1) for u in own] for own in chosen], scene, rng)
    return BenchmarkSession(session, [chosen[turn.talker][turn.utterance].text for turn in session.turns])


def _cast(
    speech: Path, scene_name: str, split: str, seed: int
) -> tuple[Scene, np.random.Generator, list[list[Utterance]]]:
    """dev and eval each have their own half of the speakers, and their own cabins."""
    scene, rng = load_settings(SCENES / f"{scene_name}.yaml", Scene), rng_for("benchmark", scene_name, split, seed)
    utterances = read_table(speech)
    speakers = sorted({utterance.speaker for utterance in utterances})[SPLITS.index(split) :: 2]
    chosen = rng.choice(speakers, scene.talkers, replace=False)
    return scene, rng, [[u for u in utterances if u.speaker == speaker] for speaker in chosen]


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
    once = session.turns
    turns = [
        Supervision(
            f"turn{repeat * len(once) + index:06d}",
            recording.id,
            (repeat * session.audio.shape[1] + turn.start) / RATE,
            (turn.end - turn.start) / RATE,
            recording.channels,
            speaker=turn.speaker,
        )
        for repeat in range(repeats)
        for index, turn in enumerate(once)
    ]
    write_data_dir(folder, [Session(recording, turns)])
