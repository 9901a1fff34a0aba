#!/usr/bin/env python3
"""Score a decode directory against its data directory, into DECODE/score.

Mandarin is scored in characters, other languages in words.
A key of --by is language, speaker, or one in the turns' `custom`.
"""

from pathlib import Path
from typing import get_args

from cabintalk.jobs.command import RunOptions, run_command, step_parser
from cabintalk.report.conditions import Parts, Whole
from cabintalk.report.results import score_decode


def main() -> None:
    parser = step_parser(__doc__, jobs=False, conf=False)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("decode", type=Path, metavar="DECODE")
    parser.add_argument("--system", help="its name in results.json, or names between commas (default: DECODE's name)")
    parser.add_argument("--set", help="its name in results.json (default: DATA's name)")
    parser.add_argument("--by", metavar="KEYS", help="add a row for each value of these, such as language or snr,shift")
    parser.add_argument("--whole", choices=get_args(Whole), default="pooled", help="the row of all (default: pooled)")
    args = parser.parse_args()
    system, set_name = args.system or args.decode.resolve().name, args.set or args.data.resolve().name
    if args.whole != "pooled" and not args.by:
        parser.error(f"--whole {args.whole} needs --by")
    parts = Parts(tuple(args.by.split(",")) if args.by else (), args.whole)
    score_decode(args.data, args.decode, system.split(","), set_name, RunOptions.from_args(args), parts)


if __name__ == "__main__":
    run_command(main)
