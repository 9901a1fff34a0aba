#!/usr/bin/env python3
"""Embed every turn of a data directory with a speaker model, and any enrolments made of its turns."""

from pathlib import Path
from typing import get_args

from cabintalk.jobs.command import RunOptions, run_command, step_parser
from cabintalk.speaker.extract import extract_embeddings
from cabintalk.speaker.settings import Protocol


def main() -> None:
    parser = step_parser(__doc__, conf=False)
    parser.add_argument("exp", type=Path, metavar="EXP")
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("--enrolments", type=Path, metavar="FILE", help="lines of a name and its turns, as in spk2utt")
    parser.add_argument(
        "--protocol",
        choices=get_args(Protocol),
        default="mean",
        help="average an enrolment's embeddings (the default), or embed its joined audio",
    )
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu", help="default: cpu")
    args = parser.parse_args()
    options = RunOptions.from_args(args)
    extract_embeddings(args.exp, args.data, args.out, args.enrolments, args.protocol, args.device, options)


if __name__ == "__main__":
    run_command(main)
