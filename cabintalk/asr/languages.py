"""The languages of a multilingual model, known by the units that they are written in."""

import math
from collections.abc import Mapping, Sequence

from cabintalk.data.text import language_code
from cabintalk.data.tokens import SPECIAL, Tokens, language_tag
from cabintalk.errors import InputError

UNSEEN = 0.01  # of a count, for a unit that a language never had


class Languages:
    def __init__(self, counts: Mapping[str, Mapping[str, int]]) -> None:
        """How often each language had each unit."""
        self.names = sorted(name for name in counts if name)
        self.counts = {name: dict(sorted(counts[name].items())) for name in self.names}
        self._totals = {name: sum(own.values()) + 1 for name, own in self.counts.items()}

    def number(self, language: str | None) -> int:
        if (code := language_code(language)) not in self.names:
            raise InputError(f"dev has the language {language}, which no training turn has; leave its turns out")
        return self.names.index(code)

    def of(self, units: Sequence[str]) -> str:
        """The language whose tag comes first, or else under which the units are likeliest. Empty if there is none."""
        tags = {language_tag(name): name for name in self.names}

        def log_prob(name: str) -> float:
            return sum(math.log(self.counts[name].get(unit, UNSEEN) / self._totals[name]) for unit in units)

        return next((tags[unit] for unit in units if unit in tags), None) or max(self.names, key=log_prob, default="")

    def foreign(self, name: str, tokens: Tokens) -> list[bool]:
        """For each token, whether the language never had it."""
        return [symbol not in self.counts[name] and symbol not in SPECIAL for symbol in tokens.symbols]
