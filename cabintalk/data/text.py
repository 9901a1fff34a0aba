"""Text normalisation, and the tokens that error rates count."""

import re
import unicodedata

HAN = "\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_TAG = re.compile(r"<[^<>\s]*>")
_NUMBER = re.compile(r"\d+(?:\.\d+)?(?:/\d+|[%年])?", re.ASCII)
_CER_TOKEN = re.compile(r"[A-Z0-9\u00c0-\u024f']+|\S")
_CURLY_APOSTROPHE = re.compile(r"(?<=\w)’(?=\w)")
_STRAY_APOSTROPHE = re.compile(r"(?<![A-Z\u00c0-\u024f])'(?![A-Z\u00c0-\u024f])")
_DIGIT_NAMES = str.maketrans("0123456789", "零一二三四五六七八九")
_LANGUAGE_ALIASES = {"cmn": "zh", "zho": "zh", "chinese": "zh", "mandarin": "zh", "eng": "en", "english": "en"}
_LONGEST_QUANTITY = 8  # digits; longer runs are telephone numbers and the like


def composed(name: str) -> str:
    """One spelling of each accented letter, since macOS writes another than Windows."""
    return unicodedata.normalize("NFC", name)


def has_han(text: str) -> bool:
    return re.search(f"[{HAN}]", text) is not None


def guess_language(text: str) -> str | None:
    """Only Mandarin shows in its script, and only it is normalised and scored differently."""
    return "zh" if has_han(text) else None


def language_code(language: str | None) -> str:
    """`zh` for zh-CN, cmn or lhotse's "Chinese"; empty if there is none."""
    code = re.split("[^a-z]", unicodedata.normalize("NFKC", language or "").lower())[0]
    return _LANGUAGE_ALIASES.get(code, code)


def is_mandarin(language: str | None) -> bool:
    return language_code(language) == "zh"


def normalise(text: str, language: str | None) -> str:
    return normalise_mandarin(text) if is_mandarin(language) else normalise_words(text)


def normalise_words(text: str) -> str:
    """Upper-case words without punctuation or `<tags>`. Apostrophes on words ('em, boys') and combining marks stay."""
    text = _CURLY_APOSTROPHE.sub("'", _TAG.sub(" ", unicodedata.normalize("NFKC", text)).upper())
    return " ".join(_STRAY_APOSTROPHE.sub(" ", text).translate(_WITHOUT_PUNCTUATION).split())


def normalise_mandarin(text: str) -> str:
    """ICMC-ASR's rules: numbers spelled out, and no punctuation, spaces or `*`."""
    # The challenge deletes spaces and Chinese punctuation, while ASCII punctuation leaves a space,
    # which decides whether two runs of Latin letters are one token.
    marked = re.sub(r"[\s*]|(?![％．])[^\x00-\x7f]", _mark_punctuation, text)
    return normalise_words(spell_numbers(marked))


def _mark_punctuation(match: re.Match[str]) -> str:
    """A zero-width space ends a number, and then vanishes."""
    return "\u200b" if unicodedata.category(match[0])[0] in "PZC" else match[0]


def spell_numbers(text: str) -> str:
    return _NUMBER.sub(_spell_number, _TAG.sub(" ", unicodedata.normalize("NFKC", text)))


def _spell_number(match: re.Match[str]) -> str:
    import cn2an

    number = match[0]
    is_code = re.match(r"0\d", number) or any(len(run) > _LONGEST_QUANTITY for run in re.findall(r"\d+", number))
    return (number if is_code else cn2an.transform(number, "an2cn")).translate(_DIGIT_NAMES)


def word_tokens(text: str) -> list[str]:
    return normalise_words(text).split()


def character_tokens(text: str) -> list[str]:
    """As Track I counts: each Chinese character is a token, and so is each run of Latin letters."""
    return _CER_TOKEN.findall(normalise_words(spell_numbers(text)))


class _PunctuationTable(dict[int, str]):
    """For str.translate: punctuation and symbols become spaces, invisible format marks vanish."""

    def __missing__(self, code: int) -> str:
        category = unicodedata.category(chr(code))
        self[code] = "" if category == "Cf" else " " if category[0] in "PS" or category == "Cc" else chr(code)
        return self[code]


_WITHOUT_PUNCTUATION = _PunctuationTable({ord("'"): "'"})
