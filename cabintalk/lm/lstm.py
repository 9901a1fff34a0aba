"""An LSTM language model, and its training job."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from cabintalk.config import load_settings, save_settings
from cabintalk.data.tokens import Tokens
from cabintalk.lm.model import END, SETTINGS, START, UNKNOWN, WEIGHTS, WORDS, LanguageModel
from cabintalk.lm.settings import LmSettings
from cabintalk.lm.train import LstmJob
from cabintalk.nn.layers import length_mask
from cabintalk.nn.padding import length_batches, pad_targets
from cabintalk.seeding import rng_for
from cabintalk.training.hardware import joined_world, named_device
from cabintalk.training.trainer import Trainer
from cabintalk.training.weights import load_into, save_weights

SCORED_TOKENS = 2000  # in one batch


class Lstm(nn.Module):
    def __init__(self, vocabulary: int, settings: LmSettings) -> None:
        super().__init__()
        width, between = settings.width, settings.dropout if settings.layers > 1 else 0
        self.embedding = nn.Sequential(nn.Embedding(vocabulary, width), nn.Dropout(settings.dropout))
        self.lstm = nn.LSTM(width, width, settings.layers, batch_first=True, dropout=between)
        self.output = nn.Sequential(nn.Dropout(settings.dropout), nn.Linear(width, vocabulary))

    def forward(self, words: Tensor, lengths: Tensor) -> dict[str, Tensor]:
        return {"loss": self.costs(words, lengths).sum()}

    def costs(self, words: Tensor, lengths: Tensor) -> Tensor:
        """Of each word after the first, row after row. Each row runs from START to END."""
        wanted = length_mask(lengths - 1, words.shape[1] - 1)
        logits = self.output(self.lstm(self.embedding(words[:, :-1]))[0][wanted])
        return functional.cross_entropy(logits.float(), words[:, 1:][wanted], reduction="none")


class LstmLm(LanguageModel):
    """A state is the hidden and cell values (2, layers, width)."""

    def __init__(self, folder: Path, device: str) -> None:
        self.numbers, self.device = Tokens.read(folder / WORDS).numbers, named_device(device)
        settings = load_settings(folder / SETTINGS, LmSettings)
        self.network = load_into(Lstm(len(self.numbers), settings), folder / WEIGHTS).to(self.device)
        self.empty = torch.zeros(2, settings.layers, settings.width, device=self.device)
        self.is_backward = settings.backward

    def log_prob(self, words: Sequence[str]) -> float:
        return self.log_probs([words])[0]

    @torch.inference_mode()
    def log_probs(self, sentences: Sequence[Sequence[str]]) -> list[float]:
        rows = [[self.number(word) for word in _framed(own, self.is_backward)] for own in sentences]
        found = [0.0] * len(rows)
        for batch in length_batches(list(map(len, rows)), SCORED_TOKENS):
            words, lengths = pad_targets([rows[at] for at in batch])
            costs = self.network.costs(words.to(self.device), lengths.to(self.device)).cpu()
            for at, own in zip(batch, costs.split((lengths - 1).tolist()), strict=True):
                found[at] = -float(own.sum())
        return found

    @torch.inference_mode()
    def advance(self, states: Sequence[Tensor | None], words: Sequence[int]) -> tuple[list[Tensor], np.ndarray]:
        before = torch.stack([self.empty if state is None else state for state in states], dim=2)
        inputs = self.network.embedding(torch.tensor(words, device=self.device)[:, None])
        outputs, after = self.network.lstm(inputs, tuple(before))
        return list(torch.stack(after).unbind(2)), self.network.output(outputs[:, 0]).log_softmax(-1).cpu().numpy()


@dataclass(frozen=True)
class SentenceStream:
    sentences: Sequence[list[int]]
    settings: LmSettings

    @property
    def size(self) -> int:
        return len(self.sentences)

    def epoch(self, number: int) -> Iterator[list[list[int]]]:
        rng = rng_for("sentences", self.settings.training.seed, number)
        shuffled = [self.sentences[index] for index in rng.permutation(self.size)]
        batches = list(length_batches(list(map(len, shuffled)), self.settings.batch_tokens))
        return ([shuffled[index] for index in batches[place]] for place in rng.permutation(len(batches)))


def _framed(words: Sequence[str], backward: bool) -> list[str]:
    return [START, *(reversed(words) if backward else words), END]


def collate(sentences: Sequence[list[int]]) -> dict[str, Tensor]:
    return dict(zip(("words", "lengths"), pad_targets(sentences), strict=True))


def fit(job: LstmJob) -> None:
    settings = job.settings
    sentences = list(job.text.sentences())
    words = Tokens([START, END, UNKNOWN, *sorted({word for own in sentences for word in own})])
    stream = SentenceStream(
        [[words.numbers[word] for word in _framed(own, settings.backward)] for own in sentences], settings
    )
    with joined_world() as world:
        torch.manual_seed(settings.training.seed)
        model = Lstm(len(words), settings)
        weights = Trainer(model, collate, settings.training, job.folder, job.scratch, world).fit(stream)
        if world.rank == 0:
            save_settings(job.folder / SETTINGS, settings)
            words.write(job.folder / WORDS)
            save_weights(job.folder / WEIGHTS, weights)
