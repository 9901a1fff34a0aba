#!/usr/bin/env python3
"""Make a data directory without transcripts, under OUT, from each corpus that is named. Prints them, one a line.

--audio takes any folder of long recordings, and cuts them into turns by voice activity.
"""

from pathlib import Path

from cabintalk.config import load_settings
from cabintalk.jobs.command import RunOptions, run_command, step_parser
from cabintalk.pipelines.pseudo.sources import MARKS, UnlabelledSettings, import_unlabelled


def main() -> None:
    parser = step_parser(__doc__)
    parser.add_argument("out", type=Path, metavar="OUT")
    for name, mark in MARKS.items():
        parser.add_argument(f"--{name}", metavar="DIR", help=f"holds {', '.join(mark)}")
    parser.add_argument("--language", metavar="CODE", help="of --audio (default: zh)")
    args = parser.parse_args()
    settings = load_settings(
        args.conf, UnlabelledSettings, **{name: getattr(args, name) for name in (*MARKS, "language")}
    )
    if not settings.folders() and not args.conf:
        parser.error("name a corpus, such as --audio DIR")
    for folder in import_unlabelled(settings, args.out, RunOptions.from_args(args)):
        print(folder)


if __name__ == "__main__":
    run_command(main)
