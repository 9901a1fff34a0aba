#!/usr/bin/env python3
"""Align a data directory's transcripts with a GMM-HMM, and store each frame's features and pdf for train_hybrid.py."""

from pathlib import Path

from cabintalk.hybrid.align import align_data
from cabintalk.jobs.command import RunOptions, run_command, step_parser


def main() -> None:
    parser = step_parser(__doc__, conf=False)
    parser.add_argument("gmm", type=Path, metavar="GMM")
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("out", type=Path, metavar="OUT")
    args = parser.parse_args()
    align_data(args.gmm, args.data, args.out, RunOptions.from_args(args))


if __name__ == "__main__":
    run_command(main)
