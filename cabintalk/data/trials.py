"""Trial lists, score lists and enrolment lists."""

import logging
import math
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from cabintalk.data.lines import read_columns, read_keyed
from cabintalk.errors import InputError, counted
from cabintalk.files import write_lines

SCORES = "scores"
METHOD = "method.json"  # how the scores were made; scoring copies it into its rows
LABELS = {"target": 1.0, "1": 1.0, "true": 1.0, "nontarget": 0.0, "non-target": 0.0, "0": 0.0, "false": 0.0}
MOST_HEADING_LINES = 4
SHOWN = 5

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trials:
    """Pairs of an enrolment and a test, each with a label (1, 0 or NaN for none) or a score."""

    path: Path
    names: list[str]
    pairs: np.ndarray  # (trials, 2): positions in `names`
    values: np.ndarray
    lines: np.ndarray  # where each stands in the file

    def place(self, trial: int) -> str:
        enrolment, test = self.pairs[trial]
        return f"{self.path}:{self.lines[trial]}: {self.names[enrolment]} against {self.names[test]}"

    def refuse(self, faulty: np.ndarray, problem: str) -> None:
        """Raise if any trial is marked."""
        if len(found := np.flatnonzero(faulty)):
            places = "".join(f"\n  {self.place(trial)}" for trial in found[:SHOWN])
            raise InputError(f"{counted(len(found), 'trial')} {problem}{places}")

    def with_values(self, values: np.ndarray) -> "Trials":
        return replace(self, values=values)

    def values_for(self, wanted: "Trials") -> np.ndarray:
        """In the order of `wanted`, all of whose trials must be here."""
        if self.names == wanted.names and np.array_equal(self.pairs, wanted.pairs):
            return self.values
        numbers = {name: number for number, name in enumerate(self.names)}
        size = len(self.names) + 1  # the last number stands for every unknown name
        theirs = np.array([numbers.get(name, size - 1) for name in wanted.names])[wanted.pairs] @ [size, 1]
        own = self.pairs @ [size, 1]
        order = np.argsort(own)
        found = order[np.searchsorted(own[order], theirs).clip(max=len(own) - 1)]
        wanted.refuse(own[found] != theirs, f"with no score in {self.path}; score the same list:")
        return self.values[found]


def scores_file(path: Path) -> Path:
    return path / SCORES if path.is_dir() else path


def read_trials(path: Path) -> Trials:
    """`enrolment test label` as Kaldi and CN-Celeb write, `label enrolment test` as VoxCeleb does, or no labels."""
    last, rows = read_columns(path)
    if len(last) == 2:
        return _read(path, ((n, [*fields, "nan"]) for n, fields in rows), float, "an enrolment and a test")
    if last[0].lower() in LABELS and last[-1].lower() not in LABELS:
        rows = ((number, [*fields[1:], fields[0]]) for number, fields in rows)
    return _read(path, rows, lambda label: LABELS[label.lower()], "an enrolment, a test, and target or nontarget")


def read_scores(path: Path) -> Trials:
    scores = _read(path, read_columns(path)[1], float, "an enrolment, a test and a score with a decimal point")
    scores.refuse(~np.isfinite(scores.values), "with a score that is not a finite number; score them again:")
    return scores


def write_scores(path: Path, scores: Trials) -> None:
    names, (enrolments, tests) = scores.names, scores.pairs.T.tolist()
    rows = zip(enrolments, tests, scores.values.tolist(), strict=True)
    write_lines(path, (f"{names[enrolment]} {names[test]} {score:.5f}" for enrolment, test, score in rows))


def read_enrolments(path: Path) -> dict[str, list[str]]:
    """Lines of an enrolment's name and its utterances, as in Kaldi's spk2utt."""
    enrolments: dict[str, list[str]] = {}
    for number, (name, *members) in read_keyed(path):
        if name in enrolments or not members:
            raise InputError(f"{path}:{number}: {name} needs one line, with at least one utterance after it")
        enrolments[name] = members
    if not enrolments:
        raise InputError(f"{path} is empty; check the path")
    return enrolments


def _read(path: Path, rows: Iterator[tuple[int, list[str]]], value: Callable[[str], float], form: str) -> Trials:
    numbers: defaultdict[str, int] = defaultdict(lambda: len(numbers))
    columns, values = array("i"), array("d")
    headings: dict[int, list[str]] = {}

    def malformed(line: int) -> InputError:
        return InputError(f"{path}:{line}: expected {form}; mend that line")

    for line, fields in rows:
        try:
            enrolment, test, text = fields
            values.append(value(text))
        except (ValueError, KeyError):
            if values or len(headings) == MOST_HEADING_LINES:
                raise malformed(line if values else min(headings)) from None
            headings[line] = fields
        else:
            columns.extend((numbers[enrolment], numbers[test], line))
    for line, fields in headings.items():
        if not values or any(field in numbers for field in fields):  # then it is a damaged trial
            raise malformed(line)
        log.info("%s:%d: taken for a heading", path, line)
    table = np.frombuffer(columns, np.intc).reshape(-1, 3)
    trials = Trials(path, list(numbers), table[:, :2], np.frombuffer(values), table[:, 2])
    _refuse_contradictions(trials)
    return trials


def _refuse_contradictions(trials: Trials) -> None:
    keys = trials.pairs @ [len(trials.names), 1]
    order = np.argsort(keys, kind="stable")
    values, faulty = np.nan_to_num(trials.values[order], nan=-math.inf), np.zeros(len(keys), bool)
    faulty[order[1:]] = (np.diff(keys[order]) == 0) & (values[1:] != values[:-1])
    trials.refuse(faulty, "repeated with another value; keep one line for each:")
