"""What a training job asks of the launcher."""

import sys

from cabintalk.jobs.shards import Resources


def training_resources(cores: int, gpus: int) -> Resources:
    """One process for each GPU, under torchrun if there are several; with none asked for, one process."""
    if gpus < 2:
        return Resources(cores, gpus)
    torchrun = (
        "-m",
        "torch.distributed.run",
        "--nnodes=1",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
    )
    return Resources(cores, gpus, (sys.executable, *torchrun, "--local-addr=127.0.0.1", f"--nproc-per-node={gpus}"))
