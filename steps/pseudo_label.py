#!/usr/bin/env python3
"""Label the turns of each POOL in rounds, and train on them.

Two models, one on an SSL front end and one on fbank, learn from --train, and their fusion is PLG0. PLG(n-1) labels
batch Bn; both models go on with everything so far, and their fusion is PLGn. No transcript of a POOL is used.
Prints the feature directories of the last round's labels, one a line.
"""

from pathlib import Path

from cabintalk.config import load_settings
from cabintalk.jobs.command import RunOptions, run_command, training_parser
from cabintalk.pipelines.pseudo.rounds import Rounds
from cabintalk.pipelines.pseudo.settings import PseudoSettings


def main() -> None:
    parser = training_parser(__doc__)
    parser.add_argument("pools", type=Path, nargs="+", metavar="POOL", help="data directories")
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("--train", type=Path, action="append", default=[], metavar="DATA", help="labelled; may repeat")
    parser.add_argument("--dev", type=Path, metavar="DATA", help="scores each round, and tunes its fusion")
    parser.add_argument("--eval", type=Path, metavar="DATA", help="scores each round")
    parser.add_argument("--teacher", default="", metavar="MODEL", help="PLG0: any model that steps/decode.py takes")
    parser.add_argument("--init", type=Path, metavar="EXP", help="the first models take what fits of this one")
    parser.add_argument("--ssl", metavar="MODEL", help="in place of `ssl.first.model.ssl.model`")
    args = parser.parse_args()
    settings = load_settings(args.conf, PseudoSettings, **{"ssl.first.model.ssl.model": args.ssl})
    given = args.train, args.dev, args.eval, args.teacher, args.init, args.gpus
    print(*Rounds(args.out, settings, RunOptions.from_args(args), *given).run(args.pools), sep="\n")


if __name__ == "__main__":
    run_command(main)
