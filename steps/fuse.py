#!/usr/bin/env python3
"""Fuse several recognisers' output on the same turns, by confidence-weighted voting.

Each HYP is a decode directory, a Kaldi text file, a .ctm file whose ids are utterances, or icefall's recogs.
OUT/fusion.yaml keeps the settings: tune them on dev with --tune, and use them on other sets with --like.
"""

from pathlib import Path

from cabintalk.asr.fuse import FUSION, fuse
from cabintalk.asr.settings import FusionSettings
from cabintalk.config import load_settings
from cabintalk.jobs.command import RunOptions, numbers, run_command, step_parser


def main() -> None:
    parser = step_parser(__doc__, jobs=False)
    parser.add_argument("hyp", type=Path, nargs="+", metavar="HYP")
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("--weights", type=numbers, help="one for each HYP, such as 2,1,1 (default: all alike)")
    parser.add_argument("--vote-share", type=float, metavar="S", help="1 ignores confidences (default: 0.5)")
    parser.add_argument("--tune", type=Path, metavar="REF", help="adapt the weights to this data directory or text")
    parser.add_argument("--like", type=Path, metavar="FUSED", help="take the settings of an earlier fusion")
    args = parser.parse_args()
    if len(args.hyp) < 2:
        parser.error("give two systems or more, and then OUT")
    conf = args.like / FUSION if args.like else args.conf
    settings = load_settings(conf, FusionSettings, weights=args.weights, vote_share=args.vote_share)
    fuse(args.hyp, args.out, settings, args.tune, RunOptions.from_args(args))


if __name__ == "__main__":
    run_command(main)
