#!/usr/bin/env python3
"""Train the ratio-mask model of `steps/enhance.py --irm` on the clean speech in DATA. No transcript is read."""

from pathlib import Path

from cabintalk.config import load_settings
from cabintalk.frontend.settings import MaskSettings
from cabintalk.frontend.train_mask import train_mask
from cabintalk.jobs.command import RunOptions, run_command, training_parser


def main() -> None:
    parser = training_parser(__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("--noise", action="append", metavar="DIR", help="a folder of noises (default: synthetic ones)")
    args = parser.parse_args()
    settings = load_settings(args.conf, MaskSettings, **{"mixing.noise_folders": args.noise})
    train_mask(args.data, args.out, settings, RunOptions.from_args(args), args.gpus)


if __name__ == "__main__":
    run_command(main)
