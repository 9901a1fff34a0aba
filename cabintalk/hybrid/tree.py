"""The decision tree that ties the states of triphones, and its growing."""

import heapq
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from cabintalk.hybrid.compiled import kernel

STATES = 3
PLACES = 4  # of a phone in its word: 1 if it is the first, plus 2 if it is the last
SILENCE, UNKNOWN = 0, 1  # phones that no context changes. The second stands for a word that the lexicon lacks
VARIANCE_FLOOR = 0.01


class Tree(NamedTuple):
    """Node `phone * STATES + state` is a root."""

    nodes: (
        np.ndarray
    )  # (nodes, 3): what is asked about (left, right, place), the question, and the child for no, then yes
    questions: np.ndarray  # (questions, phones) sets of phones, or of places
    leaves: np.ndarray  # (nodes,) the pdf, or -1
    roots: np.ndarray  # (P,) each pdf's root

    @classmethod
    def monophone(cls, phones: int) -> "Tree":
        roots = np.arange(phones * STATES, dtype=np.int32)
        return cls(np.zeros((len(roots), 3), np.int32), np.zeros((0, phones), bool), roots, roots)


@kernel
def pdf_of(tree: Tree, root: int, left: int, right: int, place: int) -> int:
    node = root
    while tree.leaves[node] < 0:
        node = tree.nodes[node, 2] + tree.questions[tree.nodes[node, 1], (left, right, place)[tree.nodes[node, 0]]]
    return tree.leaves[node]


@kernel
def pdfs_of(tree: Tree, contexts: np.ndarray) -> np.ndarray:
    return np.array([pdf_of(tree, own[0], own[1], own[2], own[3]) for own in contexts], np.int32)


def phone_starts(roots: np.ndarray) -> np.ndarray:
    """The frames of an alignment at which a phone begins."""
    return np.flatnonzero((roots % STATES == 0) & (np.diff(roots, prepend=-1) != 0))


def places_in_word(phones: int) -> list[int]:
    return [(at == 0) + 2 * (at == phones - 1) for at in range(phones)]


def contexts_of(roots: np.ndarray, words: Sequence[Sequence[tuple[int, ...]]]) -> np.ndarray:
    """(T, 4): each frame's root, the phones before and after its own, and its place. `words` hold pronunciations."""
    starts = phone_starts(roots)
    phones = np.concatenate([[SILENCE], roots[starts] // STATES, [SILENCE]])
    spoken, ways = tuple(phones[phones != SILENCE].tolist()), {0: list[int]()}
    for own in words:  # the ways to divide the spoken phones so far among the words so far
        fitting = ((at, way) for at in ways for way in own if spoken[at : at + len(way)] == way)
        ways = {at + len(way): ways[at] + places_in_word(len(way)) for at, way in fitting}
    places = np.zeros(len(starts), int)
    places[phones[1:-1] != SILENCE] = ways[len(spoken)]
    sides = np.repeat(np.column_stack([phones[:-2], phones[2:], places]), np.diff(starts, append=len(roots)), axis=0)
    return np.column_stack([roots, sides]).astype(np.int32)


def grow_tree(frames: np.ndarray, contexts: np.ndarray, phones: int, most_pdfs: int, least_frames: int) -> Tree:
    """Splits, one at a time, the leaf whose single Gaussian gains most likelihood."""
    shape = phones * STATES, phones, phones, PLACES
    keys, members = np.unique(np.ravel_multi_index(tuple(contexts.T), shape), return_inverse=True)
    roots, *sides = np.unravel_index(keys, shape)
    summing = _summing(members, len(keys))
    statistics = np.column_stack([summing.sum(1), summing @ frames, summing @ np.square(frames)]).astype(float)
    floor = VARIANCE_FLOOR * frames.var(0) + 1e-6
    questions = _questions((_summing(roots, shape[0]) @ statistics).reshape(phones, STATES, -1), floor)
    held = [np.flatnonzero(roots == root) for root in range(shape[0])]
    nodes, node_roots, queue = [[0, 0, 0] for _ in held], list(range(len(held))), list[tuple[float, int, int, int]]()

    def consider(node: int) -> None:
        own = statistics[held[node]]
        yes = np.stack([questions[:, side[held[node]]] @ own for side in sides])
        both = np.stack([yes, own.sum(0) - yes])
        gains = _likelihood(both, floor).sum(0) - _likelihood(own.sum(0), floor)
        gains[both[..., 0].min(0) < least_frames] = 0
        if gains.max() > 0:
            heapq.heappush(queue, (-gains.max(), node, *divmod(int(gains.argmax()), len(questions))))

    for node in range((UNKNOWN + 1) * STATES, len(held)):
        consider(node)
    while queue and (len(nodes) + shape[0]) // 2 < most_pdfs:
        _, node, side, question = heapq.heappop(queue)
        nodes[node], is_yes = [side, question, len(nodes)], questions[question, sides[side][held[node]]]
        for part in (~is_yes, is_yes):
            nodes.append([0, 0, 0])
            held.append(held[node][part])
            node_roots.append(node_roots[node])
            consider(len(nodes) - 1)
    table = np.array(nodes, np.int32)
    is_leaf = table[:, 2] == 0
    leaves = np.where(is_leaf, is_leaf.cumsum() - 1, -1).astype(np.int32)
    return Tree(table, questions, leaves, np.array(node_roots, np.int32)[is_leaf])


def _questions(statistics: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """Sets of phones: each alone, and those that merging the likest pairs gives, by how they start, last and end."""
    found = [np.eye(len(statistics), dtype=bool)]
    found += [found[0][[1]] | found[0][[3]], found[0][[2]] | found[0][[3]]]  # the places that begin a word, and end one
    for state in range(STATES):
        sets, own = found[0].copy(), statistics[:, state].copy()
        alone = _likelihood(own, floor)
        losses = np.array(
            [alone + first - _likelihood(own + row, floor) for first, row in zip(alone, own, strict=True)]
        )
        np.fill_diagonal(losses, np.inf)
        for _ in range(len(own) - 2):
            kept, gone = np.unravel_index(losses.argmin(), losses.shape)
            own[kept], sets[kept] = own[kept] + own[gone], sets[kept] | sets[gone]
            losses[gone] = losses[:, gone] = np.inf
            alone[kept] = _likelihood(own[kept], floor)
            fresh = alone + alone[kept] - _likelihood(own + own[kept], floor)
            losses[kept] = losses[:, kept] = np.where(np.isinf(losses[kept]), np.inf, fresh)
            found.append(sets[kept, None].copy())
    return np.unique(np.vstack(found), axis=0)


def _likelihood(statistics: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """Of frames under their own Gaussian, but for a constant; the last axis is their count, sums and squares."""
    counts = statistics[..., 0]
    means, squares = np.split(statistics[..., 1:] / np.maximum(counts, 1)[..., None], 2, axis=-1)
    return -0.5 * counts * np.log(np.maximum(squares - means**2, floor)).sum(-1)


def _summing(groups: np.ndarray, count: int) -> sparse.csc_array:
    """The matrix that adds up rows by group."""
    return sparse.csc_array(
        (np.ones(len(groups), np.float32), groups, np.arange(len(groups) + 1)), (count, len(groups))
    )
