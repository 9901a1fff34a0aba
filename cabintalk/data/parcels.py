"""Runs of turns that a job handles together. They depend on the data alone, never on the number of jobs."""

from collections.abc import Iterable

import msgspec

from cabintalk.data.manifests import Recording, Supervision


class Parcel(msgspec.Struct):
    number: int
    turns: list[tuple[Recording, Supervision]] = []
    seconds: float = 0.0


def pack(turns: Iterable[tuple[Recording, Supervision]], seconds: float) -> list[Parcel]:
    """Parcels of about `seconds` of speech, in the order given."""
    parcels: list[Parcel] = []
    for recording, turn in turns:
        if not parcels or parcels[-1].seconds >= seconds:
            parcels.append(Parcel(len(parcels)))
        parcels[-1].turns.append((recording, turn))
        parcels[-1].seconds += turn.duration
    return parcels
