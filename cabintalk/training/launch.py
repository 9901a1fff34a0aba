"""What a training job asks of the launcher."""

import shutil
import sys

from cabintalk.jobs.shards import Resources
from cabintalk.training.settings import TrainingSettings


def training_resources(cores: int, gpus: int, settings: TrainingSettings) -> Resources:
    """One process for each GPU asked for.

    On a CPU an update's batches go to processes of their own, which is much faster than sharing each among threads.
    """
    processes = gpus or (1 if shutil.which("nvidia-smi") else min(cores, settings.batches_per_update))
    torchrun = ("-m", "cabintalk.training.torchrun", str(processes)) if processes > 1 else ()
    return Resources(cores, gpus, (sys.executable, *torchrun))
