"""The step that trains a ratio-mask model on clean speech, with noise added on the fly."""

from pathlib import Path

import msgspec
from msgspec.structs import replace

from cabintalk.data.directory import DataDir
from cabintalk.errors import InputError
from cabintalk.frontend.settings import MaskSettings
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.step import Step, Workspace, read_record
from cabintalk.training.launch import run_training

SETTINGS, WEIGHTS = "mask.yaml", "mask.safetensors"


class MaskJob(msgspec.Struct):
    settings: MaskSettings
    data: Path
    folder: Path
    scratch: Path


def mask_files(folder: Path) -> list[Path]:
    if not all((folder / name).is_file() for name in (SETTINGS, WEIGHTS)):
        raise InputError(f"{folder} is no ratio-mask model; steps/train_mask.py makes one")
    read_record(folder)
    return [folder / SETTINGS, folder / WEIGHTS]


def train_mask(source: Path, out: Path, settings: MaskSettings, options: RunOptions, gpus: int = 0) -> None:
    data = DataDir(source)

    def body(workspace: Workspace) -> None:
        job = MaskJob(settings, source.resolve(), workspace.dir, workspace.scratch)
        workspace.report_skipped(run_training(workspace, fit_mask, job, gpus, settings.training))

    deciding = replace(settings, training=settings.training.deciding())
    media = [*data.audio_files(), *settings.mixing.files()]
    Step("train_mask", out, deciding, data.manifests, media, precious=True).run(body, options)


def fit_mask(job: MaskJob, _: None) -> list[str]:
    from cabintalk.frontend.ratio_mask import fit

    return fit(job)
