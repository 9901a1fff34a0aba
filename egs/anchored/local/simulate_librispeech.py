#!/usr/bin/env python3
"""Write a speech folder's utterances, unchanged, in LibriSpeech's layout, with other speakers in each part."""

import logging
from pathlib import Path

from cabintalk.config import Settings
from cabintalk.data.audio import read_audio, write_audio
from cabintalk.data.splits import divide_speakers
from cabintalk.data.table import Utterance, spoken_rows
from cabintalk.data.text import normalise
from cabintalk.files import write_json, write_lines
from cabintalk.jobs.command import run_command
from cabintalk.jobs.step import Workspace
from cabintalk.pipelines.recipe import STAND_IN, kind_of_stand_in
from cabintalk.pipelines.stand_in import stand_in_command

PARTS = {"train": "train-clean-100", "dev": "dev-clean", "eval": "test-clean"}

log = logging.getLogger("cabintalk.local")


class StandInSettings(Settings, frozen=True):
    seed: int = 0  # of the division of speakers


def write_speaker(corpus: Path, speaker: tuple[str, int, list[Utterance]]) -> None:
    part, number, utterances = speaker
    folder, lines = corpus / part / str(number) / "1", []
    for index, utterance in enumerate(utterances):
        write_audio(folder / f"{number}-1-{index:04d}.flac", read_audio(utterance.audio)[0])
        lines.append(f"{number}-1-{index:04d} {normalise(utterance.text, utterance.language)}")
    write_lines(folder / f"{number}-1.trans.txt", lines)


def write_corpus(workspace: Workspace, table: Path, settings: StandInSettings) -> None:
    groups = divide_speakers(spoken_rows(table, workspace), table, settings.seed)
    cast = [(part, own) for split, part in PARTS.items() for own in groups[split].values()]
    speakers = [(part, number, own) for number, (part, own) in enumerate(cast, 1)]
    workspace.map(write_speaker, workspace.dir, speakers, [len(own) for _, own in cast])
    write_json(workspace.dir / STAND_IN, {"data": kind_of_stand_in(table)})
    log.info("%s: %d speakers", workspace.out, len(speakers))


if __name__ == "__main__":
    run_command(lambda: stand_in_command(__doc__, "simulate_librispeech", StandInSettings, write_corpus))
