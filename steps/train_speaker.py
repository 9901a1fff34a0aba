#!/usr/bin/env python3
"""Train a speaker model (i-vector, x-vector or ECAPA-TDNN) and its scoring back end, or resume its training."""

from pathlib import Path

from msgspec.structs import replace

from cabintalk.config import load_settings
from cabintalk.jobs.command import RunOptions, run_command, training_parser
from cabintalk.speaker.settings import SpeakerSettings
from cabintalk.speaker.train import train_speaker


def main() -> None:
    parser = training_parser(__doc__)
    parser.add_argument("train", type=Path, metavar="TRAIN")
    parser.add_argument("exp", type=Path, metavar="EXP")
    parser.add_argument("--ssl", metavar="MODEL", help="in place of `ssl.model`, for a system on SSL features")
    args = parser.parse_args()
    settings = load_settings(args.conf, SpeakerSettings)
    if args.ssl and settings.features.kind == "ssl":
        settings = replace(settings, ssl=replace(settings.ssl, model=args.ssl))
    train_speaker(args.train, args.exp, settings, RunOptions.from_args(args), args.gpus)


if __name__ == "__main__":
    run_command(main)
