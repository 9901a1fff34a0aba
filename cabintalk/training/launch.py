"""What a training job asks of the launcher."""

import shutil
import sys

from cabintalk.jobs.shards import Resources
from cabintalk.training.settings import TrainingSettings

TORCHRUN = ("-m", "torch.distributed.run", "--nnodes=1", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0")


def training_resources(cores: int, gpus: int, settings: TrainingSettings) -> Resources:
    """One process for each GPU asked for.

    On a CPU an update's batches go to processes of their own, which is much faster than sharing each among threads.
    """
    processes = gpus or (1 if shutil.which("nvidia-smi") else min(cores, settings.batches_per_update))
    if processes == 1:
        return Resources(cores, gpus)
    threads = f"OMP_NUM_THREADS={max(1, cores // processes)}"
    launcher = (*TORCHRUN, "--local-addr=127.0.0.1", f"--nproc-per-node={processes}")
    return Resources(cores, gpus, ("env", threads, sys.executable, *launcher))
