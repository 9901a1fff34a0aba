"""The fine units of Accent-ASR: pinyin for Chinese, and a lexicon's first phones or else letters for other words."""

import functools
import re

from cabintalk.data.lexicon import Lexicon
from cabintalk.data.text import HAN

_RUN = re.compile(f"([{HAN}]+)|([^\\s{HAN}]+)")


def fine_units(text: str, lexicon: Lexicon) -> list[str]:
    units: list[str] = []
    for chinese, word in _RUN.findall(text):
        units += _pinyin(chinese) if chinese else lexicon[word][0] if word in lexicon else word.lower()
    return units


@functools.lru_cache(1 << 16)
def _pinyin(characters: str) -> list[str]:
    """Initials, and finals with their tones: regional accents merge some of one kind and leave the other."""
    from pypinyin import Style, lazy_pinyin

    syllables = lazy_pinyin(characters, Style.TONE3, neutral_tone_with_five=True)
    return [part for own in syllables for part in re.split(r"^([zcs]h|[b-df-hj-np-tw-z])(?=[aeiouv])", own) if part]
