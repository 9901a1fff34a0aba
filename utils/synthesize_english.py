#!/usr/bin/env python3
"""Write a speech folder of synthetic English requests: OUT/utterances.tsv and its audio."""

from pathlib import Path

from cabintalk.config import load_settings
from cabintalk.jobs.command import RunOptions, run_command, step_parser
from cabintalk.seeding import rng_for
from cabintalk.simulation.espeak import VARIANTS, draw_voice
from cabintalk.simulation.settings import SynthesisSettings
from cabintalk.simulation.speech_folder import Script, synthesize_speech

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


def main() -> None:
    parser = step_parser(__doc__)
    parser.add_argument("out", type=Path, metavar="OUT")
    args = parser.parse_args()
    settings = load_settings(args.conf, SynthesisSettings)
    scripts = (write_script(number, settings) for number in range(settings.speakers))
    synthesize_speech(scripts, args.out, ["en", settings], RunOptions.from_args(args))


if __name__ == "__main__":
    run_command(main)
