"""Pronunciation lexicons."""

import re
from pathlib import Path

from cabintalk.data.lines import read_keyed
from cabintalk.data.text import normalise_words
from cabintalk.errors import InputError

Lexicon = dict[str, list[tuple[str, ...]]]  # each word's pronunciations, in the file's order


def read_lexicon(path: Path) -> Lexicon:
    """Lines of a word and its phones, as Kaldi and CMUdict write them. Words are spelled as in transcripts.

    An entry that is then no single word, such as `<unk>` or `X-RAY`, can never be asked for and is left out.
    """
    lexicon: Lexicon = {}
    for number, (word, *phones) in read_keyed(path):
        if word.startswith((";;", "#")):
            continue
        phones = phones[: phones.index("#")] if "#" in phones else phones
        if phones and re.fullmatch(r"\d*\.\d+|1", phones[0]):  # lexiconp.txt has a probability there
            phones = phones[1:]
        if not phones:
            raise InputError(f"{path}:{number}: {word} has no phones after it; add them or remove the line")
        word = normalise_words(re.sub(r"\(\d+\)$", "", word))
        if word and " " not in word and tuple(phones) not in lexicon.setdefault(word, []):
            lexicon[word].append(tuple(phones))
    if not lexicon:
        raise InputError(f"{path} has no line of a word and its phones; check the path")
    return lexicon
