"""Runs of turns that a job handles together. They depend on the data alone, never on the number of jobs."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import msgspec

from cabintalk.data.manifests import Recording, Supervision

Item = TypeVar("Item")


class Parcel(msgspec.Struct):
    number: int
    turns: list[tuple[Recording, Supervision]]


def pack(turns: Iterable[tuple[Recording, Supervision]], seconds: float) -> Iterator[tuple[Parcel, float]]:
    """Parcels of about `seconds` of speech, in the order given, and each one's seconds."""
    for number, (own, size) in enumerate(runs(turns, lambda pair: pair[1].duration, seconds)):
        yield Parcel(number, own), size


def runs(items: Iterable[Item], size: Callable[[Item], float], enough: float) -> Iterator[tuple[list[Item], float]]:
    """The items in runs that end once their sizes reach `enough`, and each run's size."""
    run, total = [], 0.0
    for item in items:
        run.append(item)
        total += size(item)
        if total >= enough:
            yield run, total
            run, total = [], 0.0
    if run:
        yield run, total
