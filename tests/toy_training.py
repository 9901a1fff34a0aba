"""A task small enough to check the trainer exactly. As a script, it trains under torchrun."""

import json
import sys
from pathlib import Path

import torch
from torch import nn

from cabintalk.seeding import rng_for
from cabintalk.training.hardware import joined_world
from cabintalk.training.settings import TrainingSettings
from cabintalk.training.trainer import Trainer
from cabintalk.training.weights import save_weights


class Toy(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.body = nn.Sequential(nn.Linear(1, 8), nn.Dropout(0.2))
        self.head = nn.Linear(8, 1)

    def forward(self, x):
        return {"loss": (self.head(self.body(x)) - 3 * x).square().sum(), "ones": torch.tensor(float(len(x)))}


class Numbers:
    """Batches of three; the last may be smaller."""

    def __init__(self, size):
        self.size = size

    def epoch(self, number):
        order = rng_for(number).permutation(self.size).tolist()
        return (order[first : first + 3] for first in range(0, self.size, 3))


def collate(numbers):
    return {"x": torch.tensor(numbers)[:, None] / 7 - 1}


def train(folder, collate=collate, **settings):
    """Five batches an epoch, and one dev example."""
    settings = TrainingSettings(**{"epochs": 2, "learning_rate": 0.05, "precision": "float32"} | settings)
    with joined_world() as world:
        trainer = Trainer(Toy(), collate, settings, folder, folder / "scratch", world)
        weights = trainer.fit(Numbers(14), Numbers(1))
        return weights, trainer.evaluate(Numbers(1)), world.rank


if __name__ == "__main__":
    weights, dev, rank = train(folder := Path(sys.argv[1]))
    save_weights(folder / f"{rank}.safetensors", weights)
    (folder / f"{rank}.json").write_text(json.dumps(dev))
