#!/usr/bin/env python3
"""Write a speech folder of synthetic in-car Mandarin: OUT/utterances.tsv and its audio."""

from collections.abc import Iterator

from cabin_talk import ACCENTS, draw_sentence, pronounce

from cabintalk.jobs.command import run_command
from cabintalk.pipelines.stand_in import synthesis_command
from cabintalk.seeding import rng_for
from cabintalk.simulation.espeak import VARIANTS, draw_voice
from cabintalk.simulation.settings import SynthesisSettings
from cabintalk.simulation.speech_folder import Script


def write_script(number: int, settings: SynthesisSettings) -> Script:
    rng = rng_for("speaker", settings.seed, number)
    voice = draw_voice("cmn-latn-pinyin", VARIANTS[number % len(VARIANTS)], rng)
    accent = str(rng.choice(list(ACCENTS))) if rng.random() < settings.accented else None
    texts = [draw_sentence(rng) for _ in range(settings.utterances)]
    spoken = [pronounce(text, accent) for text in texts]
    return Script(f"P{number + 1:04d}", "zh", voice, texts, spoken, {"accent": accent or "standard"})


def write_scripts(settings: SynthesisSettings) -> Iterator[Script]:
    return (write_script(number, settings) for number in range(settings.speakers))


if __name__ == "__main__":
    run_command(lambda: synthesis_command(__doc__, write_scripts))
