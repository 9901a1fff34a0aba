"""`python -m cabintalk.training.torchrun N ARGUMENTS...`: torchrun with N processes on this machine.

A launcher that spreads a job over several nodes sets torchrun's PET_ variables itself, and those hold.
"""

import os
import sys

from torch.distributed import run

ONE_NODE = {"PET_NNODES": "1", "PET_RDZV_ENDPOINT": "127.0.0.1:0", "PET_LOCAL_ADDR": "127.0.0.1"}

if __name__ == "__main__":
    if "PET_NNODES" not in os.environ:
        os.environ.update(ONE_NODE, PET_NPROC_PER_NODE=sys.argv[1])
    threads = int(os.environ.get("OMP_NUM_THREADS", "1")) // int(os.environ["PET_NPROC_PER_NODE"])
    os.environ.update(
        PET_RDZV_BACKEND="c10d", OMP_NUM_THREADS=str(max(1, threads)), MKL_NUM_THREADS=str(max(1, threads))
    )
    run.main(sys.argv[2:])
