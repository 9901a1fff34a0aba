#!/usr/bin/env python3
"""Fuse several systems' scores on one trial list into OUT/scores.

Each SCORES is a folder from steps/score_trials.py, or any file of `enrolment test score` lines.
"""

from pathlib import Path

from cabintalk.files import read_json
from cabintalk.jobs.command import RunOptions, numbers, run_command, step_parser
from cabintalk.speaker.fusion import WEIGHTS, fuse_scores


def main() -> None:
    parser = step_parser(__doc__, jobs=False, conf=False)
    parser.add_argument("scores", type=Path, nargs="+", metavar="SCORES")
    parser.add_argument("out", type=Path, metavar="OUT")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--weights", type=numbers, help="one for each SCORES, such as 0.6,0.4 (default: equal)")
    choice.add_argument("--tune", type=Path, metavar="TRIALS", help="learn the weights from this labelled dev list")
    choice.add_argument("--like", type=Path, metavar="FUSED", help="take the weights of an earlier fusion")
    args = parser.parse_args()
    weights = read_json(args.like / WEIGHTS, list[float]) if args.like else args.weights
    fuse_scores(args.scores, args.out, weights, args.tune, RunOptions.from_args(args))


if __name__ == "__main__":
    run_command(main)
