#!/usr/bin/env python3
"""Rank a decode directory's N-best lists again, with any number of language models.

OUT/rescoring.yaml keeps the weights: tune them on dev with --tune, and use them on other sets with --like.
With no --lm, tuning chooses only the weight of a hybrid system's graph and a bonus for each word.
"""

from pathlib import Path

from cabintalk.asr.rescore import WEIGHTS, rescore
from cabintalk.asr.settings import RescoreSettings
from cabintalk.config import load_settings
from cabintalk.jobs.command import RunOptions, run_command, step_parser


def main() -> None:
    parser = step_parser(__doc__, jobs=False)
    parser.add_argument("decode", type=Path, metavar="DECODE")
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("--lm", type=Path, action="append", default=[], help="as for steps/decode.py; may repeat")
    parser.add_argument("--tune", type=Path, metavar="DATA", help="choose the weights on this data directory")
    parser.add_argument("--like", type=Path, metavar="RESCORED", help="take the weights of an earlier rescoring")
    args = parser.parse_args()
    settings = load_settings(args.like / WEIGHTS if args.like else args.conf, RescoreSettings)
    rescore(args.decode, args.out, args.lm, settings, args.tune, RunOptions.from_args(args))


if __name__ == "__main__":
    run_command(main)
