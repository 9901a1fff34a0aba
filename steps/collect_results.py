#!/usr/bin/env python3
"""Gather the scores under WORK/decode into WORK/results.json, and print them as a table."""

from pathlib import Path

from cabintalk.jobs.command import plain_parser, run_command
from cabintalk.report.results import RESULTS, collect_results
from cabintalk.report.table import results_table


def main() -> None:
    parser = plain_parser(__doc__)
    parser.add_argument("work", type=Path, metavar="WORK")
    parser.add_argument("--data", required=True, choices=["synthetic", "simulated", "recorded"], help="kind of audio")
    parser.add_argument("--baseline", metavar="SYSTEM", help="show paired differences from this system")
    args = parser.parse_args()
    rows = collect_results(args.work, args.data)
    print(f"\nError rates on {args.data} audio, from {args.work / RESULTS}\n")
    print(results_table(args.work, rows, args.baseline))


if __name__ == "__main__":
    run_command(main)
