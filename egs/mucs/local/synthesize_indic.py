#!/usr/bin/env python3
"""Write a speech folder in six Indian languages. Every voice speaks them all, so a voice gives no language away."""

from collections.abc import Iterator

from cabintalk.jobs.command import run_command
from cabintalk.pipelines.stand_in import synthesis_command
from cabintalk.seeding import rng_for
from cabintalk.simulation.espeak import VARIANTS, draw_voice
from cabintalk.simulation.settings import SynthesisSettings
from cabintalk.simulation.speech_folder import Script

# A sentence takes one word from each slot: when, how many, what colour, what, and what to do.
SLOTS = {
    "gu": ("આજે કાલે હવે", "બે ત્રણ ચાર પાંચ સાત", "લાલ લીલા પીળા કાળા", "ફૂલ ફળ કપડાં પુસ્તકો વાસણ", "આપો લાવો રાખો"),
    "hi": ("आज कल अभी", "दो तीन चार पाँच सात", "लाल हरे पीले काले", "फूल फल कपड़े कागज़ बर्तन", "दीजिए लाओ रखो"),
    "mr": ("आज उद्या आता", "दोन तीन चार पाच सात", "लाल हिरवी पिवळी काळी", "फुले फळे कपडे पुस्तके भांडी", "द्या आणा ठेवा"),
    "or": ("ଆଜି କାଲି ଏବେ", "ଦୁଇ ତିନି ଚାରି ପାଞ୍ଚ ସାତ", "ନାଲି ସବୁଜ ହଳଦିଆ କଳା", "ଫୁଲ ଫଳ ଲୁଗା ବହି ବାସନ", "ଦିଅ ଆଣ ରଖ"),
    "ta": (
        "இன்று நாளை இப்போது",
        "இரண்டு மூன்று நான்கு ஐந்து ஏழு",
        "சிவப்பு பச்சை மஞ்சள் கருப்பு",
        "பூ பழம் துணி புத்தகம் தட்டு",
        "கொடு எடு வை",
    ),
    "te": (
        "ఈరోజు రేపు ఇప్పుడు",
        "రెండు మూడు నాలుగు ఐదు ఏడు",
        "ఎర్ర పచ్చ పసుపు నల్ల",
        "పూలు పండ్లు బట్టలు పుస్తకాలు గిన్నెలు",
        "ఇవ్వు తీసుకో పెట్టు",
    ),
}


def write_scripts(settings: SynthesisSettings) -> Iterator[Script]:
    for number in range(settings.speakers):
        for at, (language, slots) in enumerate(SLOTS.items()):
            voice = draw_voice(language, VARIANTS[number % len(VARIANTS)], rng_for("voice", settings.seed, number))
            rng = rng_for("sentences", settings.seed, number, language)
            texts = [" ".join(rng.choice(own.split()) for own in slots) for _ in range(settings.utterances)]
            yield Script(f"V{number + 1:04d}", language, voice, texts, first=at * settings.utterances)


if __name__ == "__main__":
    run_command(lambda: synthesis_command(__doc__, write_scripts, SLOTS))
