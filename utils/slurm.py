#!/usr/bin/env python3
"""Run jobs on Slurm, with the interface of Kaldi's queue.pl. Site settings are in conf/slurm.yaml."""

import sys
from pathlib import Path

from cabintalk.jobs.command import run_command
from cabintalk.jobs.launch import parse_launch
from cabintalk.jobs.slurm import run_on_slurm

SITE = Path(__file__).resolve().parents[1] / "conf" / "slurm.yaml"


def main() -> None:
    launch = parse_launch(sys.argv[1:])
    run_on_slurm(launch, launch.config or SITE)


if __name__ == "__main__":
    run_command(main)
