#!/usr/bin/env python3
"""Run jobs on this machine, with the interface of Kaldi's run.pl."""

import sys

from cabintalk.jobs.command import run_command
from cabintalk.jobs.launch import parse_launch, run_locally


def main() -> None:
    run_locally(parse_launch(sys.argv[1:]))


if __name__ == "__main__":
    run_command(main)
