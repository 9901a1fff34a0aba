#!/usr/bin/env python3
"""Mix each turn of IN with another speaker's, at set levels and shifts, to test anchored recognition.

Each mixture keeps the primary talker's transcript, and gets an anchor. Its `custom` has `snr` and `shift`.
"""

from pathlib import Path

from cabintalk.config import load_settings
from cabintalk.jobs.command import RunOptions, numbers, run_command, step_parser
from cabintalk.simulation.mixtures import MixtureSettings, mix_talkers


def main() -> None:
    parser = step_parser(__doc__)
    parser.add_argument("source", type=Path, metavar="IN")
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument(
        "--snr",
        type=lambda text: [] if text == "clean" else numbers(text),
        metavar="DB",
        help="levels such as 1,5,10,20 (the default), or clean",
    )
    parser.add_argument("--both", action="store_const", const=True, help="add a turn that follows the other talker")
    args = parser.parse_args()
    settings = load_settings(args.conf, MixtureSettings, snr_db=args.snr, both=args.both)
    mix_talkers(args.source, args.out, settings, RunOptions.from_args(args))


if __name__ == "__main__":
    run_command(main)
