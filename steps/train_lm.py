#!/usr/bin/env python3
"""Train a language model for steps/decode.py: an n-gram, in OUT/lm.arpa, or an LSTM.

Each TEXT is a data directory, or a file with one sentence a line and no ids.
"""

from pathlib import Path
from typing import get_args

from cabintalk.asr.experiment import TOKENS, Experiment
from cabintalk.config import load_settings
from cabintalk.data.tokens import Units
from cabintalk.jobs.command import RunOptions, run_command, training_parser
from cabintalk.lm.settings import LmSettings
from cabintalk.lm.train import train_lm


def main() -> None:
    parser = training_parser(__doc__)
    parser.add_argument("text", type=Path, nargs="+", metavar="TEXT")
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("--model", choices=["ngram", "lstm"], help="default: ngram")
    parser.add_argument("--order", type=int, help="of the n-gram (default: 3)")
    parser.add_argument("--units", choices=get_args(Units), help="the recogniser's (default: words)")
    parser.add_argument("--backward", action="store_const", const=True, help="an LSTM that reads from the end")
    parser.add_argument("--like", type=Path, metavar="EXP", help="take this recogniser's units, such as its pieces")
    parser.add_argument("--per-language", action="store_true", help="one model for each language of the turns")
    args = parser.parse_args()
    units = Experiment(args.like).settings.model.units if args.like else args.units
    given = {"model": args.model, "order": args.order, "units": units, "backward": args.backward}
    settings, tokens = load_settings(args.conf, LmSettings, **given), args.like and args.like / TOKENS
    train_lm(args.text, args.out, settings, RunOptions.from_args(args), args.gpus, tokens, args.per_language)


if __name__ == "__main__":
    run_command(main)
