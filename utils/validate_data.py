#!/usr/bin/env python3
"""Check a data directory and the audio behind it, and list every fault."""

from pathlib import Path

from cabintalk.data.directory import validate
from cabintalk.jobs.command import plain_parser, run_command


def main() -> None:
    parser = plain_parser(__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    args = parser.parse_args()
    print(f"{args.data}: {validate(args.data)}; no faults")


if __name__ == "__main__":
    run_command(main)
