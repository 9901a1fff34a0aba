#!/usr/bin/env python3
"""Make a data directory from another format.

table: SOURCE is an utterances.tsv, or a folder that holds one, with the columns
       id, audio (relative to the table), speaker, language and text.
"""

from pathlib import Path

from cabintalk.data.table import import_table
from cabintalk.jobs.command import RunOptions, run_command, step_parser


def main() -> None:
    parser = step_parser(__doc__, jobs=False, conf=False)
    parser.add_argument("format", choices=["table"])
    parser.add_argument("source", type=Path, metavar="SOURCE")
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--split", metavar="NAME", help="keep only the rows with this in their split column")
    parser.add_argument("--skip-bad", action="store_true", help="list and leave out rows with unreadable audio")
    args = parser.parse_args()
    import_table(args.source, args.data, args.split, args.skip_bad, RunOptions.from_args(args))


if __name__ == "__main__":
    run_command(main)
