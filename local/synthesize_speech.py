#!/usr/bin/env python3
"""Write a speech folder of synthetic in-car Mandarin: OUT/utterances.tsv and its audio."""

from pathlib import Path

from cabin_talk import ACCENTS, draw_sentence, pronounce

from cabintalk.config import load_settings
from cabintalk.jobs.command import RunOptions, run_command, step_parser
from cabintalk.seeding import rng_for
from cabintalk.simulation.espeak import VARIANTS, draw_voice
from cabintalk.simulation.settings import SynthesisSettings
from cabintalk.simulation.speech_folder import Script, synthesize_speech


def write_script(number: int, settings: SynthesisSettings) -> Script:
    rng = rng_for("speaker", settings.seed, number)
    voice = draw_voice("cmn-latn-pinyin", VARIANTS[number % len(VARIANTS)], rng)
    accent = str(rng.choice(list(ACCENTS))) if rng.random() < settings.accented else None
    texts = [draw_sentence(rng) for _ in range(settings.utterances)]
    spoken = [pronounce(text, accent) for text in texts]
    return Script(f"P{number + 1:04d}", "zh", voice, texts, spoken, {"accent": accent or "standard"})


def main() -> None:
    parser = step_parser(__doc__)
    parser.add_argument("out", type=Path, metavar="OUT")
    args = parser.parse_args()
    settings = load_settings(args.conf, SynthesisSettings)
    scripts = (write_script(number, settings) for number in range(settings.speakers))
    synthesize_speech(scripts, args.out, settings, RunOptions.from_args(args))


if __name__ == "__main__":
    run_command(main)
