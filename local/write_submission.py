#!/usr/bin/env python3
"""Write OUT/submission.txt from a decode directory of prepare_icmc.py's sessions.

Track 1 keeps the given turns' ids. Track 2 numbers each session's speakers from P0001.
"""

import logging
from collections import defaultdict
from pathlib import Path

from cabintalk.asr.transcript import STM
from cabintalk.data.transcripts import read_kaldi_text, read_stm, write_kaldi_text
from cabintalk.jobs.command import RunOptions, run_command, step_parser
from cabintalk.jobs.step import Step, Workspace

log = logging.getLogger("cabintalk.local")


def given_turns(text: Path) -> dict[str, str]:
    """Our ids are the challenge's after the split's name and a hyphen."""
    return {key.partition("-")[2]: words for key, words in read_kaldi_text(text).items()}


def found_turns(stm: Path) -> dict[str, str]:
    speakers: defaultdict[str, dict[str, int]] = defaultdict(dict)
    texts = {}
    for turn in read_stm(stm):
        own = speakers[session := turn.session.rpartition("_")[2]]
        start, end = (round(1000 * time) for time in (turn.start, turn.start + turn.duration))
        texts[f"P{own.setdefault(turn.talker, len(own) + 1):04d}_{session}_{start:06d}-{end:06d}"] = turn.text or ""
    return texts


def main() -> None:
    parser = step_parser(__doc__, jobs=False, conf=False)
    parser.add_argument("decode", type=Path, metavar="DECODE")
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("--track", type=int, choices=[1, 2], default=1, help="default: 1")
    args = parser.parse_args()
    read, source = (given_turns, args.decode / "text") if args.track == 1 else (found_turns, args.decode / STM)

    def body(workspace: Workspace) -> None:
        texts = {key: text.replace(" ", "") for key, text in read(source).items()}  # the challenge's have no spaces
        write_kaldi_text(workspace.dir / "submission.txt", texts)
        log.info("%s: %d turns", args.out / "submission.txt", len(texts))

    Step("write_submission", args.out, inputs=[source]).run(body, RunOptions.from_args(args))


if __name__ == "__main__":
    run_command(main)
