"""An LSTM decoder with location-aware attention (Chorowski et al., 2015). It is called as the Transformer one is."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from cabintalk.nn.layers import Dropout, length_mask
from cabintalk.nn.settings import DecoderSettings, EncoderSettings

REACH = 15  # frames on either side in which the attention looks at its last weights
USUAL_STEP = 4  # frames from one token to the next, before training
LEAST_PRIOR = 1e-4  # so that it can still leap over a pause


@dataclass
class LstmState:
    """For N clips with K hypotheses each, whose rows are clip by clip."""

    memory: Tensor  # (N, T, C)
    keys: Tensor  # (N, 1, T, A)
    padding: Tensor  # (N, 1, T), 0 or minus infinity
    rows: list[Tensor]  # for the N * K rows: the last weights and context, and each layer's hidden and cell values

    def keep(self, rows: Tensor) -> None:
        self.rows = [part[rows] for part in self.rows]


class LstmDecoder(nn.Module):
    def __init__(self, vocabulary: int, encoder: EncoderSettings, settings: DecoderSettings) -> None:
        super().__init__()
        width, size = encoder.width, max(1, encoder.width // 3)
        self.embedding, self.dropout = nn.Embedding(vocabulary, width), Dropout(settings.dropout)
        self.cells = nn.ModuleList(nn.LSTMCell(width * (1 + (at == 0)), width) for at in range(settings.layers))
        self.key, self.query = nn.Linear(width, size), nn.Linear(width, size, bias=False)
        self.location, self.energy = nn.Linear(2 * REACH + 1, size, bias=False), nn.Linear(size, 1, bias=False)
        # A learned prior on how far it moves. It starts as a small step forward, so that aligning is soon learned.
        self.steps = nn.Parameter(-(torch.arange(REACH, -REACH - 1, -1) - USUAL_STEP).abs() / 2)
        self.output = nn.Sequential(Dropout(settings.dropout), nn.Linear(2 * width, vocabulary))

    def begin(self, memory: Tensor, lengths: Tensor) -> LstmState:
        heard = length_mask(lengths.clamp(min=1), memory.shape[1])[:, None]
        return LstmState(memory.float(), self.key(memory).float()[:, None], torch.where(heard, 0, -torch.inf), [])

    def forward(self, tokens: Tensor, state: LstmState) -> Tensor:
        """Logits (rows, U, vocabulary) for the token after each of `tokens` (rows, U), which the state then holds."""
        _, frames, width = state.memory.shape
        if not state.rows:
            at_start = functional.pad(state.memory.new_ones(len(tokens), 1), (0, frames - 1))
            state.rows = [at_start, *state.memory.new_zeros(1 + 2 * len(self.cells), len(tokens), width)]
        with torch.autocast(tokens.device.type, enabled=False):  # the steps are too small to gain by it
            outputs = [self._step(own, state) for own in self.dropout(self.embedding(tokens)).unbind(1)]
        return self.output(torch.stack(outputs, dim=1))

    def _step(self, embedded: Tensor, state: LstmState) -> Tensor:
        weights, context, *cells = state.rows
        x, clips = torch.cat([embedded, context], dim=1), len(state.memory)
        for at, cell in enumerate(self.cells):
            cells[2 * at : 2 * at + 2] = cell(x, (cells[2 * at], cells[2 * at + 1]))
            x = cells[2 * at]
        nearby = functional.pad(weights, (REACH, REACH)).unfold(1, 2 * REACH + 1, 1)
        hidden = (self.location(nearby) + self.query(x)[:, None]).unflatten(0, (clips, -1)) + state.keys
        prior = (nearby @ self.steps.softmax(0) + LEAST_PRIOR).log().unflatten(0, (clips, -1))
        weights = (2 * self.energy(hidden.tanh())[..., 0] + prior + state.padding).softmax(-1)
        context = (weights @ state.memory).flatten(0, 1)
        state.rows = [weights.flatten(0, 1), context, *cells]
        return torch.cat([x, context], dim=1)
