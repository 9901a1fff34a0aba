#!/usr/bin/env python3
"""Train a frame classifier (DNN, DCNN, TDNN, TDNN-LSTM or TDNN-F) on a GMM-HMM's alignments, or resume its training.

TRAIN and DEV come from steps/align.py, or are data directories, which are then aligned into EXP.alignments.
"""

from pathlib import Path

from cabintalk.config import load_settings
from cabintalk.data.batching import add_sources, given_sources
from cabintalk.hybrid.settings import NetworkSettings
from cabintalk.hybrid.train_network import train_network
from cabintalk.jobs.command import RunOptions, run_command, training_parser


def main() -> None:
    parser = training_parser(__doc__)
    parser.add_argument("gmm", type=Path, metavar="GMM")
    add_sources(parser)
    args = parser.parse_args()
    settings, options = load_settings(args.conf, NetworkSettings), RunOptions.from_args(args)
    train_network(args.gmm, given_sources(args), args.dev, args.exp, settings, options, args.gpus)


if __name__ == "__main__":
    run_command(main)
