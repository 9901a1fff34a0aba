#!/usr/bin/env python3
"""Turn multi-microphone sessions into one mono recording for each turn.

gss       guided source separation from all microphones
seat-mic  the microphone at the talker's seat, unprocessed
"""

from pathlib import Path

from cabintalk.config import load_settings
from cabintalk.frontend.settings import EnhanceSettings
from cabintalk.jobs.command import RunOptions, run_command, step_parser
from cabintalk.pipelines.enhance import enhance


def main() -> None:
    parser = step_parser(__doc__)
    parser.add_argument("source", type=Path, metavar="IN")
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("--method", choices=["gss", "seat-mic"], help="default: gss")
    args = parser.parse_args()
    settings = load_settings(args.conf, EnhanceSettings, method=args.method)
    enhance(args.source, args.out, settings, RunOptions.from_args(args))


if __name__ == "__main__":
    run_command(main)
