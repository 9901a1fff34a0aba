"""What the pages share. Templates escape everything that they are given, so users' text stays text."""

import base64
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from cabintalk.files import write_lines

COLOURS = ("#2b6cb0", "#c05621", "#2f855a", "#b83280", "#6b46c1", "#087f8c", "#975a16", "#4a5568")


class Lane(NamedTuple):
    """One speaker's line of a timeline."""

    name: str
    colour: str
    spans: list[tuple[float, float, str]]  # start, end, and the element that it links to, if any


def lanes_of(spans: Iterable[tuple[str, float, float, str]], prefix: str = "") -> list[Lane]:
    """From a speaker and a span each. Speakers take their colours in the order in which they first talk."""
    by_speaker = defaultdict(list)
    for speaker, start, end, anchor in sorted(spans, key=lambda span: span[1]):
        by_speaker[speaker].append((start, end, anchor))
    return [Lane(prefix + name, COLOURS[at % len(COLOURS)], own) for at, (name, own) in enumerate(by_speaker.items())]


def embedded(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def clock(seconds: float) -> str:
    minutes, seconds = divmod(int(seconds), 60)
    return f"{minutes}:{seconds:02d}" if minutes < 60 else f"{minutes // 60}:{minutes % 60:02d}:{seconds:02d}"


def write_page(path: Path, template: str, **values: object) -> None:
    import jinja2

    loader = jinja2.PackageLoader("cabintalk.report")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    environment.filters["clock"] = clock
    write_lines(path, [environment.get_template(template).render(values)])
