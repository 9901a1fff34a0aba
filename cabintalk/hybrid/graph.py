"""Graphs to search: words become a graph of phones, and that becomes a graph of tied states in context."""

import math
from array import array
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cabintalk.hybrid.compiled import kernel, wide
from cabintalk.hybrid.tree import PLACES, SILENCE, STATES, UNKNOWN, Tree, pdf_of, places_in_word
from cabintalk.hybrid.vocabulary import Phones, Spoken, Vocabulary
from cabintalk.lm.model import END, START
from cabintalk.lm.ngram import NgramLm

NONE = -1  # of a phone, a label or a pdf
PAUSE_COST = math.log(2)


class Graph(NamedTuple):
    """Node 0 starts. A node with a pdf takes one frame or more; the others, hubs, take none."""

    pdfs: np.ndarray  # (nodes,)
    ranks: np.ndarray  # (nodes,) 0 with a pdf; an arc to a hub leads to a higher rank
    finals: np.ndarray  # (nodes,) whether a path may end there
    offsets: np.ndarray  # (nodes + 1,) each node's first arc
    targets: np.ndarray  # (arcs,)
    costs: np.ndarray
    labels: np.ndarray  # a pronunciation's number, somewhere before its end


class _Entry(NamedTuple):
    phones: Phones  # from `_placed`
    label: int
    cost: float
    target: int


class PhoneGraph:
    """Its first states lie between words, and state 0 starts. Any of them allows a pause."""

    def __init__(self, ranks: Sequence[int]) -> None:
        self.ranks, self.finals = array("i", ranks), array("f", [math.inf] * len(ranks))
        self.arcs, self.costs = array("i"), array("f")  # four numbers an arc: source, target, phone and label
        self._tails: dict[tuple[Phones, int], int] = {}
        for state in range(len(ranks)):
            self.add_arc(state, state, SILENCE, NONE, PAUSE_COST)

    def add_arc(self, source: int, target: int, phone: int, label: int, cost: float) -> None:
        self.arcs.extend((source, target, phone, label))
        self.costs.append(cost)

    def add_words(self, source: int, entries: Sequence[_Entry], depth: int = 0, paid: float = 0.0) -> None:
        """Words share their first phones and their last, and each arc pays for the cheapest word beyond it."""
        groups = defaultdict[int, list[_Entry]](list)
        for entry in entries:
            groups[entry.phones[depth]].append(entry)
        for phone, own in groups.items():
            longer = [entry for entry in own if len(entry.phones) > depth + 1]
            if len(longer) > 1:
                least = min(entry.cost for entry in longer)
                self.add_arc(source, state := self._add_state(), phone, NONE, least - paid)
                self.add_words(state, longer, depth + 1, least)
            for entry in own:
                if len(longer) < 2 or len(entry.phones) == depth + 1:
                    tail = self._tail(entry.phones[depth + 1 :], entry.target)
                    self.add_arc(source, tail, phone, entry.label, entry.cost - paid)

    def in_context(self, tree: Tree) -> Graph:
        arcs = np.frombuffer(self.arcs, np.int32).reshape(-1, 4)
        order = np.argsort(arcs[:, 0], kind="stable")
        offsets = np.searchsorted(arcs[order, 0], np.arange(len(self.ranks) + 1))
        given = offsets, arcs[order], np.array(self.costs)[order], np.array(self.ranks), np.array(self.finals)
        pdfs, ranks, sources, targets, costs, labels = _expand(tree, *given)
        order, finals = np.argsort(sources, kind="stable"), np.arange(len(pdfs)) == 1
        offsets = np.searchsorted(sources[order], np.arange(len(pdfs) + 1))
        return Graph(pdfs, ranks, finals, offsets, targets[order], costs[order], labels[order])

    def _add_state(self) -> int:
        self.ranks.append(1)
        self.finals.append(math.inf)
        return len(self.ranks) - 1

    def _tail(self, phones: Phones, target: int) -> int:
        if phones and (phones, target) not in self._tails:
            self._tails[phones, target] = state = self._add_state()
            self.add_arc(state, self._tail(phones[1:], target), phones[0], NONE, 0.0)
        return self._tails[phones, target] if phones else target


def _placed(phones: Phones) -> Phones:
    """As arcs hold them: each times PLACES, plus its place in the word."""
    return tuple(own * PLACES + place for own, place in zip(phones, places_in_word(len(phones)), strict=True))


def sentence_graph(words: Sequence[str], vocabulary: Vocabulary) -> PhoneGraph:
    graph = PhoneGraph([1] * (len(words) + 1))
    for at, word in enumerate(words):
        graph.add_words(at, [_Entry(_placed(own), NONE, 0.0, at + 1) for own in vocabulary.for_training(word)])
    graph.finals[len(words)] = 0.0
    return graph


def lm_graph(model: NgramLm, vocabulary: Vocabulary) -> tuple[PhoneGraph, list[Spoken], list[str]]:
    """The graph, what its labels stand for, and the model's words that have no pronunciation."""
    spoken, ways, missing = list[Spoken](), defaultdict[int, list[tuple[Phones, int]]](list), []
    for word, number in ((word, number) for word, number in model.numbers.items() if word[0] != "<"):
        for phones in vocabulary.pronunciations(word):
            ways[number].append((_placed(phones), len(spoken)))
            spoken.append(Spoken(word, len(phones)))
        missing += [word] * (number not in ways)
    contexts = dict.fromkeys([model.shortened((model.numbers[START],)), *model.followers, *model.backoffs])
    states = {context: number for number, context in enumerate(contexts)}
    graph = PhoneGraph([model.order + 1 - len(context) for context in states])
    for context, state in states.items():
        followers = model.followers.get(context, {})
        entries = [
            _Entry(phones, label, -log_prob, states[model.shortened((*context, word))])
            for word, log_prob in followers.items()
            for phones, label in ways.get(word, ())
        ]
        graph.add_words(state, entries)
        graph.finals[state] = -followers.get(model.numbers[END], -math.inf)
        if context:
            graph.add_arc(state, states[model.shortened(context[1:])], NONE, NONE, -model.backoffs.get(context, 0.0))
    return graph, spoken, missing


@kernel
def _expand(
    tree: Tree, offsets: np.ndarray, arcs: np.ndarray, costs: np.ndarray, ranks: np.ndarray, finals: np.ndarray
) -> tuple[np.ndarray, ...]:
    """A hub is a state with the last two phones read. The last one's states follow once the next phone is known.

    Every path begins with silence, and node 1 is the end.
    """
    phones, is_monophone = tree.questions.shape[1], len(tree.leaves) == len(tree.roots)
    hubs, chains = {wide(0): 0}, {wide(-1): 0}
    waiting, node_pdfs, node_ranks = [(0, 0, SILENCE, SILENCE)], [NONE, NONE], [wide(ranks[0]), 1]
    found = [(0, 0, 0.0, 0) for _ in range(0)]  # typed, and empty
    while waiting:
        hub, state, left, centre = waiting.pop()
        for arc in range(offsets[state], offsets[state + 1] + (finals[state] < np.inf)):
            node, right, label, cost = 1, SILENCE, NONE, np.float64(finals[state])
            if arc < offsets[state + 1]:
                target, right, label = wide(arcs[arc, 1]), wide(arcs[arc, 2]), wide(arcs[arc, 3])
                before, now = (left, centre) if right == NONE else (centre // PLACES, right)
                before, cost = SILENCE if now // PLACES <= UNKNOWN or is_monophone else before, np.float64(costs[arc])
                key = (target * phones + before) * phones * PLACES + now
                if key not in hubs:
                    hubs[key] = len(node_pdfs)
                    waiting.append((hubs[key], target, before, now))
                    node_pdfs.append(NONE)
                    node_ranks.append(wide(ranks[target]))
                node = hubs[key]
            for hmm_state in range(STATES - 1 if right != NONE else -1, -1, -1):  # chains with one end are one
                root = centre // PLACES * STATES + hmm_state
                pdf = wide(pdf_of(tree, root, left, right // PLACES, centre % PLACES))
                key = node * len(tree.roots) + pdf
                if key not in chains:
                    chains[key] = len(node_pdfs)
                    found.append((chains[key], node, 0.0, NONE))
                    node_pdfs.append(pdf)
                    node_ranks.append(0)
                node = chains[key]
            found.append((hub, node, cost, label))
    return (
        np.array(node_pdfs, np.int32),
        np.array(node_ranks, np.int8),
        np.array([own[0] for own in found], np.int32),
        np.array([own[1] for own in found], np.int32),
        np.array([own[2] for own in found], np.float32),
        np.array([own[3] for own in found], np.int32),
    )
