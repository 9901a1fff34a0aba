#!/usr/bin/env python3
"""Train MC-TS-VAD for steps/diarize.py, or resume its training.

TRAIN and DEV hold whole sessions, simulated or real, with every talker's turns; no text is needed.
"""

from pathlib import Path

from cabintalk.config import load_settings
from cabintalk.diarization.settings import TsVadSettings
from cabintalk.diarization.train import train_diarizer
from cabintalk.jobs.command import RunOptions, run_command, training_parser


def main() -> None:
    parser = training_parser(__doc__)
    parser.add_argument("train", type=Path, nargs="+", metavar="TRAIN")
    parser.add_argument("dev", type=Path, metavar="DEV")
    parser.add_argument("exp", type=Path, metavar="EXP")
    parser.add_argument(
        "--speaker",
        type=Path,
        action="append",
        required=True,
        metavar="EXP",
        help="a speaker model; give an i-vector, and then again an x-vector, to fuse both",
    )
    args = parser.parse_args()
    settings, options = load_settings(args.conf, TsVadSettings), RunOptions.from_args(args)
    train_diarizer(args.train, args.dev, args.exp, args.speaker, settings, options, args.gpus)


if __name__ == "__main__":
    run_command(main)
