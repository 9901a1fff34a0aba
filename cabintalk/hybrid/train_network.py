"""The step that trains a frame classifier on a GMM's alignments."""

import logging
import shutil
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from cabintalk.config import save_settings
from cabintalk.data.batching import Source
from cabintalk.data.origin import Origin, write_origin
from cabintalk.hybrid.align import INDEX, align_data
from cabintalk.hybrid.files import NETWORK, model_files
from cabintalk.hybrid.settings import NetworkSettings
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.step import RECORD, Step, Workspace
from cabintalk.lm.model import ARPA
from cabintalk.training.launch import run_training

log = logging.getLogger(__name__)


class NetworkJob(msgspec.Struct):
    settings: NetworkSettings
    train: list[Source]
    dev: Source
    folder: Path
    scratch: Path


def train_network(
    gmm: Path,
    train: Sequence[Source],
    dev: Path,
    out: Path,
    settings: NetworkSettings,
    options: RunOptions,
    gpus: int = 0,
) -> None:
    """Train, or resume. Data directories are aligned first, into OUT.alignments."""

    def aligned(folder: Path, name: str) -> Path:
        if not (folder / INDEX).exists():
            align_data(
                gmm, folder, folder := out.resolve().with_name(f"{out.resolve().name}.alignments") / name, options
            )
        return folder.resolve()

    kept = [*model_files(gmm)[:2], gmm / ARPA]
    sources = [Source(aligned(own.folder, f"train{number}"), own.weight) for number, own in enumerate(train, 1)]
    dev_source = Source(aligned(dev, "dev"))

    def body(workspace: Workspace) -> None:
        (workspace.dir / NETWORK).unlink(missing_ok=True)  # until the weights are there, the folder is a GMM's
        for file in kept:
            shutil.copyfile(file, workspace.dir / file.name)
        job = NetworkJob(settings, sources, dev_source, workspace.dir, workspace.scratch)
        hours, wrong = run_training(workspace, fit_network, job, gpus, settings.training)
        save_settings(workspace.dir / NETWORK, settings)
        write_origin(workspace.dir, Origin(round(hours, 3)))
        log.info("%s: %.2f h; %.1f%% of dev frames are wrong", out, hours, 100 * wrong)

    inputs = [*kept, *(own.folder / name for own in (*sources, dev_source) for name in (INDEX, RECORD))]
    read = [replace(settings, training=settings.training.deciding()), [own.weight for own in sources]]
    Step("train_hybrid", out, read, inputs, precious=True).run(body, options)


def fit_network(job: NetworkJob, _: None) -> tuple[float, float]:
    from cabintalk.hybrid.classifier import fit

    return fit(job)
