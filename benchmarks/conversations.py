"""Sets of simulated cabin conversations, as data directories whose turns are trimmed to speech."""

import itertools
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np

from cabintalk.data.audio import RATE, read_audio, write_audio
from cabintalk.data.directory import Session, write_data_dir
from cabintalk.data.manifests import Supervision, probe_recording
from cabintalk.data.table import Utterance, read_table
from cabintalk.diarization.settings import Decision
from cabintalk.diarization.turns import decide, runs_of
from cabintalk.diarization.vad import FRAME, STFT
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.step import Step, Workspace
from cabintalk.seeding import rng_for, seed_for
from cabintalk.simulation.conversation import trim_to_speech
from cabintalk.simulation.session import simulate
from cabintalk.simulation.settings import Scene

USUAL = Scene(snr_db=10, overlap=0.35, head_movement=0.03)
CONDITIONS = {
    "10dB": USUAL,
    "0dB": msgspec.structs.replace(USUAL, snr_db=0),
    "dead-mic": USUAL,
    "music": msgspec.structs.replace(USUAL, music=1.0, echo_db=-5),
    "music-no-reference": msgspec.structs.replace(USUAL, music=1.0),
}
SECONDS = 90  # of speech in a session
LONGEST_TURN = 6 * RATE
TRIM = Decision(smoothing=0, onset=0.5, offset=0.5, rival=0, shortest_pause=0.5, shortest_turn=0, margin=0)
TRIM_DB = 25


class Plan(msgspec.Struct):
    name: str
    condition: str
    talkers: list[list[Utterance]]


def speakers_of(folder: Path, split: str) -> list[list[Utterance]]:
    """A table's `train` speakers train. Its others, or all if it has no such split, are halved into dev and eval."""
    utterances = sorted(read_table(folder), key=lambda own: seed_for(own.speaker))
    has_test = any(own.split == "test" for own in utterances)
    chosen = [own for own in utterances if (has_test and own.split == "train") == (split == "train")]
    speakers = [list(own) for _, own in itertools.groupby(chosen, key=lambda own: own.speaker)]
    return speakers if split == "train" else speakers[split == "eval" :: 2]


def write_set(folders: Sequence[Path], split: str, repeats: int, out: Path) -> None:
    """For each speech folder, condition and number of talkers, so many sessions. Their ids start with the condition."""
    plans = []
    for folder in folders:
        speakers = speakers_of(folder, split)
        for condition, count, repeat in itertools.product(CONDITIONS, range(1, 5), range(repeats * bool(speakers))):
            name = f"{condition}_{folder.name}_{split}_{count}_{repeat}"
            plans.append(
                Plan(name, condition, [speakers[at] for at in rng_for(name).permutation(len(speakers))[:count]])
            )

    def body(workspace: Workspace) -> None:
        write_data_dir(
            workspace.dir, workspace.map(write_session, (workspace.dir, workspace.out), plans, [1] * len(plans))
        )

    Step("conversations", out, [plan.name for plan in plans]).run(body, RunOptions())


def write_session(folders: tuple[Path, Path], plan: Plan) -> Session:
    rng, speech = rng_for("conversation", plan.name), []
    for own in plan.talkers:
        clips: list[np.ndarray] = []
        for index in rng.permutation(len(own)):
            if sum(map(len, clips)) < SECONDS * RATE / len(plan.talkers):
                whole = trim_to_speech(read_audio(own[index].audio)[0], 0)
                clips += np.array_split(whole, -(-len(whole) // LONGEST_TURN))
        speech.append(clips)
    session = simulate(speech, CONDITIONS[plan.condition], rng)
    if plan.condition == "dead-mic":
        session.far[rng.integers(len(session.far))] = 0
    recordings = []
    for suffix, audio in ("", session.far), (".played", session.references if plan.condition == "music" else None):
        if audio is not None:
            write_audio(file := folders[0] / f"{plan.name}{suffix}.wav", audio)
            recordings.append(probe_recording(plan.name, [file]).moved(*folders))
    turns = [
        Supervision(
            f"{plan.name}-{at}-{first}",
            plan.name,
            turn.start / RATE + first * FRAME,
            (last - first) * FRAME,
            recordings[0].channels,
            speaker=plan.talkers[turn.talker][0].speaker,
        )
        for at, turn in enumerate(session.turns)
        for first, last in _speech_frames(session.dry[turn.talker, turn.start : turn.end])
    ]
    return Session(recordings[0], turns, *recordings[1:])


def _speech_frames(samples: np.ndarray) -> list[list[int]]:
    """Runs of frames within TRIM_DB of the turn's loud ones, with short gaps bridged."""
    energy = np.square(samples[: len(samples) // STFT.shift * STFT.shift]).reshape(-1, STFT.shift).sum(1)
    return runs_of(decide((energy >= np.percentile(energy, 95) / 10 ** (TRIM_DB / 10))[None], TRIM)[0]).tolist()
