"""Launching a training job."""

import logging
import shutil
import sys
from collections.abc import Callable
from typing import TypeVar

from cabintalk.jobs.shards import Resources
from cabintalk.jobs.step import Workspace
from cabintalk.training.settings import TrainingSettings

Job = TypeVar("Job")
Result = TypeVar("Result")
log = logging.getLogger(__name__)


def run_training(
    workspace: Workspace, task: Callable[[Job, None], Result], job: Job, gpus: int, settings: TrainingSettings
) -> Result:
    """`task(job, None)` as a step's one job."""
    log.info("training %s; the log is in %s", workspace.out, workspace.dir / "log")
    return workspace.map(task, job, [None], [1.0], training_resources(workspace.options.nj, gpus, settings))[0]


def training_resources(cores: int, gpus: int, settings: TrainingSettings) -> Resources:
    """One process for each GPU asked for.

    On a CPU an update's batches go to processes of their own, which is much faster than sharing each among threads.
    """
    processes = gpus or (1 if shutil.which("nvidia-smi") else min(cores, settings.batches_per_update))
    torchrun = ("-m", "cabintalk.training.torchrun", str(processes)) if processes > 1 else ()
    return Resources(cores, gpus, (sys.executable, *torchrun))
