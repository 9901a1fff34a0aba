#!/usr/bin/env python3
"""Score a folder of trial scores against its labelled list, into SCORES/score, for results.json."""

from pathlib import Path

from cabintalk.jobs.command import RunOptions, run_command, step_parser
from cabintalk.report.results import score_verification


def main() -> None:
    parser = step_parser(__doc__, jobs=False, conf=False)
    parser.add_argument("trials", type=Path, metavar="TRIALS")
    parser.add_argument("scores", type=Path, metavar="SCORES")
    parser.add_argument("--system", required=True, help="its name in results.json")
    parser.add_argument("--set", required=True, help="the list's name in results.json")
    args = parser.parse_args()
    score_verification(args.trials, args.scores, args.system, args.set, RunOptions.from_args(args))


if __name__ == "__main__":
    run_command(main)
