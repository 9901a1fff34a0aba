"""Viterbi beam search through a graph. It aligns transcripts, and decodes to lattices and N-best lists."""

import heapq
from typing import Any, NamedTuple

import numpy as np

from cabintalk.hybrid.compiled import kernel, wide
from cabintalk.hybrid.gmm import MOST_GAUSSIANS, Mixtures, log_likelihood
from cabintalk.hybrid.graph import NONE, Graph

BEAM_MARGIN = 0.5  # while `most_active` narrows the beam, new tokens are made only a little beyond it
BUCKETS = 64
ROOM = 8  # times `most_active`: the tokens that a frame may make. The memory is only touched as it is used
LINKS_EACH = 4  # of those tokens, on average; near that, only the best ways to a token are kept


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
    """`frames` are features for the mixtures, each scored only if the beam needs it, or else scores (T, P).

    A token is a node at a frame. Its row holds the node, the token before it, and the arc between or -1 for staying.
    """
    pdfs, ranks, finals, offsets, targets, arc_costs, arc_labels = graph
    (mixtures, staying), (scale, widest, most_active, word_cost, lattice_beam) = acoustics, pruning
    room = min(len(pdfs), ROOM * most_active)
    tokens, costs = np.empty((room * (len(frames) + 1), 3), np.int32), np.empty(room * (len(frames) + 1))
    steps = np.empty(LINKS_EACH * len(costs) if lattice_beam else 0)
    links = np.empty((len(steps), 3), np.int32)
    slots, hubs = np.full(len(pdfs), -1, np.int32), np.empty(room, np.int32)  # nodes' latest tokens; the frame's hubs
    scores, scored_at, scratch = np.zeros(len(staying)), np.full(len(staying), -1), np.empty(MOST_GAUSSIANS, np.float32)
    tokens[0], costs[0], slots[0], hubs[0] = 0, 0.0, 0, 0
    earlier, first, count, hub_count, link_count, top_rank = 0, 0, 1, 1, 0, ranks.max()
    best, cutoff, beam = 0.0, widest, widest
    for time in range(-1, len(frames)):
        for rank in range(-1 if time >= 0 else 1, top_rank):  # -1: into this frame; then to hubs, rank by rank
            for at in range(earlier, first) if rank < 0 else range(first, count) if rank == 0 else range(hub_count):
                token = wide(hubs[at]) if rank > 0 else at
                node, cost = tokens[token, 0], costs[token]
                if cost > (cutoff if rank < 0 else best + beam) or (rank >= 0 and ranks[node] != rank):
                    continue
                own = pdfs[node]
                for arc in range(offsets[node] - (rank < 0 and own != NONE), offsets[node + 1]):
                    stays = arc < offsets[node]
                    target = node if stays else targets[arc]
                    pdf = pdfs[target]
                    if (pdf != NONE) != (rank < 0):
                        continue
                    if own == NONE:
                        step = arc_costs[arc] + word_cost * (arc_labels[arc] != NONE)
                    else:
                        step = -scale * staying[own, 0 if stays else 1]
                    if pdf != NONE:
                        if not are_scores and scored_at[pdf] != time:
                            scores[pdf], scored_at[pdf] = log_likelihood(mixtures, pdf, frames, time, scratch), time
                        step -= scale * (frames[time, pdf] if are_scores else scores[pdf])
                    slot, total, taken = wide(slots[target]), cost + step, -1 if stays else arc
                    if total > best + beam or (slot < first and count - first == room):
                        continue
                    if slot < first:
                        slot, slots[target], costs[count], count = count, count, np.inf, count + 1
                        hubs[hub_count], hub_count = slot, hub_count + (pdf == NONE and hub_count + 1 < room)
                    is_spare = link_count + len(costs) - count < len(links)
                    if total < costs[slot] + lattice_beam * is_spare and link_count < len(links):
                        links[link_count, 0], links[link_count, 1], links[link_count, 2] = token, slot, taken
                        steps[link_count], link_count = step, link_count + 1
                    if total < costs[slot]:
                        tokens[slot, 0], tokens[slot, 1], tokens[slot, 2], costs[slot] = target, token, taken, total
                        best = min(best, total)
        cutoff = best + widest
        if count - first > most_active:
            cutoff = min(cutoff, _cutoff(costs[first:count], best, widest, most_active))
        earlier, first, hub_count, beam, best = first, count, 0, min(widest, cutoff - best + BEAM_MARGIN), np.inf
    is_whole = slots[finals.argmax()] >= earlier
    last = wide(slots[finals.argmax()] if is_whole else earlier + costs[earlier:count].argmin())
    path, labels = _path(graph, tokens, last, len(frames))
    kept, kept_costs = _pruned(links[:link_count], steps, costs[:count], last, lattice_beam)
    return Found(is_whole, path, labels, kept, kept_costs)


@kernel
def _cutoff(costs: np.ndarray, best: float, beam: float, most: int) -> float:
    """The cost under which about `most` tokens lie, from a histogram."""
    counts = np.zeros(BUCKETS + 1, np.int32)
    for cost in costs:
        counts[min(BUCKETS, int((cost - best) * (BUCKETS / beam)))] += 1
    return best + beam * (1 + np.searchsorted(counts.cumsum(), most)) / BUCKETS


@kernel
def _path(graph: Graph, tokens: np.ndarray, token: int, frames: int) -> tuple[np.ndarray, np.ndarray]:
    pdfs, labels = np.empty(frames, np.int32), [0 for _ in range(0)]
    while token > 0:
        node, arc, token = tokens[token, 0], tokens[token, 2], tokens[token, 1]
        if graph.pdfs[node] != NONE:
            frames -= 1
            pdfs[frames] = graph.pdfs[node]
        if arc >= 0 and graph.labels[arc] != NONE:
            labels.append(wide(graph.labels[arc]))
    return pdfs, np.array(labels[::-1])


@kernel
def _pruned(
    links: np.ndarray, steps: np.ndarray, costs: np.ndarray, last: int, beam: float
) -> tuple[np.ndarray, np.ndarray]:
    """The links on paths within `beam` of the best, and their costs."""
    ahead, found = np.full(len(costs) if len(links) else 0, np.inf), [0 for _ in range(0)]
    ahead[last : last + 1] = 0.0
    for at in range(len(links) - 1, -1, -1):
        source, onward = links[at, 0], steps[at] + ahead[links[at, 1]]
        if costs[source] + onward < costs[last] + beam:
            ahead[source] = min(ahead[source], onward)
            found.append(at)
    kept = np.array(found[::-1])
    detours = steps[kept] + ahead[links[kept, 1]] - ahead[links[kept, 0]]
    return links[kept], np.column_stack((steps[kept], detours))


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
