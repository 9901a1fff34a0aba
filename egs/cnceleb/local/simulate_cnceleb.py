#!/usr/bin/env python3
"""Write a stand-in for CN-Celeb 1 and 2, in their layout, from a speech folder (utterances.tsv and audio)."""

import logging
from pathlib import Path

import cnceleb_layout as layout
import msgspec
import numpy as np

from cabintalk.config import Count, Settings
from cabintalk.data.audio import read_audio, write_audio
from cabintalk.data.distortion import DistortionSettings, distort
from cabintalk.data.splits import divide_speakers
from cabintalk.data.table import Utterance, probe_utterances, read_table
from cabintalk.errors import Faults, InputError
from cabintalk.files import write_json, write_lines
from cabintalk.jobs.command import run_command
from cabintalk.jobs.step import Workspace
from cabintalk.pipelines.recipe import STAND_IN, kind_of_stand_in
from cabintalk.pipelines.stand_in import stand_in_command
from cabintalk.seeding import rng_for

log = logging.getLogger("cabintalk.local")


class StandInSettings(Settings, frozen=True):
    seed: int = 0
    distortion: DistortionSettings = DistortionSettings(0.5, 0.8, 0.8)  # drawn anew for each recording
    enrolments: Count = 1  # of each evaluation speaker; CN-Celeb has one
    enrolment_utterances: Count = 3  # in each; all others are tests

    @property
    def is_simulated(self) -> bool:
        return bool(self.distortion.reverberation or self.distortion.colour or self.distortion.noise)


class Job(msgspec.Struct):
    settings: StandInSettings
    folder: Path


class Speaker(msgspec.Struct):
    name: str
    role: str  # a release's name for a training speaker, or eval
    utterances: list[Utterance]


class Lists(msgspec.Struct):
    enrolments: dict[str, list[str]] = {}
    tests: list[str] = []


def write_speaker(job: Job, speaker: Speaker) -> Lists:
    """As in the corpus, evaluation speakers' recordings lie in data/ too, and the lists call them .wav."""
    settings, rng, clips = job.settings, rng_for("stand-in", job.settings.seed, speaker.name), {}
    release = job.folder / (layout.SECOND if speaker.role == layout.SECOND else layout.FIRST)
    for number, index in enumerate(rng.permutation(len(speaker.utterances)), 1):
        stem = f"{rng.choice(layout.GENRES)}-01-{number:03d}"
        clips[stem] = distort(read_audio(speaker.utterances[index].audio)[0], settings.distortion, rng)
        write_audio(release / "data" / speaker.name / f"{stem}.flac", clips[stem])
    lists, stems, size = Lists(), list(clips), settings.enrolment_utterances
    if speaker.role != "eval":
        return lists
    for number in range(min(settings.enrolments, (len(stems) - 1) // size)):
        name, own, stems = f"{speaker.name}-enroll{number + 1 if number else ''}", stems[:size], stems[size:]
        write_audio(release / "eval" / "enroll" / f"{name}.flac", np.concatenate([clips[stem] for stem in own]))
        lists.enrolments[name] = [f"{speaker.name}/{stem}.wav" for stem in own]
    for stem in stems:
        write_audio(release / "eval" / "test" / f"{speaker.name}-{stem}.flac", clips[stem])
        lists.tests.append(f"test/{speaker.name}-{stem}.wav")
    return lists


def write_lists(folder: Path, speakers: list[Speaker], lists: list[Lists]) -> None:
    for release, name in (layout.FIRST, layout.FIRST_SPEAKERS), (layout.SECOND, layout.SECOND_SPEAKERS):
        write_lines(folder / release / name, (speaker.name for speaker in speakers if speaker.role == release))
    first, enrolments = folder / layout.FIRST, {name: own for one in lists for name, own in one.enrolments.items()}
    if not enrolments:
        raise InputError("no evaluation speaker has an utterance left to test; lower `enrolment_utterances`")
    write_lines(first / layout.ENROL_LIST, (f"{name} enroll/{name}.wav" for name in enrolments))
    write_lines(first / layout.ENROL_MAP, (" ".join([name, *own]) for name, own in enrolments.items()))
    pairs = ((name, test) for name in enrolments for one in lists for test in one.tests)
    write_lines(first / layout.TRIALS, (f"{name} {test} {int(name.split('-')[0] in test)}" for name, test in pairs))


def write_corpus(workspace: Workspace, table: Path, settings: StandInSettings) -> None:
    utterances = read_table(table)
    probe_utterances(utterances, faults := Faults())
    faults.raise_any(f"{table}, {len(utterances)} rows")
    groups = divide_speakers(utterances, table, settings.seed)
    training = list((groups["train"] | groups["dev"]).values())  # the reader holds out its own dev speakers
    cast = [(layout.SECOND if number % 3 else layout.FIRST, own) for number, own in enumerate(training)]
    cast += [("eval", own) for own in groups["eval"].values()]
    speakers = [Speaker(f"id{number:05d}", *pair) for number, pair in enumerate(cast)]
    sizes = [len(speaker.utterances) for speaker in speakers]
    write_lists(workspace.dir, speakers, workspace.map(write_speaker, Job(settings, workspace.dir), speakers, sizes))
    write_json(workspace.dir / STAND_IN, {"data": kind_of_stand_in(table, settings.is_simulated)})
    log.info("%s: %d speakers to train on and %d to test", workspace.out, len(training), len(groups["eval"]))


def main() -> None:
    stand_in_command(__doc__, "simulate_cnceleb", StandInSettings, write_corpus, lambda own: own.distortion.files())


if __name__ == "__main__":
    run_command(main)
