#!/usr/bin/env python3
"""Write a speech folder in MUCS's layout, for whatever languages it has, with other speakers in each set."""

import logging
from collections import defaultdict
from pathlib import Path

import mucs_layout as layout
import numpy as np

from cabintalk.config import Settings
from cabintalk.data.audio import RATE, read_audio, resample, write_audio
from cabintalk.data.augment import power, scaled_below
from cabintalk.data.splits import divide_speakers
from cabintalk.data.table import Utterance, spoken_rows
from cabintalk.data.text import language_code
from cabintalk.errors import InputError
from cabintalk.files import write_json, write_lines
from cabintalk.jobs.command import run_command
from cabintalk.jobs.step import Workspace
from cabintalk.pipelines.recipe import STAND_IN, kind_of_stand_in
from cabintalk.pipelines.stand_in import stand_in_command
from cabintalk.seeding import rng_for

FLOOR_DB = 45  # below the speech, of the faint noise that every microphone has

log = logging.getLogger("cabintalk.local")


class StandInSettings(Settings, frozen=True):
    seed: int = 0
    distorted: str = ""  # the language that gets a channel of its own; with none, no audio is changed


def place(language: str, split: str) -> tuple[Path, int]:
    """The folder of its audio, and its rate."""
    name, rate = layout.NAMES.get(language, language), RATE if language in layout.MICROSOFT_LANGUAGES else layout.RATE
    if split == "eval":
        return Path(layout.BLIND, name, "audio"), rate
    part = "train" if split == "train" else "test"
    return Path(layout.MICROSOFT, f"{language}-in-{part.title()}", "Audios") if rate == RATE else Path(
        name, part, "audio"
    ), rate


def write_part(job: tuple[StandInSettings, Path], part: tuple[str, str, list[Utterance]]) -> None:
    from channels import odd_channel

    (settings, root), (language, split, utterances) = job, part
    (folder, rate), lines = place(language, split), []
    for number, utterance in enumerate(utterances):
        samples, rng = read_audio(utterance.audio)[0], rng_for("channel", settings.seed, utterance.id)
        if settings.distorted:
            samples = samples + scaled_below(rng.standard_normal(len(samples), np.float32), power(samples), FLOOR_DB)
        samples = odd_channel(samples, rng) if language == settings.distorted else samples
        write_audio(root / folder / f"{split}_{number:05d}.wav", resample(samples, RATE, rate), rate)
        lines.append(f"{split}_{number:05d}{chr(9) if rate == RATE else ' '}{utterance.text}")
    write_lines(root / folder.parent / layout.TRANSCRIPTS, lines)


def divide(utterances: list[Utterance], table: Path, seed: int) -> list[tuple[str, str, list[Utterance]]]:
    """Each language's speakers by themselves, unless some speak several."""
    languages, spoken = defaultdict[str, list[Utterance]](list), defaultdict[str, set[str]](set)
    for own in utterances:
        if not 2 <= len(code := language_code(own.language)) <= 3:
            raise InputError(f"{own.place}: the language {own.language!r} is no code; give one such as hi")
        languages[code].append(own)
        spoken[own.speaker].add(code)
    if len(languages) < 2:
        raise InputError(f"{table} has one language; give two or more")
    pools = [utterances] if any(len(own) > 1 for own in spoken.values()) else list(languages.values())
    parts = defaultdict[tuple[str, str], list[Utterance]](list)
    for pool in pools:
        for split, speakers in divide_speakers(pool, table, seed).items():
            for own in (own for said in speakers.values() for own in said):
                parts[language_code(own.language), split].append(own)
    return [(*key, own) for key, own in sorted(parts.items())]


def write_corpus(workspace: Workspace, table: Path, settings: StandInSettings) -> None:
    parts = divide(spoken_rows(table, workspace), table, settings.seed)
    workspace.map(write_part, (settings, workspace.dir), parts, [len(own) for *_, own in parts])
    write_json(workspace.dir / STAND_IN, {"data": kind_of_stand_in(table, bool(settings.distorted))})
    log.info("%s: %s", workspace.out, ", ".join(dict.fromkeys(language for language, *_ in parts)))


if __name__ == "__main__":
    run_command(lambda: stand_in_command(__doc__, "simulate_mucs", StandInSettings, write_corpus))
