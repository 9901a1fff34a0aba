"""The pruned transducer loss (Kuang et al., 2022), by k2 or by our own recursion.

A frame emits one symbol or a blank (k2's `modified` type), exactly as the searches and sherpa-onnx decode.
This file imports nothing of ours and is valid in Python 3.9, so that it also runs beside k2's PyPI build.
N counts clips, T frames, S symbols, V the vocabulary and R the symbols that pruning keeps in each frame.
Blank is 0. A lattice is two tensors of log-probabilities: `blank` (N, S + 1, T) and `symbol` (N, S, T).
"""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

# Finite, so that running sums along time can be subtracted again; float64 keeps the digits that matter.
FORBIDDEN = -1e5
UNREACHED = -1e9
K2_OPTIONS = {"rnnt_type": "modified", "reduction": "sum"}


def transducer_losses(
    acoustic: Tensor,
    linguistic: Tensor,
    join: Callable[[Tensor], Tensor],
    symbols: Tensor,
    frames: Tensor,
    lengths: Tensor,
    prune_range: int,
    lm_only_scale: float,
    use_k2: bool,
) -> tuple[Tensor, Tensor]:
    """The simple loss and the pruned one, each summed over the batch.

    `acoustic` (N, T, V) and `linguistic` (N, S + 1, V) are the simple joiner's two terms, with 1 <= S <= T, and no clip
    has fewer `frames` than its `lengths` of symbols.
    `join` gives the real joiner's logits (N, T, R, V) for predictor positions (N, T, R).
    """
    if use_k2:
        import k2

        boundary = torch.stack([0 * lengths, 0 * lengths, lengths, frames], dim=1)
        simple, gradients = k2.rnnt_loss_smoothed(
            linguistic, acoustic, symbols, 0, lm_only_scale, 0.0, boundary, return_grad=True, **K2_OPTIONS
        )
        ranges = k2.get_rnnt_prune_ranges(*gradients, boundary, prune_range)
        return simple, k2.rnnt_loss_pruned(join(ranges), symbols, ranges, 0, boundary, **K2_OPTIONS)
    simple, *visits = _loss(*_simple_lattice(acoustic, linguistic, symbols, lm_only_scale), frames, lengths)
    ranges = _prune(visits[0], visits[1], frames, lengths, prune_range)
    return simple, _loss(*_pruned_lattice(join(ranges), ranges, symbols), frames, lengths)[0]


def _simple_lattice(acoustic: Tensor, linguistic: Tensor, symbols: Tensor, lm_only: float) -> tuple[Tensor, Tensor]:
    """With logits that are a sum, every node's normaliser comes from one matrix product."""
    acoustic, linguistic = acoustic.log_softmax(2).transpose(1, 2), linguistic.log_softmax(2)
    normaliser = (linguistic.exp() @ acoustic.exp() + torch.finfo(acoustic.dtype).tiny).log()
    heard = acoustic.gather(1, symbols[..., None].expand(-1, -1, acoustic.shape[2]))
    blank = (1 - lm_only) * (acoustic[:, :1] - normaliser) + linguistic[..., :1]
    return blank, (1 - lm_only) * (heard - normaliser[:, :-1]) + linguistic[:, :-1].gather(2, symbols[..., None])


def _pruned_lattice(logits: Tensor, ranges: Tensor, symbols: Tensor) -> tuple[Tensor, Tensor]:
    following = functional.pad(symbols, (0, 1))
    wanted = following[:, None].expand(-1, ranges.shape[1], -1).gather(2, ranges)
    log_probs = logits.gather(3, torch.stack([0 * wanted, wanted], dim=3)) - logits.logsumexp(3, keepdim=True)
    empty = logits.new_full((*ranges.shape[:2], following.shape[1]), FORBIDDEN)
    blank, symbol = (empty.scatter(2, ranges, own).transpose(1, 2) for own in log_probs.unbind(3))
    return blank, symbol[:, :-1]


def _loss(blank: Tensor, symbol: Tensor, frames: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Minus the log-probability of all paths, and how likely a path is to take each arc, which is its gradient."""
    with torch.no_grad():
        totals, *visits = (own.to(blank.dtype) for own in _visits(blank.double(), symbol.double(), frames, lengths))
    slope = (visits[0] * (blank - blank.detach())).sum() + (visits[1] * (symbol - symbol.detach())).sum()
    return -totals.sum() - slope, visits[0], visits[1]


def _visits(blank: Tensor, symbol: Tensor, frames: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Forward and backward over nodes (S + 1, T + 1). Along time it is a running sum, so only symbols need a loop."""
    count, rows, _ = blank.shape
    clips = torch.arange(count, device=blank.device)
    waited = functional.pad(blank.cumsum(2), (1, 0))
    forward, backward = waited.clone(), torch.full_like(waited, UNREACHED)
    backward[clips, lengths, frames] = 0
    for row in range(1, rows):
        entering = functional.pad(forward[:, row - 1, :-1] + symbol[:, row - 1], (1, 0), value=UNREACHED)
        forward[:, row] += (entering - waited[:, row]).logcumsumexp(1)
    for row in reversed(range(rows)):
        leaving = backward[:, row]
        if row + 1 < rows:
            emitting = functional.pad(symbol[:, row] + backward[:, row + 1, 1:], (0, 1), value=UNREACHED)
            leaving = torch.logaddexp(leaving, emitting)
        backward[:, row] = (leaving + waited[:, row]).flip(1).logcumsumexp(1).flip(1) - waited[:, row]
    totals = backward[:, 0, 0]
    forward -= totals[:, None, None]
    by_symbol = forward[:, :-1, :-1] + symbol + backward[:, 1:, 1:]
    return totals, (forward[..., :-1] + blank + backward[..., 1:]).exp(), by_symbol.exp()


def _prune(by_blank: Tensor, by_symbol: Tensor, frames: Tensor, lengths: Tensor, size: int) -> Tensor:
    """(N, T, R): in each frame the R positions that hold most paths, moved so that one path runs through them all."""
    size = min(size, by_blank.shape[1])
    held = by_blank.unfold(1, size, 1).sum(3)
    starts = (held - functional.pad(by_symbol, (0, 0, 1, 0))[:, : held.shape[1]]).argmax(1)
    times = torch.arange(starts.shape[1], device=starts.device)
    starts = torch.where(times < frames[:, None] - 1, starts, (lengths[:, None] - size + 1).clamp(min=0))
    starts = times - _least_ahead(times - _least_ahead(starts)).clamp(min=0)  # never falling, and rising by 1 at most
    return starts[..., None] + torch.arange(size, device=starts.device)


def _least_ahead(values: Tensor) -> Tensor:
    return values.flip(1).cummin(1).values.flip(1)
