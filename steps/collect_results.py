#!/usr/bin/env python3
"""Gather the scores under WORK into WORK/results.json, and print them as a table."""

from cabintalk.config import load_settings
from cabintalk.jobs.command import run_command
from cabintalk.report.results import RESULTS, collect_results
from cabintalk.report.table import Paper, condition_cells, markdown_table, result_cells, table_parser


def main() -> None:
    parser = table_parser(__doc__)
    parser.add_argument("--data", required=True, choices=["synthetic", "simulated", "recorded"], help="kind of audio")
    args = parser.parse_args()
    rows = collect_results(args.work, args.data)
    print(f"\nError rates on {args.data} audio, from {args.work / RESULTS}\n")
    print(markdown_table(*result_cells(args.work, rows, args.baseline, load_settings(args.paper, Paper))))
    for header, lines in condition_cells(rows):
        print(f"\n{markdown_table(header, lines)}")


if __name__ == "__main__":
    run_command(main)
