"""Text in the Brahmic scripts: one spelling for each word, and Latin transliteration.

Unicode lays these scripts out alike, so a letter has the same place in each script's block.
"""

import re
import unicodedata

from cabintalk.data.text import normalise_words

DEVANAGARI, BLOCK = 0x900, 0x80
SCRIPTS = {
    "hi": 0x900, "mr": 0x900, "as": 0x980, "bn": 0x980, "pa": 0xA00, "gu": 0xA80, "or": 0xB00, "ta": 0xB80,
    "te": 0xC00, "kn": 0xC80, "ml": 0xD00,
}  # fmt: skip
# Sequences that look like one letter and that Unicode does not unify. The last is Marathi's eyelash ra.
LOOKALIKES = {"अो": "ओ", "अौ": "औ", "अा": "आ", "आे": "ओ", "आै": "औ", "एे": "ऐ", "અા": "આ", "ଅା": "ଆ", "र्\u200d": "ऱ्"}
_BRAHMIC = re.compile("[\u0900-\u0d7f]")


def normalise_indic(text: str) -> str:
    """Without punctuation and joiners, and with every combining mark."""
    for written, letter in LOOKALIKES.items():
        text = text.replace(written, letter)
    return unicodedata.normalize("NFC", normalise_words(text))  # marks that a joiner kept apart may now compose


def foreign_letters(text: str, language: str) -> str:
    """Those that are not of the language's script, if we know its script."""
    first = SCRIPTS.get(language)
    return "".join(dict.fromkeys(own for own in text if first and own != " " and not first <= ord(own) < first + BLOCK))


def to_latin(text: str) -> str:
    """ISO 15919 in upper case, as transcripts are. A sign that it has no letter for stays, in Devanagari."""
    from indic_transliteration import sanscript

    shared = _BRAHMIC.sub(lambda match: chr(DEVANAGARI + ord(match[0]) % BLOCK), text)
    return normalise_words(sanscript.transliterate(shared, sanscript.DEVANAGARI, sanscript.ISO).replace(":", ""))


def from_latin(text: str, language: str) -> str:
    from indic_transliteration import sanscript

    def own_letter(match: re.Match[str]) -> str:
        letter = chr(SCRIPTS[language] + ord(match[0]) % BLOCK)
        return letter if unicodedata.name(letter, "") else match[0]

    if language not in SCRIPTS:
        return text
    return normalise_indic(
        _BRAHMIC.sub(own_letter, sanscript.transliterate(text.lower(), sanscript.ISO, sanscript.DEVANAGARI))
    )
