"""Dividing a test set into conditions, such as languages or noise levels."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import msgspec

from cabintalk.data.manifests import Supervision
from cabintalk.errors import InputError

Whole = Literal["pooled", "mean", "none"]  # all errors over all words, the unweighted mean of the parts, or no row


class Parts(msgspec.Struct, frozen=True):
    by: tuple[str, ...] = ()
    whole: Whole = "pooled"

    def groups(self, turns: Mapping[str, Supervision], source: Path) -> list[tuple[dict[str, Any], set[str]]]:
        """Each condition that has words, and the keys of its turns. A set without languages has none by language."""
        found = defaultdict[tuple[Any, ...], set[str]](set)
        is_blind = self.by == ("language",) and not any(turn.language for turn in turns.values())
        for key, turn in turns.items() if self.by and not is_blind else ():
            values = {**turn.custom, "language": turn.language, "speaker": turn.talker}
            if absent := [name for name in self.by if not isinstance(values.get(name), str | int | float)]:
                raise InputError(f"{source}: turn {turn.id} has no {absent[0]}; leave it out of --by")
            found[tuple(values[name] for name in self.by)].add(key)
        ordered = sorted(found, key=lambda values: [(isinstance(value, str), value) for value in values])
        spoken = (values for values in ordered if any(turns[key].text for key in found[values]))
        return [(dict(zip(self.by, values, strict=True)), found[values]) for values in spoken]


WHOLE = Parts()


def condition_name(condition: Mapping[str, Any]) -> str:
    """Values that are words explain themselves."""
    return ", ".join(value if isinstance(value, str) else f"{name} {value:g}" for name, value in condition.items())
