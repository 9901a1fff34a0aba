#!/usr/bin/env python3
"""Write a speech folder of synthetic English requests: OUT/utterances.tsv and its audio."""

from collections.abc import Iterator

from cabintalk.jobs.command import run_command
from cabintalk.pipelines.stand_in import synthesis_command
from cabintalk.seeding import rng_for
from cabintalk.simulation.espeak import VARIANTS, draw_voice
from cabintalk.simulation.settings import SynthesisSettings
from cabintalk.simulation.speech_folder import Script

# One choice from each slot makes a request. The first is the wake word.
SLOTS = (
    "assistant",
    "open close start stop check move clean find",
    "the my our that",
    "red green blue small large front second last",
    "window door radio camera garden message picture table",
    "at before after",
    "one two three four five six seven eight nine ten",
)


def write_script(number: int, settings: SynthesisSettings) -> Script:
    rng = rng_for("English speaker", settings.seed, number)
    accent = str(rng.choice(["en-029", "en-gb-scotland"])) if rng.random() < settings.accented else "en-us"
    voice = draw_voice(accent, VARIANTS[number % len(VARIANTS)], rng)
    lengths = rng.choice([len(SLOTS) - 2, len(SLOTS)], settings.utterances)
    texts = [" ".join(rng.choice(slot.split()) for slot in SLOTS[:length]) for length in lengths]
    return Script(f"E{number + 1:04d}", "en", voice, texts)


def write_scripts(settings: SynthesisSettings) -> Iterator[Script]:
    return (write_script(number, settings) for number in range(settings.speakers))


if __name__ == "__main__":
    run_command(lambda: synthesis_command(__doc__, write_scripts, SLOTS))
