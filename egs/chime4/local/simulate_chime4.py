#!/usr/bin/env python3
"""Simulate a stand-in for CHiME-4, in its layout, from a speech folder.

Every utterance is spoken once for the `real` sets, with echoes and failing microphones, and once for `simu`.
"""

import itertools
import logging
from collections.abc import Sequence
from pathlib import Path

import chime_layout as layout
import msgspec
import numpy as np

from cabintalk.config import Count, Settings, Share
from cabintalk.data.audio import RATE, read_audio, to_samples, write_audio
from cabintalk.data.splits import divide_speakers
from cabintalk.data.table import Utterance, spoken_rows
from cabintalk.errors import require_extra
from cabintalk.files import write_json, write_lines
from cabintalk.jobs.command import run_command
from cabintalk.jobs.step import Workspace
from cabintalk.pipelines.recipe import STAND_IN, kind_of_stand_in
from cabintalk.pipelines.stand_in import stand_in_command
from cabintalk.seeding import rng_for
from cabintalk.simulation.settings import Decibels

BABBLE_CLIPS = 12
BACKGROUND_SECONDS = 8
PEAK = 0.5

log = logging.getLogger("cabintalk.local")


class StandInSettings(Settings, frozen=True):
    seed: int = 0
    snr_db: tuple[Decibels, Decibels] = (0.0, 8.0)  # the lowest and the highest
    failures: Share = 0.1  # chance that a microphone fails in an utterance of the real sets
    session_utterances: Count = 25  # that share a room


class Session(msgspec.Struct):
    part: str  # such as dt05_bus_real
    number: int
    utterances: dict[str, Utterance]  # by name, such as S01_001C0001
    babble: list[Path]


def simulate_session(job: tuple[StandInSettings, Path], session: Session) -> None:
    from tablet_scenes import Place, fail, mixed

    (settings, root), (set_name, environment, kind) = job, session.part.split("_")
    rng = rng_for("tablet", settings.seed, session.part, session.number)
    place, babble = Place(environment, rng), [read_audio(file)[0] for file in session.babble]
    clips = [read_audio(own.audio)[0] for own in session.utterances.values()]
    edges = np.cumsum([to_samples(BACKGROUND_SECONDS), *map(len, clips)])
    background, *noises = np.split(place.noise(edges[-1], babble), edges[:-1], axis=1)
    if set_name == "tr05":
        _write(
            root / layout.BACKGROUNDS,
            f"BGD_{kind}_{session.number:03d}_{environment.upper()}",
            background,
            layout.CHANNELS,
        )
    for name, clip, noise in zip(session.utterances, clips, noises, strict=True):
        heard = mixed(place.speech(clip, kind == "real"), noise, rng.uniform(*settings.snr_db))
        stem, working = f"{name}_{environment.upper()}", list(layout.FORWARD)
        if kind == "real" and rng.random() < settings.failures:
            row = working.pop(rng.integers(len(working))) - 1
            heard[row] = fail(heard[row], rng)
        _write(root / layout.ISOLATED / session.part, stem, heard, layout.CHANNELS)
        if set_name != "tr05":
            pair = rng.permutation(working)[:2].tolist()
            _write(root / layout.track_folder(2) / session.part, stem, heard, pair)
            write_audio(root / layout.track_folder(1) / session.part / f"{stem}.wav", _scaled(heard)[pair[0] - 1])
        elif kind == "simu":
            write_audio(root / layout.ISOLATED / layout.CLEAN / f"{name}_ORG.wav", clip)


def _scaled(audio: np.ndarray) -> np.ndarray:
    return audio * (PEAK / (np.abs(audio).max() + 1e-9))


def _write(folder: Path, stem: str, audio: np.ndarray, channels: Sequence[int]) -> None:
    scaled = _scaled(audio)
    for channel in channels:
        write_audio(folder / f"{stem}.CH{channel}.wav", scaled[channel - 1], RATE)


def plan_sessions(utterances: list[Utterance], table: Path, settings: StandInSettings) -> list[Session]:
    groups, sessions, speakers = divide_speakers(utterances, table, settings.seed), [], itertools.count(1)
    for split, set_name in layout.SETS.items():
        own = [
            (f"S{n:02d}_{n:03d}C{at:04d}", u)
            for said, n in zip(groups[split].values(), speakers, strict=False)
            for at, u in enumerate(said)
        ]
        rng, size = rng_for("plan", settings.seed, split), settings.session_utterances
        for (turn, kind), (at, environment) in itertools.product(
            enumerate(layout.KINDS), enumerate(layout.ENVIRONMENTS)
        ):
            chosen = own[(at + turn) % len(layout.ENVIRONMENTS) :: len(layout.ENVIRONMENTS)]
            for number, first in enumerate(range(0, len(chosen), size)):
                babble = [own[index][1].audio for index in rng.integers(len(own), size=BABBLE_CLIPS)]
                sessions.append(
                    Session(f"{set_name}_{environment}_{kind}", number, dict(chosen[first : first + size]), babble)
                )
    return sessions


def write_annotations(root: Path, sessions: list[Session]) -> None:
    for set_name, kind in itertools.product(layout.SETS.values(), layout.KINDS):
        entries = [
            {
                "speaker": name.split("_")[0],
                "wsj_name": name.split("_")[1],
                "environment": own.part.split("_")[1].upper(),
                "dot": said.text,
            }
            for own in sessions
            if own.part.split("_")[::2] == [set_name, kind]
            for name, said in own.utterances.items()
        ]
        write_json(root / layout.ANNOTATIONS / f"{set_name}_{kind}.json", entries)
        lines = ("{dot} ({speaker}_{wsj_name}_{environment})".format_map(entry) for entry in entries)
        write_lines(root / layout.TRANSCRIPTIONS / f"{set_name}_{kind}.dot_all", lines)


def write_corpus(workspace: Workspace, table: Path, settings: StandInSettings) -> None:
    require_extra("simulate", "pyroomacoustics")
    sessions = plan_sessions(spoken_rows(table, workspace), table, settings)
    sizes = [len(own.utterances) for own in sessions]
    workspace.map(simulate_session, (settings, workspace.dir), sessions, sizes)
    write_annotations(workspace.dir, sessions)
    write_json(workspace.dir / STAND_IN, {"data": kind_of_stand_in(table)})
    log.info("%s: %d utterances in %d rooms", workspace.out, sum(sizes), len(sessions))


if __name__ == "__main__":
    run_command(lambda: stand_in_command(__doc__, "simulate_chime4", StandInSettings, write_corpus))
