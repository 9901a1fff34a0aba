"""The step that trains a recogniser."""

import logging
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from cabintalk.asr.experiment import Experiment
from cabintalk.asr.settings import AsrSettings
from cabintalk.data.batching import Source
from cabintalk.data.features import CUTS, FeatureSettings, make_features
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.step import RECORD, Step, Workspace
from cabintalk.training.launch import training_resources

log = logging.getLogger(__name__)


class TrainingJob(msgspec.Struct):
    settings: AsrSettings
    train: list[Source]
    dev: Source
    initial: Path | None
    folder: Path
    scratch: Path


class TrainingReport(msgspec.Struct):
    skipped: list[str]
    summary: str


def train_asr(
    train: Sequence[Source],
    dev: Path,
    out: Path,
    settings: AsrSettings,
    options: RunOptions,
    *,
    initial: Path | None = None,
    gpus: int = 0,
) -> None:
    """Train, or resume. Data directories without features get them first, in OUT.features."""
    initial_files = Experiment(initial).files if initial else []

    def with_features(folder: Path, name: str) -> Path:
        if (folder / CUTS).exists():
            return folder.resolve()
        features = out.resolve().with_name(f"{out.resolve().name}.features") / name
        make_features(folder, features, FeatureSettings(), options)
        return features

    sources = [Source(with_features(s.folder, f"train{number}"), s.weight) for number, s in enumerate(train, 1)]
    dev_source = Source(with_features(dev, "dev"))

    def body(workspace: Workspace) -> None:
        log.info("training %s; the log is in %s", out, workspace.dir / "log")
        job = TrainingJob(
            settings, sources, dev_source, initial and initial.resolve(), workspace.dir, workspace.scratch
        )
        (report,) = workspace.map(train_model, job, [None], [1.0], training_resources(options.nj, gpus))
        workspace.report_skipped(report.skipped)
        log.info("%s: %s", out, report.summary)

    folders = [source.folder for source in (*sources, dev_source)]
    inputs = [*(folder / CUTS for folder in folders), *initial_files]
    records = [path for folder in folders if (path := folder / RECORD).exists()]  # they vouch for the archives
    deciding = replace(settings, training=replace(settings.training, loader_workers=0))  # workers change no result
    read = {"asr": deciding, "weights": [source.weight for source in sources]}
    Step("train_asr", out, read, [*inputs, *records], precious=True).run(body, options)


def train_model(job: TrainingJob, _: None) -> TrainingReport:
    from cabintalk.asr.fit import fit

    return fit(job)
