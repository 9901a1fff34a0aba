#!/usr/bin/env python3
"""Train a recogniser, or resume its training.

TRAIN and DEV are feature directories from steps/make_features.py, or data directories,
whose features are then computed into EXP.features.
"""

from pathlib import Path

from cabintalk.asr.settings import AsrSettings
from cabintalk.asr.train import train_asr
from cabintalk.config import load_settings
from cabintalk.data.batching import add_sources, given_sources
from cabintalk.jobs.command import RunOptions, run_command, training_parser


def main() -> None:
    parser = training_parser(__doc__)
    add_sources(parser)
    parser.add_argument("--init", type=Path, metavar="EXP", help="fine-tune this model, or take what fits of it")
    parser.add_argument("--speaker", type=Path, metavar="EXP", help="for Accent-ASR: a speaker model to fuse in")
    parser.add_argument("--lexicon", type=Path, metavar="FILE", help="for Accent-ASR: phones, in place of letters")
    parser.add_argument("--ssl", metavar="MODEL", help="an SSL front end, in place of `model.ssl.model`")
    args = parser.parse_args()
    settings = load_settings(args.conf, AsrSettings, **{"model.ssl.model": args.ssl})
    parts = {"initial": args.init, "speaker": args.speaker, "lexicon": args.lexicon}
    train_asr(given_sources(args), args.dev, args.exp, settings, RunOptions.from_args(args), gpus=args.gpus, **parts)


if __name__ == "__main__":
    run_command(main)
