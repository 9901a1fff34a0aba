#!/usr/bin/env python3
"""Copy the sessions of IN with recordings from NOISE added, each microphone's noise to that microphone."""

from pathlib import Path

from cabintalk.config import load_settings
from cabintalk.jobs.command import RunOptions, run_command, step_parser
from cabintalk.simulation.recorded_noise import NoiseSettings, add_noise


def main() -> None:
    parser = step_parser(__doc__)
    parser.add_argument("source", type=Path, metavar="IN")
    parser.add_argument("noise", type=Path, metavar="NOISE", help="a data directory, recorded with the same array")
    parser.add_argument("out", type=Path, metavar="OUT")
    args = parser.parse_args()
    add_noise(args.source, args.noise, args.out, load_settings(args.conf, NoiseSettings), RunOptions.from_args(args))


if __name__ == "__main__":
    run_command(main)
