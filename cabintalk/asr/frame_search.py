"""Beam search that goes frame by frame, for a whole batch: CTC prefix search, and the transducer's modified search.

Both emit at most one token a frame and add up the alignments of a prefix. With a beam of 1 the transducer's is
greedy search. N counts clips, K hypotheses and C candidate tokens.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from cabintalk.asr.prefixes import ROOT, Hypothesis, PrefixTree
from cabintalk.asr.transducer import TransducerHead
from cabintalk.data.tokens import BLANK, EDGE, SPECIAL

LEAST_LOG_PROB = math.log(1e-4)  # a less likely token starts no new prefix in its frame
GUIDED_CANDIDATES = 20  # at least; a guide may favour a token that the model does not


class Frame(NamedTuple):
    """Log-probabilities in one frame; each broadcasts over the hypotheses."""

    blank: np.ndarray  # (N, K)
    tokens: np.ndarray  # (N, K, C)
    log_probs: np.ndarray
    repeat: np.ndarray | None  # (N, K), of each hypothesis's last token going on, which only CTC has


class Beam(NamedTuple):
    """Each is (N, K), best first. An unused place has no probability."""

    nodes: np.ndarray
    after_blank: np.ndarray  # the log-probability of the alignments that end in a blank
    after_token: np.ndarray
    added: np.ndarray  # by the guides


def ctc_search(log_probs: Tensor, lengths: Tensor, beam: int, tree: PrefixTree) -> list[list[Hypothesis]]:
    """Each clip's likeliest token sequences for (N, T, vocabulary), best first."""
    tokens, likeliest = _candidates(log_probs, beam, tree)
    every, clips = log_probs.cpu().numpy(), np.arange(len(lengths))[:, None]

    def frame(time: int, nodes: np.ndarray) -> Frame:
        now = every[:, time]
        return Frame(now[:, BLANK, None], tokens[:, time, None], likeliest[:, time, None], now[clips, tree.last[nodes]])

    return _search(frame, lengths.cpu().numpy(), beam, tree, "ctc")


def transducer_search(
    head: TransducerHead, states: Tensor, lengths: Tensor, beam: int, tree: PrefixTree, boost: Tensor | None = None
) -> list[list[Hypothesis]]:
    """`boost` (N, T) is added to the blank's logit."""
    heard = head.project(states)

    def frame(time: int, nodes: np.ndarray) -> Frame:
        predicted = head.predictor(torch.from_numpy(tree.contexts(nodes, head.settings.context)).to(states.device))
        logits = head.joiner(heard[:, time, None], predicted).float()
        if boost is not None:
            logits[..., BLANK] += boost[:, time, None]
        log_probs = logits.log_softmax(-1)
        return Frame(log_probs[..., BLANK].cpu().numpy(), *_candidates(log_probs, beam, tree), None)

    return _search(frame, lengths.cpu().numpy(), beam, tree, "transducer")


def _candidates(log_probs: Tensor, beam: int, tree: PrefixTree) -> tuple[np.ndarray, np.ndarray]:
    real = log_probs[..., len(SPECIAL) :]
    best, tokens = real.topk(min(real.shape[-1], max(beam, GUIDED_CANDIDATES * bool(tree.guides))))
    return tokens.cpu().numpy() + len(SPECIAL), best.masked_fill(best < LEAST_LOG_PROB, -torch.inf).cpu().numpy()


def _search(
    frame: Callable[[int, np.ndarray], Frame], lengths: np.ndarray, width: int, tree: PrefixTree, name: str
) -> list[list[Hypothesis]]:
    nothing = np.full((len(lengths), width), -np.inf)
    beam = Beam(np.full(nothing.shape, ROOT), nothing.copy(), nothing, np.zeros(nothing.shape))
    beam.after_blank[:, 0] = 0
    for time in range(lengths.max(initial=0)):
        grown = _grow(beam, frame(time, beam.nodes), tree)
        beam = Beam(*(np.where(time < lengths[:, None], new, old) for new, old in zip(grown, beam, strict=True)))
    log_probs, added = np.logaddexp(beam.after_blank, beam.after_token), beam.added + tree.bonus(beam.nodes, EDGE)
    clips = zip(beam.nodes.tolist(), log_probs.tolist(), added.tolist(), strict=True)
    found = [
        [tree.hypothesis(node, own + more, more, **{name: own}) for node, own, more in zip(*clip, strict=True)]
        for clip in clips
    ]
    return [sorted((own for own in clip if own.score > -np.inf), key=lambda own: -own.score) for clip in found]


def _grow(beam: Beam, frame: Frame, tree: PrefixTree) -> Beam:
    count, width = beam.nodes.shape
    total, last = np.logaddexp(beam.after_blank, beam.after_token), tree.last[beam.nodes]
    tokens = np.broadcast_to(frame.tokens, (count, width, frame.tokens.shape[2]))
    if frame.repeat is None:
        same, longer = np.full_like(total, -np.inf), total[..., None] + frame.log_probs
    else:  # a token said twice needs a blank between
        same = beam.after_token + frame.repeat
        longer = np.where(tokens == last[..., None], beam.after_blank[..., None], total[..., None]) + frame.log_probs
    # A longer prefix that the beam already holds joins it.
    held = np.where(total > -np.inf, beam.nodes, -1)
    clip, parent, child = np.nonzero((held[:, :, None] == tree.parent[beam.nodes][:, None]) & (held[:, None] >= 0))
    pair, column = np.nonzero(tokens[clip, parent] == last[clip, child, None])
    source, target = (clip[pair], parent[pair], column), (clip[pair], child[pair])
    same[target] = np.logaddexp(same[target], longer[source])
    longer[source] = -np.inf

    def choices(staying: np.ndarray, growing: np.ndarray | float) -> np.ndarray:
        return np.hstack([staying, np.broadcast_to(growing, tokens.shape).reshape(count, -1)])

    after_blank, after_token = choices(total + frame.blank, -np.inf), choices(same, longer)
    added = choices(beam.added, beam.added[..., None] + tree.bonus(beam.nodes[..., None], tokens))
    scores = np.logaddexp(after_blank, after_token) + added
    best = np.arange(count)[:, None], np.argsort(-scores, axis=1, kind="stable")[:, :width]
    nodes, emitted = choices(beam.nodes, beam.nodes[..., None])[best], choices(0 * last, tokens)[best]
    grows = (emitted != BLANK) & (scores[best] > -np.inf)
    nodes[grows] = tree.extend(nodes[grows], emitted[grows])
    return Beam(nodes, after_blank[best], after_token[best], added[best])
