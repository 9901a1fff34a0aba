"""Viterbi beam search through a graph. It aligns transcripts, and decodes to lattices and N-best lists."""

import heapq
from typing import Any, NamedTuple

import numpy as np

from cabintalk.hybrid.compiled import kernel, wide
from cabintalk.hybrid.gmm import MOST_GAUSSIANS, Mixtures, log_likelihood
from cabintalk.hybrid.graph import NONE, Graph

Token = tuple[int, int, int]  # its node, the token before, and the arc between
Link = tuple[int, int, int, float]  # two tokens, the arc between, and all that the step costs


class Acoustics(NamedTuple):
    mixtures: Mixtures
    staying: np.ndarray  # (P, 2): the log-probabilities of staying for another frame, and of leaving


class Pruning(NamedTuple):
    scale: float  # of acoustic log-likelihoods
    beam: float
    most_active: int
    word_cost: float = 0.0
    lattice_beam: float = 0.0  # 0: only the best path is kept


class Found(NamedTuple):
    is_whole: bool  # the best path reached the graph's end
    pdfs: np.ndarray  # (T,) on the best path
    labels: np.ndarray
    links: np.ndarray  # (links, 3): tokens and arcs; a token's incoming links precede its outgoing ones
    link_costs: np.ndarray  # (links, 2): the step's cost, and what it adds to its token's best way to the end


@kernel
def search(graph: Graph, acoustics: Acoustics, frames: np.ndarray, are_scores: bool, pruning: Pruning) -> Found:
    """`frames` are features for the mixtures, each scored only if the beam needs it, or else scores (T, P)."""
    pdfs, ranks, finals, offsets, targets, arc_costs, arc_labels = graph
    (mixtures, staying), (scale, beam, most_active, word_cost, lattice_beam) = acoustics, pruning
    slots = np.full(len(pdfs), -1, np.int64)  # each node's latest token
    scores, scored_at = np.zeros(len(staying)), np.full(len(staying), -1)
    scratch, top_rank = np.empty(MOST_GAUSSIANS, np.float32), ranks.max()
    tokens, costs, links = [(0, -1, -1)], [0.0], [(0, 0, 0, 0.0) for _ in range(0)]
    slots[0], earlier, first, best, cutoff = 0, 0, 0, 0.0, beam
    for time in range(-1, len(frames)):
        for rank in range(-1 if time >= 0 else 0, top_rank):  # -1: into this frame; then to hubs, rank by rank
            for token in range(earlier, first) if rank < 0 else range(first, len(tokens)):
                node, cost = tokens[token][0], costs[token]
                if cost > (cutoff if rank < 0 else best + beam) or (rank >= 0 and ranks[node] != rank):
                    continue
                own = pdfs[node]
                for arc in range(offsets[node] - (rank < 0 and own != NONE), offsets[node + 1]):
                    stays = arc < offsets[node]
                    target = node if stays else wide(targets[arc])
                    pdf = pdfs[target]
                    if (pdf != NONE) != (rank < 0):
                        continue
                    step = 0.0 if stays else arc_costs[arc] + word_cost * (arc_labels[arc] != NONE)
                    if own != NONE:
                        step -= scale * staying[own, 0 if stays else 1]
                    if pdf != NONE:
                        if not are_scores and scored_at[pdf] != time:
                            scores[pdf], scored_at[pdf] = log_likelihood(mixtures, pdf, frames, time, scratch), time
                        step -= scale * (frames[time, pdf] if are_scores else scores[pdf])
                    if cost + step > best + beam:
                        continue
                    best, taken = min(best, cost + step), -1 if stays else arc
                    if slots[target] < first:
                        slots[target] = len(tokens)
                        tokens.append((target, token, taken))
                        costs.append(cost + step)
                    elif cost + step < costs[slots[target]]:
                        tokens[slots[target]], costs[slots[target]] = (target, token, taken), cost + step
                    if cost + step < costs[slots[target]] + lattice_beam:
                        links.append((token, slots[target], taken, step))
        earlier, first, best, cutoff = first, len(tokens), np.inf, best + beam
        if first - earlier > most_active:
            cutoff = min(cutoff, np.sort(np.array(costs[earlier:]))[most_active])
    is_whole = slots[finals.argmax()] >= earlier
    last = slots[finals.argmax()] if is_whole else wide(earlier + np.array(costs[earlier:]).argmin())
    path, labels = _path(graph, tokens, last, len(frames))
    kept, kept_costs = _pruned(links, costs, last, lattice_beam)
    return Found(is_whole, path, labels, kept, kept_costs)


@kernel
def _path(graph: Graph, tokens: list[Token], token: int, frames: int) -> tuple[np.ndarray, np.ndarray]:
    pdfs, labels = np.empty(frames, np.int32), [0 for _ in range(0)]
    while token > 0:
        node, token, arc = tokens[token]
        if graph.pdfs[node] != NONE:
            frames -= 1
            pdfs[frames] = graph.pdfs[node]
        if arc >= 0 and graph.labels[arc] != NONE:
            labels.append(wide(graph.labels[arc]))
    return pdfs, np.array(labels[::-1])


@kernel
def _pruned(links: list[Link], costs: list[float], last: int, beam: float) -> tuple[np.ndarray, np.ndarray]:
    """The links on paths within `beam` of the best."""
    ahead, kept = np.full(len(costs) if links else last + 1, np.inf), [0 for _ in range(0)]
    ahead[last] = 0.0
    for at in range(len(links) - 1, -1, -1):
        source, target, _, step = links[at]
        if costs[source] + step + ahead[target] < costs[last] + beam:
            ahead[source] = min(ahead[source], step + ahead[target])
            kept.append(at)
    table, steps = np.empty((len(kept), 3), np.int64), np.empty((len(kept), 2))
    for row, at in enumerate(kept[::-1]):
        table[row, 0], table[row, 1], table[row, 2], steps[row, 0] = links[at]
        steps[row, 1] = steps[row, 0] + ahead[table[row, 1]] - ahead[table[row, 0]]
    return table, steps


def best_sequences(
    graph: Graph, found: Found, words: np.ndarray, count: int, beam: float
) -> list[tuple[list[int], float, float]]:
    """The cheapest different sequences of `words[label]`, each with its whole cost and the graph's part of that."""
    if not len(found.links):
        return [([], 0.0, 0.0)]
    order = np.argsort(found.links[:, 0], kind="stable")
    (sources, targets, arcs), steps = found.links[order].T, found.link_costs[order]
    said = np.where((arcs >= 0) & (graph.labels[arcs] != NONE), words[graph.labels[arcs]], NONE)
    ways: tuple[Any, Any, Any] = np.searchsorted(sources, targets), np.searchsorted(sources, targets, "right"), said
    first = int(np.searchsorted(sources, 0, "right"))
    ends, histories = _cheapest(first, *ways, steps, np.where(arcs >= 0, graph.costs[arcs], 0.0), count, beam)
    sequences = []
    for history, whole, part in ends:
        sequence = []
        while history:
            history, word = histories[history]
            sequence.append(word)
        sequences.append((sequence[::-1], whole, part))
    return sequences


@kernel
def _cheapest(
    first: int,
    starts: np.ndarray,
    ends: np.ndarray,
    words: np.ndarray,
    steps: np.ndarray,
    graph_costs: np.ndarray,
    count: int,
    beam: float,
) -> tuple[list[tuple[int, float, float]], list[tuple[int, int]]]:
    """A* over pairs of a token and the words so far. A link's target has the links `starts` to `ends`."""
    histories, numbers, seen = [(0, 0)], {(0, -1): 0}, {(-1, -1)}
    queue, found = [(0.0, 0, first, 0, 0.0, 0.0)], [(0, 0.0, 0.0) for _ in range(0)]
    while queue and len(found) < count:
        detour, start, end, history, whole, part = heapq.heappop(queue)
        if (start if start < end else -2, history) in seen:
            continue
        seen.add((start if start < end else -2, history))
        if start == end:
            found.append((history, whole, part))
        for link in range(start, end):
            if detour + steps[link, 1] < beam:
                key = (history, wide(words[link]))
                if key[1] != NONE and key not in numbers:
                    numbers[key] = len(histories)
                    histories.append(key)
                following = history if key[1] == NONE else numbers[key]
                costs = whole + steps[link, 0], part + graph_costs[link]
                heapq.heappush(queue, (detour + steps[link, 1], starts[link], ends[link], following, *costs))
    return found, histories
