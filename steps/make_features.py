#!/usr/bin/env python3
"""Compute fbank features for every turn of a data directory, as lhotse cuts in OUT/cuts.jsonl.gz."""

from pathlib import Path

from cabintalk.config import load_settings
from cabintalk.data.features import FeatureSettings, make_features
from cabintalk.jobs.command import RunOptions, run_command, step_parser


def main() -> None:
    parser = step_parser(__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("--speeds", type=lambda text: text.split(","), help="for example 0.9,1,1.1 (default: 1)")
    args = parser.parse_args()
    settings = load_settings(args.conf, FeatureSettings, speeds=args.speeds)
    make_features(args.data, args.out, settings, RunOptions.from_args(args))


if __name__ == "__main__":
    run_command(main)
