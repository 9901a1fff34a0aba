"""Training a UBM and an i-vector extractor. Each iteration's statistics stream from disk, split over jobs."""

import functools
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
from scipy import sparse

from cabintalk.files import load_arrays, replacing, save_arrays
from cabintalk.jobs.step import Workspace
from cabintalk.seeding import rng_for
from cabintalk.speaker import gmm
from cabintalk.speaker.features import StoredClip, load_frames
from cabintalk.speaker.ivector import BATCH_CLIPS, Accumulator, Extractor, clip_statistics
from cabintalk.speaker.settings import IvectorSettings

PART_FRAMES = 200_000
MOST_PARTS = 32  # each writes its own statistics, which at full size take 0.9 GB
FRAMES_PER_GAUSSIAN = 400  # enough to grow the UBM on

Arrays = dict[str, np.ndarray]
Sum = TypeVar("Sum", gmm.Statistics, Accumulator)
log = logging.getLogger(__name__)


class _Part(msgspec.Struct):
    number: int
    clips: list[StoredClip]

    def batches(self) -> Iterator[list[np.ndarray]]:
        for first in range(0, len(self.clips), BATCH_CLIPS):
            yield load_frames(self.clips[first : first + BATCH_CLIPS])


class _Pass(msgspec.Struct):
    """One iteration over the data."""

    model: Path
    folder: Path  # for each part's sums
    full: bool = False


def train_ivector(
    workspace: Workspace, clips: Sequence[StoredClip], longest: Sequence[StoredClip], settings: IvectorSettings
) -> Extractor:
    """The UBM learns from all `clips`, and the extractor from the `longest`."""
    model = workspace.scratch / "grown.safetensors"
    sample = _sample(clips, min(settings.sample_frames, FRAMES_PER_GAUSSIAN * settings.gaussians), settings.seed)
    workspace.map(grow_ubm, (settings, model), [sample], [1.0])

    def iterate(name: str, task: Callable[..., Path], own: Sequence[StoredClip], update: Any, full: bool) -> Path:
        """Each iteration's model stays on disk, so an interrupted run goes on from the last."""
        if not (result := model.with_name(f"{name}.safetensors")).exists():
            parts = _parts(own)
            shared = _Pass(model, workspace.scratch / name, full)
            files = workspace.map(task, shared, parts, [len(part.clips) for part in parts], label=name)
            save_arrays(result, update(load_arrays(model), map(load_arrays, files)))
            for file in files:
                file.unlink()
            log.info("%s: %s is done", workspace.out.name, name)
        return result

    for full in (False, True)[: 1 + settings.full_covariance]:
        for iteration in range(max(full, settings.ubm_iterations)):
            model = iterate(f"{'full' if full else 'diagonal'}-ubm-{iteration + 1}", sum_ubm, clips, _update_ubm, full)
    start = Extractor.random(gmm.Gmm(**load_arrays(model)), settings.dimensions, rng_for("extractor", settings.seed))
    save_arrays(model := model.with_name("extractor-0.safetensors"), start.arrays())
    for iteration in range(settings.iterations):
        model = iterate(f"extractor-{iteration + 1}", sum_extractor, longest, _update_extractor, False)
    return Extractor.from_arrays(load_arrays(model))


def grow_ubm(shared: tuple[IvectorSettings, Path], clips: list[StoredClip]) -> None:
    settings, model = shared
    ubm = gmm.grow(np.concatenate(load_frames(clips)), settings.gaussians, rng_for("ubm", settings.seed))
    save_arrays(model, _ubm_arrays(ubm))


def sum_ubm(job: _Pass, part: _Part) -> Path:
    ubm = gmm.Gmm(**load_arrays(job.model))
    return _save_sum(job, part, (ubm.statistics(np.concatenate(batch), job.full) for batch in part.batches()))


def sum_extractor(job: _Pass, part: _Part) -> Path:
    """The UBM no longer changes, so its posteriors are computed in the first iteration and kept."""
    extractor = Extractor.from_arrays(load_arrays(job.model))

    def accumulate(number: int, batch: list[np.ndarray]) -> Accumulator:
        if not (file := job.folder.with_name("posteriors") / f"{part.number}-{number}.npz").exists():
            with replacing(file) as scratch:
                sparse.save_npz(scratch, extractor.ubm.posteriors(np.concatenate(batch)), compressed=False)
        return extractor.accumulate(clip_statistics(extractor.ubm, batch, sparse.load_npz(file)))

    return _save_sum(job, part, (accumulate(number, batch) for number, batch in enumerate(part.batches())))


def _update_ubm(_: Arrays, sums: Iterable[Arrays]) -> Arrays:
    return _ubm_arrays(gmm.estimate(_total(gmm.Statistics(**own) for own in sums)))


def _update_extractor(model: Arrays, sums: Iterable[Arrays]) -> Arrays:
    return Extractor.from_arrays(model).updated(_total(Accumulator(**own) for own in sums)).arrays()


def _ubm_arrays(ubm: gmm.Gmm) -> Arrays:
    return {"weights": ubm.weights, "means": ubm.means, "covariances": ubm.covariances}


def _total(sums: Iterable[Sum]) -> Sum:
    return functools.reduce(lambda total, more: type(total)(*map(np.add, total, more)), sums)


def _save_sum(job: _Pass, part: _Part, sums: Iterable[Sum]) -> Path:
    save_arrays(file := job.folder / f"{part.number}.safetensors", _total(sums)._asdict())
    return file


def _parts(clips: Sequence[StoredClip]) -> list[_Part]:
    count = min(MOST_PARTS, len(clips), max(1, round(sum(clip.frames for clip in clips) / PART_FRAMES)))
    return [_Part(number, list(clips[number::count])) for number in range(count)]


def _sample(clips: Sequence[StoredClip], frames: int, seed: int) -> list[StoredClip]:
    """At most a second from each clip, if that gives enough, so that the sample holds many speakers."""
    most = max(100, 2 * frames // len(clips))
    shuffled = [clips[index] for index in rng_for("ubm sample", seed).permutation(len(clips))]
    cut = [clip._replace(frames=min(most, clip.frames)) for clip in shuffled]
    return cut[: 1 + int(np.searchsorted(np.cumsum([clip.frames for clip in cut]), frames))]
