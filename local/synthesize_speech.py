#!/usr/bin/env python3
"""Write a speech folder of synthetic in-car Mandarin: OUT/utterances.tsv and its audio."""

import logging
from pathlib import Path

import msgspec
from cabin_talk import ACCENTS, draw_sentence, pronounce

from cabintalk.config import load_settings
from cabintalk.data.audio import write_audio
from cabintalk.data.table import COLUMNS, TABLE
from cabintalk.errors import require_extra
from cabintalk.files import write_lines
from cabintalk.jobs.command import RunOptions, run_command, step_parser
from cabintalk.jobs.step import Step, Workspace
from cabintalk.seeding import rng_for
from cabintalk.simulation.settings import SynthesisSettings

log = logging.getLogger("cabintalk.local")


class Job(msgspec.Struct):
    settings: SynthesisSettings
    folder: Path


def synthesize_speaker(job: Job, number: int) -> list[str]:
    """Write one speaker's audio, and return their rows of the table."""
    from cabintalk.simulation.espeak import VARIANTS, draw_voice, speak

    speaker, rng = f"P{number + 1:04d}", rng_for("speaker", job.settings.seed, number)
    voice = draw_voice("cmn-latn-pinyin", VARIANTS[number % len(VARIANTS)], rng)
    accent = str(rng.choice(list(ACCENTS))) if rng.random() < job.settings.accented else None
    sentences = [draw_sentence(rng) for _ in range(job.settings.utterances)]
    rows = []
    for index, samples in enumerate(speak([pronounce(sentence, accent) for sentence in sentences], voice)):
        name = f"{speaker}-{index:04d}"
        write_audio(job.folder / (audio := f"audio/{speaker}/{name}.wav"), samples)
        rows.append("\t".join([name, audio, speaker, "zh", sentences[index], accent or "standard"]))
    return rows


def main() -> None:
    parser = step_parser(__doc__)
    parser.add_argument("out", type=Path, metavar="OUT")
    args = parser.parse_args()
    settings = load_settings(args.conf, SynthesisSettings)
    require_extra("simulate", "espeakng_loader")

    def body(workspace: Workspace) -> None:
        speakers = range(settings.speakers)
        tables = workspace.map(synthesize_speaker, Job(settings, workspace.dir), speakers, [1.0] * len(speakers))
        rows = [row for table in tables for row in table]
        write_lines(workspace.dir / TABLE, ["\t".join([*COLUMNS, "accent"]), *rows])
        log.info("%s: %d utterances by %d voices", args.out, len(rows), len(speakers))

    Step("synthesize_speech", args.out, settings).run(body, RunOptions.from_args(args))


if __name__ == "__main__":
    run_command(main)
