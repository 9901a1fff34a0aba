"""Batches of similar length, drawn lazily and repeatably from a weighted list of feature directories."""

import argparse
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from cabintalk.data.audio import to_samples
from cabintalk.data.features import CUTS
from cabintalk.data.manifests import Recording
from cabintalk.errors import InputError
from cabintalk.files import read_jsonl
from cabintalk.jobs.command import numbers
from cabintalk.seeding import rng_for

BUFFER = 10_000  # cuts that are sorted by length together


class StoredFeatures(msgspec.Struct, frozen=True):
    num_frames: int
    num_features: int
    storage_type: str
    storage_path: str
    storage_key: str


class Label(msgspec.Struct, frozen=True):
    text: str | None = None
    speaker: str | None = None
    language: str | None = None


class Cut(msgspec.Struct, frozen=True):
    """What training reads of a lhotse cut."""

    id: str
    duration: float
    features: StoredFeatures
    supervisions: tuple[Label]
    start: float = 0.0
    channel: int = 0
    recording: msgspec.Raw = msgspec.field(default_factory=msgspec.Raw)  # decoded only for a model that hears samples

    @property
    def label(self) -> Label:
        return self.supervisions[0]

    def load_audio(self) -> np.ndarray:
        if not len(self.recording):
            raise InputError(f"cut {self.id} has no recording, which an SSL front end needs; make the features again")
        recording, start = msgspec.json.decode(self.recording, type=Recording), to_samples(self.start)
        return recording.load(start, min(start + to_samples(self.duration), recording.length), [self.channel])[0]

    def load_features(self) -> np.ndarray:
        from lhotse.features.io import get_reader

        stored = self.features
        try:
            return get_reader(stored.storage_type)(stored.storage_path).read(stored.storage_key)
        except (OSError, ValueError) as error:
            raise InputError(
                f"{stored.storage_path}: no features for {self.id} ({error}); remove the folder and make it again"
            ) from None


class Source(msgspec.Struct, frozen=True):
    folder: Path
    weight: float = 1.0  # times that an epoch shows each cut, on average

    def cuts(self) -> Iterator[Cut]:
        return read_jsonl(self.folder / CUTS, Cut)


def add_sources(parser: argparse.ArgumentParser) -> None:
    """The arguments TRAIN... DEV EXP, and --weights."""
    parser.add_argument("train", type=Path, nargs="+", metavar="TRAIN")
    parser.add_argument("dev", type=Path, metavar="DEV")
    parser.add_argument("exp", type=Path, metavar="EXP")
    parser.add_argument("--weights", type=numbers, help="times an epoch shows each TRAIN, such as 1,0.5 (default: 1)")


def given_sources(args: argparse.Namespace) -> list[Source]:
    weights = args.weights or [1.0] * len(args.train)
    if len(weights) != len(args.train) or not all(0 < weight <= 1000 for weight in weights):
        raise InputError("--weights needs one number above 0 and up to 1000 for each TRAIN")
    return [Source(folder, weight) for folder, weight in zip(args.train, weights, strict=True)]


@dataclass(frozen=True)
class BatchStream:
    """`epoch(n)` is a function of its arguments alone, so a run resumes by passing over the batches it has had."""

    sources: Sequence[Source]
    sizes: Sequence[int]  # of each source: the number of cuts that `keep` accepts, or a close estimate
    keep: Callable[[Cut], bool]
    batch_seconds: float  # padding included
    seed: int = 0
    by_language: bool = False  # each batch holds one language

    @property
    def size(self) -> int:
        """Cuts in an epoch."""
        return sum(self._quotas())

    def epoch(self, number: int) -> Iterator[list[Cut]]:
        rng = rng_for("batches", self.seed, number)
        quotas = self._quotas()
        streams = [self._draw(*triple, rng) for triple in zip(self.sources, self.sizes, quotas, strict=True)]
        left = np.array(quotas)
        for buffers_left in range(-(-self.size // BUFFER), 0, -1):
            shares = left // buffers_left  # every buffer holds the sources in the same proportion
            left -= shares
            buffer = [
                cut for stream, share in zip(streams, shares, strict=True) for cut in itertools.islice(stream, share)
            ]
            languages = dict.fromkeys(cut.label.language for cut in buffer) if self.by_language else ()
            groups = [[cut for cut in buffer if cut.label.language == name] for name in languages] or [buffer]
            batches = [batch for group in groups for batch in self._bucket(group, rng)]
            yield from (batches[index] for index in rng.permutation(len(batches)))

    def _quotas(self) -> list[int]:
        return [round(source.weight * size) for source, size in zip(self.sources, self.sizes, strict=True)]

    def _draw(self, source: Source, size: int, quota: int, rng: np.random.Generator) -> Iterator[Cut]:
        """Whole passes over the source, then a random sample of it for what remains of the quota."""
        while quota > 0:
            wanted = min(quota, size)
            quota -= wanted
            for left, cut in zip(range(size, 0, -1), filter(self.keep, source.cuts()), strict=False):
                if wanted == left or rng.random() * left < wanted:
                    wanted -= 1
                    yield cut

    def _bucket(self, cuts: list[Cut], rng: np.random.Generator) -> list[list[Cut]]:
        """Sorting by a blurred length keeps padding low, yet gives a cut new neighbours in each epoch."""
        blurred = np.array([cut.duration for cut in cuts]) * rng.uniform(0.97, 1.03, len(cuts))
        batches: list[list[Cut]] = []
        longest = 0.0
        for cut in (cuts[index] for index in np.argsort(blurred)):
            longest = max(longest, cut.duration)
            if not batches or longest * (len(batches[-1]) + 1) > self.batch_seconds:
                batches.append([])
                longest = cut.duration
            batches[-1].append(cut)
        return batches
