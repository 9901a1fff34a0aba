"""Names in MUCS 2021, subtask 1: as its archives unpack, and as the challenge's baseline rearranges them."""

import re
from pathlib import Path
from typing import NamedTuple

from cabintalk.errors import InputError

NAMES = {
    "gu": "Gujarati", "hi": "Hindi", "mr": "Marathi", "or": "Odia", "ta": "Tamil", "te": "Telugu",
    "as": "Assamese", "bn": "Bengali", "kn": "Kannada", "ml": "Malayalam", "pa": "Punjabi",
}  # fmt: skip
MICROSOFT, MICROSOFT_LANGUAGES = "microsoftspeechcorpusindianlanguages", ("gu", "ta", "te")
BLIND, TRANSCRIPTS = "subtask1_blindtest", "transcription.txt"
RATE = 8000  # of the other three languages, and so of the recipe


class Part(NamedTuple):
    language: str  # empty in the blind set as the challenge gave it
    audio: Path
    transcripts: Path


def language_of(name: str) -> str:
    """From a folder such as Hindi, Odia_train, Oriya, gu-in-Train or hi."""
    word = re.split("[^a-z]", name.lower())[0].replace("oriya", "odia")
    known = next((code for code, own in NAMES.items() if word == own.lower()), "")
    return known or (word if re.fullmatch(r"[a-z]{2,3}(-in-\w+)?", name.lower()) else "")


def find_parts(corpus: Path) -> dict[str, list[Part]]:
    """`train`, `dev` (the corpus's `test`) and, if the blind set is there, `eval`."""
    if not corpus.is_dir():
        raise InputError(f"{corpus}: no such folder; check the path")
    found: dict[str, list[Part]] = {}
    folders = (own for depth in (1, 2, 3) for own in sorted(corpus.glob("*/" * depth + "[Aa]udio*")) if own.is_dir())
    for audio in (own for own in folders if own.name.lower() in ("audio", "audios")):
        names = audio.parent.relative_to(corpus).parts
        language, last = next(filter(None, map(language_of, reversed(names))), ""), names[-1].lower()
        split = (
            "eval"
            if "blind" in "".join(names).lower()
            else "train"
            if "train" in last
            else "dev"
            if "test" in last
            else ""
        )
        if not split or not (language or split == "eval"):
            raise InputError(f"{audio.parent} names no language or set; put it in a folder such as Hindi/train")
        found.setdefault(split, []).append(Part(language, audio.resolve(), (audio.parent / TRANSCRIPTS).resolve()))
    if not {"train", "dev"} <= found.keys():
        raise InputError(f"{corpus} needs folders such as Hindi/train/audio and Hindi/test/audio; unpack them into it")
    return found
