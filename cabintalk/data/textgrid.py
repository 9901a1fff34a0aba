"""Praat TextGrids, long or short.

Praat reads a text file as a stream of free-standing numbers, quoted strings and `<flags>`, and passes over
the rest; the two formats are the same stream. Reading it that way checks every declared count, so a file that
was cut off is an error with a line number and never a shorter list of turns.
"""

import re
from pathlib import Path
from typing import NamedTuple

from cabintalk.errors import InputError
from cabintalk.files import read_text, write_lines

_TOKEN = re.compile(
    r'"(?P<string>(?:[^"]|"")*+)"'
    r"|(?<![^\s=])(?P<number>[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(?!\S)"
    r"|<(?P<flag>exists|absent)>"
    r"|![^\n]*|\[[^\]\n]{0,20}\]"  # comments and indices
)


class Interval(NamedTuple):
    start: float
    end: float
    text: str
    line: int = 0


class Tier(NamedTuple):
    name: str
    intervals: list[Interval]


def read_textgrid(path: Path) -> list[Tier]:
    """The interval tiers, without their unlabelled intervals."""
    stream = _Stream(path)
    if not stream.take("string").startswith("ooTextFile") or stream.take("string") != "TextGrid":
        raise InputError(f"{path}:1: not a TextGrid; in Praat, save it as a text file")
    stream.span()
    tiers = []
    for _ in range(stream.count() if stream.take("flag") == "exists" else 0):
        kind, name = stream.take("string"), stream.take("string")
        stream.span()
        if kind == "IntervalTier":
            intervals = [Interval(*stream.span(), stream.take("string"), stream.line) for _ in range(stream.count())]
            tiers.append(Tier(name, [interval for interval in intervals if interval.text]))
        else:
            for _ in range(stream.count()):
                stream.take("number")
                stream.take("string")
    stream.take(None)
    return tiers


def write_textgrid(path: Path, tiers: list[Tier], duration: float) -> None:
    """The long format. Unlabelled intervals fill the gaps, as Praat requires."""
    span = ["xmin = 0", f"xmax = {duration}"]
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", *span]
    lines += ["tiers? <exists>", f"size = {len(tiers)}", "item []:"]
    for number, tier in enumerate(tiers, 1):
        intervals, now = [], 0.0
        for interval in [*sorted(tier.intervals), Interval(duration, duration, "")]:
            intervals += [part for part in (Interval(now, interval.start, ""), interval) if part.end > part.start]
            now = interval.end
        head = [
            'class = "IntervalTier"',
            f"name = {_quoted(tier.name)}",
            *span,
            f"intervals: size = {len(intervals)}",
        ]
        lines += [f"    item [{number}]:", *(" " * 8 + line for line in head)]
        for index, (start, end, text, _) in enumerate(intervals, 1):
            body = f"xmin = {start}", f"xmax = {end}", f"text = {_quoted(text)}"
            lines += [f"        intervals [{index}]:", *(" " * 12 + line for line in body)]
    write_lines(path, lines)


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


class _Stream:
    def __init__(self, path: Path) -> None:
        self.path, self.text = path, read_text(path)
        self.tokens = (token for token in _TOKEN.finditer(self.text) if token.lastgroup)
        self.line, self.position = 1, 0

    def take(self, kind: str | None) -> str:
        """The next token, which must be of this kind; None stands for the end of the file."""
        token = next(self.tokens, None)
        position = token.start() if token else len(self.text.rstrip())
        self.line += self.text.count("\n", self.position, position)
        self.position = position
        if (token and token.lastgroup) != kind:
            end = "the end of the file"
            raise InputError(
                f"{self.path}:{self.line}: expected {f'a {kind}' if kind else end} but found "
                f"{repr(token[0][:40]) if token else end}; the TextGrid is cut off or a `size` is wrong. "
                "Mend it, or save it again from Praat"
            )
        return token[kind].replace('""', '"').strip() if token and kind else ""

    def span(self) -> tuple[float, float]:
        return self.number(), self.number()

    def number(self) -> float:
        value = float(self.take("number"))
        if abs(value) > 1e9:
            raise InputError(f"{self.path}:{self.line}: {value:g} is no plausible time or size; correct it")
        return value

    def count(self) -> int:
        return int(self.number())
