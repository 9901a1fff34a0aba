"""Transcript files: Kaldi `text`, icefall's `recogs`, CTM, STM and RTTM."""

import ast
import logging
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TypeVar

import msgspec

from cabintalk.data.manifests import Supervision, as_field
from cabintalk.errors import Faults, InputError
from cabintalk.files import read_text, write_lines

RTTM = "rttm"  # its name in a diarizer's output
LONGEST_SESSION = 1e6  # seconds
RTTM_KINDS = re.compile(r"SPKR-INFO|SEGMENT|NOSCORE|NO_RT_METADATA|LEXEME|NON-LEX|NON-SPEECH|FILLER|EDIT|IP|SU|CB|A/P")
_RECOGS_LINE = re.compile(r"(\S+):\s+(ref|hyp)=(.*)")

Record = TypeVar("Record")
log = logging.getLogger(__name__)


class TimedWord(msgspec.Struct, frozen=True):
    text: str
    start: float  # seconds into the turn
    end: float
    confidence: float


def read_kaldi_text(path: Path) -> dict[str, str]:
    """Lines of an id, white space and the words, if any."""
    texts: dict[str, str] = {}
    faults = Faults()
    for number, (key, *words) in _lines(path):
        if key in texts:
            faults.add(f"{path}:{number}: the id {key} is used twice; keep one line for it")
        texts[key] = " ".join(words)
    faults.raise_any(path)
    return texts


def read_texts(path: Path, side: str = "hyp") -> dict[str, str]:
    """By utterance, from Kaldi `text`, a file named .ctm, or that `side` of icefall's `recogs`."""
    if path.suffix.lower() == ".ctm":
        return {key: " ".join(word.text for word in words) for key, words in read_ctm(path).items()}
    if not _RECOGS_LINE.match(read_text(path).lstrip()):
        return read_kaldi_text(path)
    texts = {}
    for number, fields in _lines(path):
        if (line := _RECOGS_LINE.match(" ".join(fields))) and line[2] == side:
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
    for key, word in _records(path, parse, "`id channel start duration word`, and perhaps a confidence from 0 to 1"):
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
        return Supervision(f"{session}-{number:06d}", session, _seconds(start), duration, text=text, speaker=speaker)

    return _records(path, parse, "`session channel speaker start end words`, with the end after the start")


def read_rttm(path: Path) -> list[Supervision]:
    """The SPEAKER lines, as turns without text."""

    def parse(fields: list[str], number: int) -> Supervision | None:
        if RTTM_KINDS.fullmatch(fields[0].upper()):
            return None
        kind, session, _, start, duration, _, _, *rest = fields
        speaker = "_".join(rest[: max(1, next((at for at, own in enumerate(rest) if own.upper() == "<NA>"), 1))])
        if kind.upper() != "SPEAKER" or not speaker:
            raise ValueError
        return Supervision(f"{session}-{number:06d}", session, _seconds(start), _seconds(duration), speaker=speaker)

    return list(filter(None, _records(path, parse, "`SPEAKER session 1 start duration <NA> <NA> speaker`")))


def read_uem(path: Path) -> dict[str, list[tuple[float, float]]]:
    """The spans of each session that are to be scored."""

    def parse(fields: list[str], _number: int) -> tuple[str, float, float]:
        session, _, start, end = fields
        return session, _seconds(start), _seconds(end)

    spans = defaultdict(list)
    for session, start, end in _records(path, parse, "`session channel start end`"):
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


def _lines(path: Path) -> Iterator[tuple[int, list[str]]]:
    lines = read_text(path).replace("\ufeff", "").split("\n")
    return (row for row in enumerate(map(str.split, lines), 1) if row[1])


def _records(path: Path, parse: Callable[[list[str], int], Record], form: str) -> list[Record]:
    """NIST's formats, in which `;;` starts a comment. A title or header has no time in it, and is passed over."""
    records: list[Record] = []
    faults, headings = Faults(), list[str]()
    for number, fields in _lines(path):
        if not fields[0].startswith((";;", "#")):
            try:
                records.append(parse(fields, number))
            except ValueError:
                is_heading = not records and not any(re.fullmatch(r"-?\d+[.,]\d+", field) for field in fields)
                (headings if is_heading else faults.messages).append(f"{path}:{number}: expected {form}")
    if headings and records:
        log.info("%s: %d lines before the first record are taken for a heading", path, len(headings))
    faults.messages[:0] = [] if records else headings[:3]
    faults.raise_any(path, "Fields are separated by white space, and times are seconds.")
    return records


def _seconds(text: str) -> float:
    if not (math.isfinite(value := float(text.replace(",", "."))) and 0 <= value <= LONGEST_SESSION):
        raise ValueError(text)
    return value
