#!/usr/bin/env python3
"""Write OUT/submission.txt for Track I from a decode directory of prepare_icmc.py's turns."""

import logging
from pathlib import Path

from cabintalk.data.transcripts import read_kaldi_text, write_kaldi_text
from cabintalk.jobs.command import RunOptions, run_command, step_parser
from cabintalk.jobs.step import Step, Workspace

log = logging.getLogger("cabintalk.local")


def main() -> None:
    parser = step_parser(__doc__, jobs=False, conf=False)
    parser.add_argument("decode", type=Path, metavar="DECODE")
    parser.add_argument("out", type=Path, metavar="OUT")
    args = parser.parse_args()

    def body(workspace: Workspace) -> None:
        # Our ids are the challenge's, after the split's name and a hyphen. Its texts have no spaces.
        texts = {
            key.partition("-")[2]: text.replace(" ", "") for key, text in read_kaldi_text(args.decode / "text").items()
        }
        write_kaldi_text(workspace.dir / "submission.txt", texts)
        log.info("%s: %d turns", args.out / "submission.txt", len(texts))

    Step("write_submission", args.out, inputs=[args.decode / "text"]).run(body, RunOptions.from_args(args))


if __name__ == "__main__":
    run_command(main)
