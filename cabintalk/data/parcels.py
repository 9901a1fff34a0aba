"""Runs of turns that a job handles together. They depend on the data alone, never on the number of jobs."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import msgspec

from cabintalk.data.manifests import Recording, Supervision

Item = TypeVar("Item")


class Parcel(msgspec.Struct):
    number: int
    turns: list[tuple[Recording, Supervision]] = []
    seconds: float = 0.0


def pack(turns: Iterable[tuple[Recording, Supervision]], seconds: float) -> list[Parcel]:
    """Parcels of about `seconds` of speech, in the order given."""
    found = zip(*runs(turns, lambda pair: pair[1].duration, seconds), strict=True)
    return [Parcel(number, *parts) for number, parts in enumerate(found)]


def runs(items: Iterable[Item], size: Callable[[Item], float], enough: float) -> tuple[list[list[Item]], list[float]]:
    """The items in runs that end once their sizes reach `enough`, and each run's size."""
    found: list[list[Item]] = []
    sizes: list[float] = []
    for item in items:
        if not sizes or sizes[-1] >= enough:
            found.append([])
            sizes.append(0.0)
        found[-1].append(item)
        sizes[-1] += size(item)
    return found, sizes
