"""Searches with the attention decoder, for a whole batch: rescoring, and joint CTC/attention beam search.

N counts clips, K hypotheses, C candidate tokens and T frames.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cabintalk.asr.heads import AttentionHead
from cabintalk.asr.prefixes import ROOT, Hypothesis, PrefixTree
from cabintalk.data.tokens import BLANK, EDGE, SPECIAL
from cabintalk.nn.encoder import Encoded
from cabintalk.nn.layers import length_mask
from cabintalk.nn.padding import pad_targets

NEVER = -1e4  # finite, so that running sums can be subtracted again
CANDIDATES = 1.5  # times the beam: the tokens that attention proposes to CTC
END_MARGIN = 3.0  # a clip is done when no hypothesis is this close to its best finished one


def rescore(
    head: AttentionHead, encoded: Encoded, lists: list[list[Hypothesis]], ctc_weight: float
) -> list[list[Hypothesis]]:
    """CTC's N-best lists, ranked again with the decoder's log-probability of each entry."""
    width = max(map(len, lists))
    targets, lengths = pad_targets([own[min(rank, len(own) - 1)].tokens for own in lists for rank in range(width)])
    costs = head.costs(encoded, targets.to(encoded.lengths), lengths.to(encoded.lengths)).view(-1, width).tolist()

    def with_cost(own: Hypothesis, cost: float) -> Hypothesis:
        score = own.score - (1 - ctc_weight) * (own.parts["ctc"] + cost)
        return Hypothesis(own.tokens, score, own.parts | {"attention": -cost})

    return [sorted(map(with_cost, *pair), key=lambda own: -own.score) for pair in zip(lists, costs, strict=True)]


class CtcPrefixes:
    """The CTC probability of each hypothesis after each frame, (N, K, T + 1), by how its alignment ends.

    Both recursions over time are running sums, so a step has no loop over frames.
    """

    def __init__(self, log_probs: Tensor, lengths: Tensor) -> None:
        valid = length_mask(lengths, log_probs.shape[1])[:, None]
        self.by_token = log_probs.mT.clamp(min=NEVER).masked_fill(~valid, NEVER).contiguous()
        self.blank = (log_probs[:, None, :, BLANK] * valid).double()  # padding is certain to be blank
        self.clips = torch.arange(len(lengths), device=lengths.device)[:, None]
        self.after_blank = functional.pad(self.blank.cumsum(2), (1, 0)).float()
        self.after_token = torch.full_like(self.after_blank, NEVER)
        self.total = self.after_blank

    def entries(self, tokens: Tensor, last: Tensor) -> Tensor:
        """(N, K, C, T): the log-probability of each hypothesis, and then of each token starting in each frame."""
        is_repeat = (tokens == last[..., None])[..., None]
        before = torch.where(is_repeat, self.after_blank[:, :, None, :-1], self.total[:, :, None, :-1])
        return before + self.by_token[self.clips[..., None], tokens]

    def advance(self, tokens: Tensor, entries: Tensor) -> None:
        """To the hypotheses that took `tokens` (N, K), with their `entries` (N, K, T)."""
        self.after_token = _lingering(entries, self.by_token[self.clips, tokens].double())
        self.after_blank = _lingering(self.after_token[..., :-1] + self.blank, self.blank)
        self.total = torch.logaddexp(self.after_blank, self.after_token)


def _lingering(entering: Tensor, staying: Tensor) -> Tensor:
    """Solves r[t + 1] = logaddexp(r[t] + staying[t], entering[t])."""
    stayed = staying.cumsum(2)
    return functional.pad((entering - stayed).logcumsumexp(2) + stayed, (1, 0), value=NEVER).float()


def joint_search(
    head: AttentionHead, encoded: Encoded, ctc_log_probs: Tensor, width: int, ctc_weight: float, tree: PrefixTree
) -> list[list[Hypothesis]]:
    """Token by token: attention and the guides propose, and CTC's prefix probability keeps them to the audio."""
    count, vocabulary, device = len(encoded.lengths), ctc_log_probs.shape[2], ctc_log_probs.device
    state, ctc = head.decoder.begin(encoded.states, encoded.lengths), CtcPrefixes(ctc_log_probs, encoded.lengths)
    nodes, last = np.full((count, 1), ROOT), torch.full((count, 1), EDGE, device=device)
    attention, added = torch.zeros(2, count, 1, device=device)
    best_end, ends = torch.full((count,), -torch.inf, device=device), []
    for length in range(int(encoded.lengths.max()) + 1):
        following = attention[..., None] + head.decoder(last.view(-1, 1), state).view(
            count, -1, vocabulary
        ).log_softmax(2)
        guided = added[..., None] + torch.from_numpy(tree.bonus(nodes[..., None], np.arange(vocabulary))).to(device)
        partial = (1 - ctc_weight) * following + guided
        whole = (partial[..., EDGE] + ctc_weight * ctc.total[..., -1]).masked_fill(
            ctc.total[..., -1] < NEVER / 2, -torch.inf
        )
        ends.append((nodes, torch.stack([whole, guided[..., EDGE], ctc.total[..., -1], following[..., EDGE]], dim=2)))
        best_end = torch.maximum(best_end, whole.amax(1))
        proposals = (following + guided)[..., len(SPECIAL) :]
        tokens = proposals.topk(min(proposals.shape[2], int(CANDIDATES * width) + 1)).indices + len(SPECIAL)
        entries = ctc.entries(tokens, last)
        scores = (partial.gather(2, tokens) + ctc_weight * entries.logsumexp(3)).flatten(1)
        scores, chosen = scores.topk(min(width, scores.shape[1]))
        if not scores.numel() or ((scores[:, 0] < best_end - END_MARGIN) | (encoded.lengths <= length)).all():
            break
        clips, parents = ctc.clips, chosen // tokens.shape[2]
        state.keep((clips * nodes.shape[1] + parents).flatten())
        last = tokens.flatten(1)[clips, chosen]
        attention, added = following[clips, parents, last], guided[clips, parents, last]
        ctc.advance(last, entries.flatten(1, 2)[clips, chosen])
        earlier = np.take_along_axis(nodes, parents.cpu().numpy(), axis=1)
        nodes = tree.extend(earlier.ravel(), last.flatten().cpu().numpy()).reshape(count, -1)
    return _best_ends(np.hstack([own for own, _ in ends]), torch.cat([own for _, own in ends], dim=1), width, tree)


def _best_ends(nodes: np.ndarray, values: Tensor, width: int, tree: PrefixTree) -> list[list[Hypothesis]]:
    found = []
    for own_nodes, own in zip(nodes, values.cpu().numpy(), strict=True):
        best = [(own_nodes[at], *own[at].tolist()) for at in np.argsort(-own[:, 0])[:width] if own[at, 0] > -np.inf]
        found.append([tree.hypothesis(*end[:3], ctc=end[3], attention=end[4]) for end in best])
    return found
