#!/usr/bin/env python3
"""Train a GMM-HMM: monophones, tied triphones, LDA+MLLT, and then fMLLR."""

from pathlib import Path
from typing import get_args

from cabintalk.config import load_settings
from cabintalk.hybrid.settings import GmmSettings, Stage
from cabintalk.hybrid.train_gmm import train_gmm
from cabintalk.jobs.command import RunOptions, run_command, step_parser


def main() -> None:
    parser = step_parser(__doc__)
    parser.add_argument("train", type=Path, nargs="+", metavar="TRAIN", help="data directories")
    parser.add_argument("exp", type=Path, metavar="EXP")
    parser.add_argument("--lexicon", type=Path, metavar="FILE", help="words and their phones (default: their letters)")
    parser.add_argument("--until", choices=get_args(Stage), help="the last stage (default: fmllr)")
    args = parser.parse_args()
    settings = load_settings(args.conf, GmmSettings, until=args.until)
    train_gmm(args.train, args.exp, settings, args.lexicon, RunOptions.from_args(args))


if __name__ == "__main__":
    run_command(main)
