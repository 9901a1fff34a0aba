"""Lines of fields, as tools write them with white space and spreadsheets with tabs, commas or semicolons."""

import csv
import logging
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from cabintalk.data.manifests import as_field
from cabintalk.errors import Faults, InputError
from cabintalk.files import read_text

MARKS = "\t;,"
BLANK = f" \n{MARKS}"  # all that a spreadsheet's empty row has
MOST_HEADING_LINES = 6
_HEADER = re.compile(
    r"(id|key|word|utt(erance)?([_-]?id)?) (text|words|transcript(ion)?|ref\w*|hyp\w*|phones|pronunciation)", re.I
)

Line = tuple[int, str]
Record = TypeVar("Record")
log = logging.getLogger(__name__)
csv.field_size_limit(2**31 - 1)  # a whole session's transcript may be one cell


def read_lines(path: Path) -> list[Line]:
    """Those that hold anything, with their numbers."""
    return [own for own in enumerate(read_text(path).split("\n"), 1) if own[1].strip().strip(BLANK)]


def cells(line: str, mark: str) -> list[str]:
    """With tabs, a quotation mark is text unless a spreadsheet put a pair around the whole cell."""
    if mark != "\t":
        found = next(csv.reader([line], delimiter=mark, skipinitialspace=True), [])
        return [cell.strip() for cell in found]
    found = [cell.strip() for cell in line.split("\t")]
    return [cell[1:-1].replace('""', '"') if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell for cell in found]


def splitter(mark: str, names: int) -> Callable[[str], list[str]]:
    """The first `names` cells are one field each, with `_` for white space. Later ones give their words."""

    def split(line: str) -> list[str]:
        found = [cell for cell in cells(line, mark) if cell.strip()]
        return [*map(as_field, found[:names]), *" ".join(found[names:]).split()]

    return split


def read_columns(path: Path) -> tuple[list[str], Iterator[tuple[int, list[str]]]]:
    """The last line's fields, and those of every line. No field of the last line has white space in it."""
    text = read_text(path)
    if not (last := text.rstrip(BLANK).rpartition("\n")[2]):
        raise InputError(f"{path} is empty; check the path")
    marks = [mark for mark in ";," if mark in last and len(last.replace(f"{mark} ", mark).split()) == 1]
    split = splitter([*marks, "\t"][0], 3) if marks or '"\t' in last else str.split
    return split(last), _split(enumerate(text.split("\n"), 1), split)


def read_keyed(path: Path) -> list[tuple[int, list[str]]]:
    """Lines of a name and its words, without a header or what stands above one.

    A comma or semicolon ends the name if most lines have one there, and the names before it mostly differ.
    """
    lines, split = read_lines(path), splitter("\t", 0)
    for mark in ";,":
        names = {found[1] for _, line in lines if (found := re.match(rf"\s*([^\s{mark}]+){mark}(?!_)", line))}
        if len(names) > max(1, len(lines) / 2):
            log.info("%s: read as separated by `%s`", path, mark)
            split = splitter(mark, 0)
            break
    rows = list(_split(lines, split))
    headers = (at for at, (_, fields) in enumerate(rows[:MOST_HEADING_LINES], 1) if _HEADER.fullmatch(" ".join(fields)))
    return rows[next(headers, 0) :]


def read_records(path: Path, parse: Callable[[list[str], int], Record], names: int, form: str) -> list[Record]:
    """NIST's formats, in which `;;` starts a comment. `parse` raises ValueError for fields that are not of the `form`.

    The separator is the first with which most lines parse. A title or header has no time in it, and is passed over.
    """
    lines = [own for own in read_lines(path) if not own[1].lstrip().startswith((";;", "#"))]
    splits = [splitter(mark, names) for mark in MARKS if lines and mark in lines[-1][1]]
    splits.insert(bool(lines) and "\t" in lines[-1][1], str.split)  # commas may be part of a transcript
    tries = []
    for split in splits:
        tries.append(tried := _parsed(lines, split, parse))
        if len(tried[0]) == len(lines):
            break
    records, faulty, headings = max(tries, key=lambda own: len(own[0]))
    remedy = "Times are seconds, and a name with white space in it needs tabs around it."
    Faults(f"{path}:{number}: expected {form}" for number in faulty).raise_any(path, remedy)
    if headings:
        log.info("%s: %d lines before the first record are taken for a heading", path, headings)
    return records


def _parsed(
    lines: list[Line], split: Callable[[str], list[str]], parse: Callable[[list[str], int], Record]
) -> tuple[list[Record], list[int], int]:
    """The records, the numbers of the faulty lines, and how many lines are headings."""
    records: list[Record] = []
    faulty, headings = list[int](), list[int]()
    for number, fields in _split(lines, split):
        try:
            records.append(parse(fields, number))
        except ValueError:
            is_heading = not records and not any(re.fullmatch(r"-?\d+[.,]\d+", field) for field in fields)
            (headings if is_heading else faulty).append(number)
    return records, faulty if records else sorted(headings[:3] + faulty), len(headings)


def _split(lines: Iterable[Line], split: Callable[[str], list[str]]) -> Iterator[tuple[int, list[str]]]:
    return ((number, fields) for number, line in lines if (fields := split(line)))
