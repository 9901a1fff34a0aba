#!/usr/bin/env python3
"""Adapt a self-supervised model to the audio of DATA by masked prediction. No transcript is read.

Without a model, a tiny one is trained from nothing. OUT can be given wherever an SSL model is asked for.
"""

from pathlib import Path

from cabintalk.config import load_settings
from cabintalk.jobs.command import RunOptions, run_command, training_parser
from cabintalk.pipelines.adapt_ssl import AdaptSettings, adapt_ssl


def main() -> None:
    parser = training_parser(__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("--ssl", metavar="MODEL", help="a hub name or a folder, in place of `model`")
    args = parser.parse_args()
    settings = load_settings(args.conf, AdaptSettings, model=args.ssl)
    adapt_ssl(args.data, args.out, settings, RunOptions.from_args(args), args.gpus)


if __name__ == "__main__":
    run_command(main)
