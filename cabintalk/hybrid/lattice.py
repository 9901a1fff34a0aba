"""Word lattices, in OpenFst's text format."""

from collections import defaultdict
from collections.abc import Sequence

Path = tuple[Sequence[str], float]  # words and their cost
State = tuple[
    float | None, tuple[tuple[str, float, int], ...]
]  # its final cost, and its arcs' words, costs and targets


def lattice_lines(paths: Sequence[Path]) -> list[str]:
    """The smallest deterministic acceptor of these different paths. Costs come as early as they can; the best is 0."""
    states: dict[State, int] = {}

    def add(own: Sequence[Path], depth: int) -> tuple[float, int]:
        least, groups = min(cost for _, cost in own), defaultdict[str, list[Path]](list)
        final = next((round(cost - least, 2) for words, cost in own if len(words) == depth), None)
        for path in (path for path in own if len(path[0]) > depth):
            groups[path[0][depth]].append(path)
        below = [(word, *add(group, depth + 1)) for word, group in sorted(groups.items())]
        arcs = tuple((word, round(cost - least, 2), target) for word, cost, target in below)
        return least, states.setdefault((final, arcs), len(states))

    start, lines = add(paths, 0)[1], []
    for (final, arcs), number in reversed(states.items()):
        lines += [f"{start - number} {start - target} {word} {cost:g}" for word, cost, target in arcs]
        lines += [] if final is None else [f"{start - number} {final:g}"]
    return lines
