"""The fine units of Accent-ASR: pinyin for Chinese, and a lexicon's phones or else letters for other words."""

import functools
import re
from pathlib import Path

from cabintalk.data.text import HAN
from cabintalk.errors import InputError
from cabintalk.files import read_fields

Lexicon = dict[str, list[str]]
_RUN = re.compile(f"([{HAN}]+)|([^\\s{HAN}]+)")


def read_lexicon(path: Path) -> Lexicon:
    """Lines of a word and its phones, as Kaldi and CMUdict write them. A word's first pronunciation holds."""
    lexicon: Lexicon = {}
    for number, (word, *phones) in read_fields(path)[1]:
        if word.startswith((";;", "#")):
            continue
        if phones and re.fullmatch(r"\d*\.\d+|1", phones[0]):  # lexiconp.txt has a probability there
            phones = phones[1:]
        if not phones:
            raise InputError(f"{path}:{number}: {word} has no phones after it; add them or remove the line")
        lexicon.setdefault(re.sub(r"\(\d+\)$", "", word).upper(), phones)
    return lexicon


def fine_units(text: str, lexicon: Lexicon) -> list[str]:
    units: list[str] = []
    for chinese, word in _RUN.findall(text):
        units += _pinyin(chinese) if chinese else lexicon.get(word) or word.lower()
    return units


@functools.lru_cache(1 << 16)
def _pinyin(characters: str) -> list[str]:
    """Initials, and finals with their tones: regional accents merge some of one kind and leave the other."""
    from pypinyin import Style, lazy_pinyin

    syllables = lazy_pinyin(characters, Style.TONE3, neutral_tone_with_five=True)
    return [part for own in syllables for part in re.split(r"^([zcs]h|[b-df-hj-np-tw-z])(?=[aeiouv])", own) if part]
