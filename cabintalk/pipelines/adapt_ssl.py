"""The step that adapts an SSL model to unlabelled audio by masked prediction, or trains a tiny one from nothing."""

from pathlib import Path
from typing import Annotated

import msgspec
from msgspec.structs import replace

from cabintalk.config import Count, Settings, Share
from cabintalk.data.directory import DataDir
from cabintalk.data.origin import write_origin
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.step import Step, Workspace
from cabintalk.nn.ssl_files import ssl_files, ssl_origin
from cabintalk.training.launch import run_training
from cabintalk.training.settings import TrainingSettings


class AdaptSettings(Settings, frozen=True):
    model: str = ""  # a hub name or a folder; empty: a tiny WavLM with random weights
    codes: Count = 256  # of the fixed random quantiser of fbank whose codes are predicted
    masked: Share = 0.4  # of the frames, roughly
    span: Count = 5  # frames of 20 ms in each mask
    crop_seconds: Annotated[float, msgspec.Meta(ge=0.5, le=30)] = 4.0
    training: TrainingSettings = TrainingSettings(epochs=2, learning_rate=5e-5)


class AdaptJob(msgspec.Struct):
    settings: AdaptSettings
    data: Path
    folder: Path
    scratch: Path


def adapt_ssl(source: Path, out: Path, settings: AdaptSettings, options: RunOptions, gpus: int = 0) -> None:
    """OUT is a model folder in Hugging Face's format. Transcripts and speakers are not read."""
    data = DataDir(source)

    def body(workspace: Workspace) -> None:
        job = AdaptJob(settings, source.resolve(), workspace.dir, workspace.scratch)
        workspace.report_skipped(run_training(workspace, predict_masked, job, gpus, settings.training))
        write_origin(workspace.dir, ssl_origin(settings.model))

    media = [*data.audio_files(), *(ssl_files(settings.model) if settings.model else [])]
    deciding = replace(settings, training=settings.training.deciding())
    Step("adapt_ssl", out, deciding, data.manifests, media, precious=True).run(body, options)


def predict_masked(job: AdaptJob, _: None) -> list[str]:
    from cabintalk.pipelines.masked_prediction import fit

    return fit(job)
