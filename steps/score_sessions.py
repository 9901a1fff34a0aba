#!/usr/bin/env python3
"""Score whole sessions against the turns of DATA, into FOUND/score.

FOUND is the output of steps/diarize.py, scored by DER with no collar; or a decode directory, scored by cpCER for
Mandarin and otherwise by cpWER.
"""

from pathlib import Path

from cabintalk.jobs.command import RunOptions, run_command, step_parser
from cabintalk.report.results import score_sessions


def main() -> None:
    parser = step_parser(__doc__, jobs=False, conf=False)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("found", type=Path, metavar="FOUND")
    parser.add_argument("--system", help="its name in results.json (default: FOUND's name)")
    parser.add_argument("--set", help="its name in results.json (default: DATA's name)")
    parser.add_argument(
        "--given", type=Path, metavar="DECODE", help="the same system on the true turns, to split the errors"
    )
    args = parser.parse_args()
    system, set_name = args.system or args.found.resolve().name, args.set or args.data.resolve().name
    score_sessions(args.data, args.found, system, set_name, args.given, RunOptions.from_args(args))


if __name__ == "__main__":
    run_command(main)
