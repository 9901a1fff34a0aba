#!/usr/bin/env python3
"""Train a recogniser, or resume its training.

TRAIN and DEV are feature directories from steps/make_features.py, or data directories,
whose features are then computed into EXP.features.
"""

from pathlib import Path

from cabintalk.asr.settings import AsrSettings
from cabintalk.asr.train import train_asr
from cabintalk.config import load_settings
from cabintalk.data.batching import Source
from cabintalk.jobs.command import RunOptions, run_command, step_parser


def weights(text: str) -> list[float]:
    return [float(part) for part in text.split(",")]


def main() -> None:
    parser = step_parser(__doc__)
    parser.add_argument("train", type=Path, nargs="+", metavar="TRAIN")
    parser.add_argument("dev", type=Path, metavar="DEV")
    parser.add_argument("exp", type=Path, metavar="EXP")
    parser.add_argument("--weights", type=weights, help="times an epoch shows each TRAIN, such as 1,0.5 (default: 1)")
    parser.add_argument("--init", type=Path, metavar="EXP", help="start from this model's weights, where shapes match")
    parser.add_argument("--gpus", type=int, default=0, help="GPUs to ask the launcher for; each runs one process")
    args = parser.parse_args()
    given = args.weights or [1.0] * len(args.train)
    if len(given) != len(args.train) or not all(0 < weight <= 1000 for weight in given):
        parser.error("--weights needs one number above 0 and up to 1000 for each TRAIN")
    sources = [Source(folder, weight) for folder, weight in zip(args.train, given, strict=True)]
    settings, options = load_settings(args.conf, AsrSettings), RunOptions.from_args(args)
    train_asr(sources, args.dev, args.exp, settings, options, initial=args.init, gpus=args.gpus)


if __name__ == "__main__":
    run_command(main)
