"""Synthetic speech from eSpeak NG."""

import ctypes
import multiprocessing
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

import numpy as np

from cabintalk.data.audio import resample

# From eSpeak's speak_lib.h.
_SYNCHRONOUS_OUTPUT, _UTF8, _RATE, _PITCH, _RANGE = 2, 1, 1, 3, 4
_Callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(ctypes.c_short), ctypes.c_int, ctypes.c_void_p)

# The variants that sound like people: no robots, whispers or echoes.
VARIANTS = (
    "m1", "m2", "m3", "m4", "m5", "m6", "m7", "m8", "f1", "f2", "f3", "f4", "f5", "Alex", "Andrea", "Andy", "Annie",
    "Denis", "Diogo", "Gene", "Henrique", "Hugo", "Jacky", "Lee", "Mario", "Michael", "Mike", "Nguyen", "anika",
    "antonio", "aunty", "belinda", "boris", "ed", "grandma", "grandpa", "gustave", "iven", "john", "linda", "marcelo",
    "max", "michel", "miguel", "norbert", "pablo", "paul", "pedro", "quincy", "rob", "robert", "steph", "travis",
    "victor", "zac",
)  # fmt: skip


@dataclass(frozen=True)
class Voice:
    language: str  # eSpeak's name for it
    variant: str
    pitch: int  # 0-99
    pitch_range: int  # 0-99
    words_per_minute: int


def draw_voice(language: str, variant: str, rng: np.random.Generator) -> Voice:
    return Voice(language, variant, *rng.integers([30, 50, 165], [70, 90, 215]).tolist())


def speak(texts: Sequence[str], voice: Voice) -> list[np.ndarray]:
    """Mono samples for each text. eSpeak keeps state that nothing resets, so each call gets a process of its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        rate, utterances = pool.submit(_speak, texts, voice).result()
    return [resample(np.frombuffer(samples, np.int16) / np.float32(32768), rate) for samples in utterances]


def _speak(texts: Sequence[str], voice: Voice) -> tuple[int, list[bytearray]]:
    import espeakng_loader

    library = ctypes.CDLL(espeakng_loader.get_library_path())
    rate = library.espeak_Initialize(_SYNCHRONOUS_OUTPUT, 0, espeakng_loader.get_data_path().encode(), 0)
    library.espeak_ng_SetRandSeed(ctypes.c_long(1))
    utterances: list[bytearray] = []

    @_Callback
    def collect(samples: ctypes.c_void_p, count: int, _events: int) -> int:
        utterances[-1] += ctypes.string_at(samples, 2 * count) if count > 0 else b""
        return 0

    library.espeak_SetSynthCallback(collect)
    if library.espeak_SetVoiceByName(f"{voice.language}+{voice.variant}".encode()):
        raise ValueError(f"eSpeak has no voice {voice.language}+{voice.variant}")
    for parameter, value in (
        (_RATE, voice.words_per_minute),
        (_PITCH, voice.pitch),
        (_RANGE, voice.pitch_range),
    ):
        library.espeak_SetParameter(parameter, value, 0)
    for text in texts:
        utterances.append(bytearray())
        data = text.encode()
        library.espeak_Synth(data, ctypes.c_size_t(len(data) + 1), 0, 1, 0, _UTF8, None, None)
    return rate, utterances
