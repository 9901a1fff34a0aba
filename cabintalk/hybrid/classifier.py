"""A frame classifier: its model, its batches and its training job."""

import copy
import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from cabintalk.config import load_settings
from cabintalk.data.batching import Source
from cabintalk.data.fbank import FRAME_SHIFT
from cabintalk.errors import InputError
from cabintalk.files import read_json
from cabintalk.hybrid.align import INDEX, ROW, Parcel
from cabintalk.hybrid.features import DIMENSIONS
from cabintalk.hybrid.files import NETWORK, WEIGHTS
from cabintalk.hybrid.model import GmmHmm
from cabintalk.hybrid.settings import NetworkSettings
from cabintalk.hybrid.train_network import NetworkJob
from cabintalk.nn.frames import FrameNetwork
from cabintalk.seeding import rng_for
from cabintalk.training.hardware import joined_world
from cabintalk.training.trainer import Trainer
from cabintalk.training.weights import load_into, save_weights

IGNORED = -100
NORMALISATION_CHUNKS = 2000


class Classifier(nn.Module):
    mean: Tensor
    deviation: Tensor
    log_priors: Tensor

    def __init__(self, pdfs: int, settings: NetworkSettings) -> None:
        super().__init__()
        self.settings, size = settings, DIMENSIONS * len(settings.inputs)
        image = DIMENSIONS * (settings.inputs[-1] == "logmel")
        self.network = FrameNetwork(size, pdfs, settings.network, image or size)
        for name, value in (
            ("mean", torch.zeros(size)),
            ("deviation", torch.ones(size)),
            ("log_priors", torch.zeros(pdfs)),
        ):
            self.register_buffer(name, value)

    @classmethod
    def load(cls, folder: Path, pdfs: int) -> "Classifier":
        return load_into(cls(pdfs, load_settings(folder / NETWORK, NetworkSettings)), folder / WEIGHTS)

    def logits(self, frames: Tensor) -> Tensor:
        """(N, T, P) for frames (N, T + 2 * context, inputs)."""
        frames = (frames - self.mean) / self.deviation
        if self.training and self.settings.noise:
            frames = frames + self.settings.noise * torch.randn_like(frames[:, :1])
        return self.network(frames).float()

    def forward(self, frames: Tensor, pdfs: Tensor) -> dict[str, Tensor]:
        """A chunk's losses are means over its length."""
        logits, length = self.logits(frames).flatten(0, 1), pdfs.shape[1]
        entropy = functional.cross_entropy(logits, pdfs.flatten(), ignore_index=IGNORED, reduction="sum") / length
        losses = {"loss": entropy + len(pdfs) * self.network.penalty()}
        if not self.training:
            known = pdfs.flatten() != IGNORED
            losses |= {
                "wrong": (known & (logits.argmax(1) != pdfs.flatten())).sum() / length,
                "known": known.sum() / length,
            }
        return losses

    @torch.inference_mode()
    def posteriors(self, inputs: Mapping[str, np.ndarray]) -> Tensor:
        """(T, P) for one clip's features by name."""
        frames = np.hstack([inputs[name] for name in self.settings.inputs])
        padded = np.pad(frames, ((self.network.context,) * 2, (0, 0)), "edge")
        return self.logits(torch.from_numpy(padded)[None].to(self.mean.device))[0].softmax(-1)


class Chunks:
    """A stream of chunks. Each is a row: its file, its turn's start and end there, and its own start."""

    def __init__(self, sources: Sequence[Source], settings: NetworkSettings, tying: str) -> None:
        self.length, self.seed = round(settings.chunk_seconds / FRAME_SHIFT), settings.training.seed
        self.batch = max(1, round(settings.training.batch_seconds / settings.chunk_seconds))
        self.weights, self.files, self.chunks = [source.weight for source in sources], list[Path](), []
        for source in sources:
            found = []
            for number, parcel in enumerate(read_json(source.folder / INDEX, list[Parcel])):
                if parcel.tying != tying:
                    raise InputError(f"{source.folder} was aligned by another GMM; align it with this one")
                spans = itertools.pairwise(np.cumsum([0, *parcel.frames.values()]).tolist())
                rows = [(len(self.files), *span, first) for span in spans for first in range(*span, self.length)]
                found.append(np.array(rows, np.int32).reshape(-1, 4))
                self.files.append(source.folder / f"{number}.npy")
            self.chunks.append(np.vstack(found))

    def part(self, sources: slice) -> "Chunks":
        part = copy.copy(self)
        part.weights, part.chunks = self.weights[sources], self.chunks[sources]
        return part

    @property
    def size(self) -> int:
        return sum(max(1, round(weight * len(own))) for weight, own in zip(self.weights, self.chunks, strict=True))

    @property
    def hours(self) -> float:
        return (
            sum(np.minimum(own[:, 2] - own[:, 3], self.length).sum().item() for own in self.chunks) * FRAME_SHIFT / 3600
        )

    def epoch(self, number: int) -> Iterator[list[np.ndarray]]:
        rng = rng_for("chunks", self.seed, number)
        pairs = zip(self.weights, self.chunks, strict=True)
        drawn = [np.resize(rng.permutation(own), (max(1, round(weight * len(own))), 4)) for weight, own in pairs]
        chunks = rng.permutation(np.vstack(drawn))
        return (list(chunks[first : first + self.batch]) for first in range(0, len(chunks), self.batch))

    def load(self, batch: Sequence[np.ndarray], context: int, inputs: Sequence[str]) -> dict[str, Tensor]:
        """A turn's first and last frames repeat beyond its ends."""
        chunks = np.array(batch)
        places = chunks[:, 3:] + np.arange(-context, self.length + context)
        inside, rows = places.clip(chunks[:, 1:2], chunks[:, 2:3] - 1), np.empty(places.shape, ROW)
        for row, parcel, own in zip(rows.view(np.uint8), chunks[:, 0].tolist(), inside, strict=True):
            row[:] = _mapped(self.files[parcel]).take(own, 0).ravel()
        pdfs = np.where(places == inside, rows["pdf"], IGNORED)[:, context : context + self.length]
        frames = torch.from_numpy(np.concatenate([rows[name] for name in inputs], axis=2)).float()
        return {"frames": frames, "pdfs": torch.from_numpy(pdfs).long()}


@functools.lru_cache(200)  # each holds a file open
def _mapped(file: Path) -> np.ndarray:
    """As bytes, which NumPy gathers much faster than records."""
    return np.asarray(np.load(file, mmap_mode="r")).view(np.uint8).reshape(-1, ROW.itemsize)


def fit(job: NetworkJob) -> tuple[float, float]:
    """The hours trained on, and the share of dev frames that are wrong."""
    gmm, settings = GmmHmm.load(job.folder), job.settings
    both = Chunks([*job.train, job.dev], settings, gmm.tying)  # one list of files serves both streams
    train, dev = both.part(slice(-1)), both.part(slice(-1, None))
    with joined_world() as world:
        torch.manual_seed(settings.training.seed)
        model = Classifier(len(gmm.tree.roots), settings)
        collate = functools.partial(both.load, context=model.network.context, inputs=settings.inputs)
        sample = list(itertools.islice(train.epoch(0), -(-NORMALISATION_CHUNKS // train.batch)))
        frames = collate(list(itertools.chain(*sample)))["frames"].flatten(0, 1)
        model.mean[:], model.deviation[:] = frames.mean(0), frames.std(0).clamp(min=0.1)
        trainer = Trainer(model, collate, settings.training, job.folder, job.scratch, world)
        model.load_state_dict(trainer.fit(train, dev))
        losses = trainer.evaluate(dev)
        with torch.no_grad():  # the priors are the network's own mean output, which is what decoding divides
            batches = (collate(own)["frames"].to(world.device) for own in sample)
            mass = sum(model.logits(own).softmax(-1).sum((0, 1)) for own in batches) + torch.ones_like(model.log_priors)
            model.log_priors[:] = (mass / mass.sum()).log()
        if world.rank == 0:
            save_weights(job.folder / WEIGHTS, model.state_dict())
    return train.hours, losses["wrong"] / losses["known"]
