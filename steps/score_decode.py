#!/usr/bin/env python3
"""Score a decode directory against its data directory, into DECODE/score.

Mandarin is scored in characters, other languages in words.
"""

from pathlib import Path

from cabintalk.jobs.command import RunOptions, run_command, step_parser
from cabintalk.report.results import score_decode


def main() -> None:
    parser = step_parser(__doc__, jobs=False, conf=False)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("decode", type=Path, metavar="DECODE")
    parser.add_argument("--system", help="its name in results.json, or names between commas (default: DECODE's name)")
    parser.add_argument("--set", help="its name in results.json (default: DATA's name)")
    args = parser.parse_args()
    system, set_name = args.system or args.decode.resolve().name, args.set or args.data.resolve().name
    score_decode(args.data, args.decode, system.split(","), set_name, RunOptions.from_args(args))


if __name__ == "__main__":
    run_command(main)
