#!/usr/bin/env python3
"""Join the decode directories of different turns, such as those of monolingual systems."""

from pathlib import Path

from cabintalk.asr.transcript import NBEST, read_decode_dir, write_decode_dir
from cabintalk.data.origin import read_origin, write_origin
from cabintalk.jobs.command import RunOptions, run_command, step_parser
from cabintalk.jobs.step import Step, Workspace


def main() -> None:
    parser = step_parser(__doc__, jobs=False, conf=False)
    parser.add_argument("parts", type=Path, nargs="+", metavar="DECODE")
    parser.add_argument("out", type=Path, metavar="OUT")
    args = parser.parse_args()

    def body(workspace: Workspace) -> None:
        write_decode_dir(workspace.dir, [own for part in args.parts for own in read_decode_dir(part)])
        write_origin(workspace.dir, *map(read_origin, args.parts))

    Step("join_decodes", args.out, None, [part / NBEST for part in args.parts]).run(body, RunOptions.from_args(args))


if __name__ == "__main__":
    run_command(main)
