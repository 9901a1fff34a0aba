"""The hypotheses of a batch as one tree of prefixes, with what language models and hot words add to each next token."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from cabintalk.data.tokens import BLANK, EDGE

ROOT = 1  # node 0 stands before it, with the token -1


class Hypothesis(NamedTuple):
    tokens: tuple[int, ...]
    score: float
    parts: dict[str, float]  # the log-probabilities behind it, and `guides` if any added to it


class Guide(Protocol):
    def advance(self, states: Sequence[Any], tokens: Sequence[int]) -> tuple[list[Any], np.ndarray]:
        """Each state after one more token, and what it adds (states, vocabulary) for the next.

        The state None with the token EDGE starts a sentence, and the column EDGE ends one.
        """


class PrefixTree:
    """A node is a number, so that searches keep whole batches of hypotheses in arrays."""

    def __init__(self, vocabulary: int, guides: Sequence[Guide] = ()) -> None:
        self.guides, self.size = guides, 2
        self.parent, self.last = np.array([0, 0]), np.array([-1, BLANK])
        self._children: dict[tuple[int, int], int] = {}
        self._states: list[list[Any]] = [[None] for _ in guides]  # of each guide, by node
        self._bonus = np.zeros((2, vocabulary if guides else 0), np.float32)
        self._advance(slice(ROOT, ROOT + 1), [0], [EDGE])

    def extend(self, nodes: np.ndarray, tokens: np.ndarray) -> np.ndarray:
        children, fresh = self._children, list[tuple[int, int]]()
        keys = list(zip(nodes.tolist(), tokens.tolist(), strict=True))
        for key in keys:
            if key not in children:
                children[key] = self.size + len(fresh)
                fresh.append(key)
        if fresh:
            added = slice(self.size, self.size + len(fresh))
            if added.stop > len(self.parent):
                arrays = self.parent, self.last, self._bonus
                self.parent, self.last, self._bonus = (_longer(own, 2 * added.stop) for own in arrays)
            parents, last = zip(*fresh, strict=True)
            self.parent[added], self.last[added], self.size = parents, last, added.stop
            self._advance(added, parents, last)
        return np.array([children[key] for key in keys], int)

    def bonus(self, nodes: np.ndarray, tokens: np.ndarray | int) -> np.ndarray:
        """What the guides add for these tokens after these nodes; the two broadcast."""
        return self._bonus[nodes, tokens] if self.guides else np.zeros(np.broadcast(nodes, tokens).shape, np.float32)

    def contexts(self, nodes: np.ndarray, size: int) -> np.ndarray:
        """(..., size): the last tokens of each node, the latest last."""
        chain = [nodes]
        while len(chain) < size:
            chain.insert(0, self.parent[chain[0]])
        return self.last[np.stack(chain, axis=-1)]

    def hypothesis(self, node: int, score: float, added: float, **log_probs: float) -> Hypothesis:
        tokens = []
        while node != ROOT:
            tokens.append(int(self.last[node]))
            node = self.parent[node]
        return Hypothesis(tuple(reversed(tokens)), score, log_probs | ({"guides": added} if self.guides else {}))

    def _advance(self, added: slice, parents: Sequence[int], tokens: Sequence[int]) -> None:
        for guide, states in zip(self.guides, self._states, strict=True):
            following, bonus = guide.advance([states[parent] for parent in parents], tokens)
            states += following
            self._bonus[added] += bonus


def _longer(array: np.ndarray, size: int) -> np.ndarray:
    return np.concatenate([array, np.zeros((size - len(array), *array.shape[1:]), array.dtype)])
