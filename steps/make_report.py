#!/usr/bin/env python3
"""Write WORK/report.html from WORK/results.json: one page, with its pictures and sounds, that works offline."""

from cabintalk.config import load_settings
from cabintalk.jobs.command import run_command
from cabintalk.report.results import REPORT
from cabintalk.report.table import Paper, table_parser


def main() -> None:
    args = table_parser(__doc__).parse_args()
    from cabintalk.report.page import write_report

    write_report(args.work, args.baseline, load_settings(args.paper, Paper))
    print(f"\nThe report is {args.work / REPORT}")


if __name__ == "__main__":
    run_command(main)
