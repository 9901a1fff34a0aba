"""Transcript files: Kaldi `text`, icefall's `recogs`, CTM, STM and RTTM."""

import ast
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec

from cabintalk.data.lines import read_keyed, read_lines, read_records
from cabintalk.data.manifests import Supervision, as_field
from cabintalk.data.text import composed
from cabintalk.errors import Faults, InputError
from cabintalk.files import read_text, write_lines

RTTM = "rttm"  # its name in a diarizer's output
LONGEST_SESSION = 1e6  # seconds
RTTM_KINDS = re.compile(r"SPKR-INFO|SEGMENT|NOSCORE|NO_RT_METADATA|LEXEME|NON-LEX|NON-SPEECH|FILLER|EDIT|IP|SU|CB|A/P")
_RECOGS_LINE = re.compile(r"(\S+):\s+(ref|hyp)=(.*)")


class TimedWord(msgspec.Struct, frozen=True):
    text: str
    start: float  # seconds into the turn
    end: float
    confidence: float


def read_kaldi_text(path: Path) -> dict[str, str]:
    """Lines of an id, white space and the words, if any."""
    return _by_id(path, ((number, line.split()) for number, line in read_lines(path)))


def read_texts(path: Path, side: str = "hyp") -> dict[str, str]:
    """By utterance, from Kaldi `text` or a table like it, a file named .ctm, or that `side` of icefall's `recogs`."""
    if path.suffix.lower() == ".ctm":
        return {key: " ".join(word.text for word in words) for key, words in read_ctm(path).items()}
    if not _RECOGS_LINE.match(read_text(path).lstrip()):
        return _by_id(path, read_keyed(path))
    texts = {}
    for number, text in read_lines(path):
        if (line := _RECOGS_LINE.match(" ".join(text.split()))) and line[2] == side:
            try:
                texts[line[1]] = " ".join(ast.literal_eval(line[3])) if line[3].startswith("[") else line[3]
            except (ValueError, SyntaxError, TypeError, RecursionError):
                raise InputError(f"{path}:{number}: expected a list of words after {side}=; mend that line") from None
    return texts


def read_hypotheses(path: Path) -> dict[str, list[TimedWord]]:
    """As `read_texts`. Only CTM has times and confidences; other words are at 0 and certain."""
    if path.suffix.lower() == ".ctm":
        return read_ctm(path)
    return {key: [TimedWord(word, 0, 0, 1) for word in text.split()] for key, text in read_texts(path).items()}


def read_ctm(path: Path) -> dict[str, list[TimedWord]]:
    def parse(fields: list[str], _number: int) -> tuple[str, TimedWord]:
        key, _, start, duration, text, *rest = fields
        confidence = _seconds(rest[0]) if rest and rest[0].upper().strip("<>") != "NA" else 1.0
        return key, TimedWord(text, _seconds(start), _seconds(start) + _seconds(duration), min(1.0, confidence))

    words = defaultdict(list)
    form = "`id channel start duration word`, and perhaps a confidence from 0 to 1"
    for key, word in read_records(path, parse, 4, form):
        words[key].append(word)
    return {key: sorted(own, key=lambda word: word.start) for key, own in words.items()}


def read_stm(path: Path) -> list[Supervision]:
    """In the file's order. Each turn's id is its session and line number."""

    def parse(fields: list[str], number: int) -> Supervision:
        session, _, speaker, start, end, *words = fields
        if _seconds(end) < _seconds(start):
            raise ValueError
        text = " ".join(words[1:] if words and re.fullmatch(r"<.*>", words[0]) else words)  # NIST's label
        duration = round(_seconds(end) - _seconds(start), 6)
        name = f"{session}-{number:06d}"
        return Supervision(name, session, _seconds(start), duration, text=text, speaker=composed(speaker))

    return read_records(path, parse, 5, "`session channel speaker start end words`, with the end after the start")


def read_rttm(path: Path) -> list[Supervision]:
    """The SPEAKER lines, as turns without text."""

    def parse(fields: list[str], number: int) -> Supervision | None:
        if RTTM_KINDS.fullmatch(fields[0].upper()):
            return None
        kind, session, _, start, duration, spelling, _, *rest = fields
        words = next((at for at, own in enumerate(rest) if own.upper() == "<NA>"), 1)
        speaker = composed("_".join(rest[: max(1, words)]))
        if kind.upper() != "SPEAKER" or not speaker or re.fullmatch(r"[\d.,]+", spelling):  # the fields are shifted
            raise ValueError
        return Supervision(f"{session}-{number:06d}", session, _seconds(start), _seconds(duration), speaker=speaker)

    return list(filter(None, read_records(path, parse, 8, "`SPEAKER session 1 start duration <NA> <NA> speaker`")))


def read_uem(path: Path) -> dict[str, list[tuple[float, float]]]:
    """The spans of each session that are to be scored."""

    def parse(fields: list[str], _number: int) -> tuple[str, float, float]:
        session, _, start, end = fields
        return session, _seconds(start), _seconds(end)

    spans = defaultdict(list)
    for session, start, end in read_records(path, parse, 4, "`session channel start end`"):
        spans[session].append((start, end))
    return dict(spans)


def write_kaldi_text(path: Path, texts: Mapping[str, str]) -> None:
    write_lines(path, (" ".join([as_field(key), *texts[key].split()]) for key in sorted(texts, key=as_field)))


def write_rttm(path: Path, turns: Iterable[Supervision]) -> None:
    ordered = sorted((as_field(own.session), own.session_start, own.duration, as_field(own.talker)) for own in turns)
    write_lines(path, ("SPEAKER {} 1 {:.3f} {:.3f} <NA> <NA> {} <NA> <NA>".format(*own) for own in ordered))


def stm_line(turn: Supervision, text: str) -> str:
    start = turn.session_start
    fields = as_field(turn.session), "1", as_field(turn.talker), f"{start:.3f}", f"{start + turn.duration:.3f}"
    return " ".join([*fields, *text.split()])


def ctm_line(session: str, start: float, duration: float, word: str, confidence: float) -> str:
    return f"{as_field(session)} 1 {start:.3f} {duration:.3f} {word} {confidence:.3f}"


def _by_id(path: Path, rows: Iterable[tuple[int, list[str]]]) -> dict[str, str]:
    texts: dict[str, str] = {}
    faults = Faults()
    for number, (key, *words) in rows:
        if key in texts:
            faults.add(f"{path}:{number}: the id {key} is used twice; keep one line for it")
        texts[key] = " ".join(words)
    faults.raise_any(path)
    return texts


def _seconds(text: str) -> float:
    if not (math.isfinite(value := float(text.replace(",", "."))) and 0 <= value <= LONGEST_SESSION):
        raise ValueError(text)
    return value
