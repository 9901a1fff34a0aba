#!/usr/bin/env python3
"""Score a hypothesis against a reference, and print one JSON object.

wer  words; letter case, punctuation and <tags> do not count
cer  as ICMC-ASR Track I: Chinese characters, and runs of Latin letters; numbers are spelled out

Both read Kaldi text files: an id and its words on each line.
"""

import json
from pathlib import Path

from cabintalk.data.transcripts import read_kaldi_text
from cabintalk.jobs.command import plain_parser, run_command
from cabintalk.scoring.error_rate import TOKENISERS, score


def main() -> None:
    parser = plain_parser(__doc__)
    parser.add_argument("metric", choices=list(TOKENISERS))
    parser.add_argument("ref", type=Path, metavar="REF")
    parser.add_argument("hyp", type=Path, metavar="HYP")
    parser.add_argument("--against", type=Path, metavar="HYP", help="add the paired difference from this system")
    args = parser.parse_args()
    references = read_kaldi_text(args.ref)
    scored = score(args.metric, references, read_kaldi_text(args.hyp), args.ref)
    summary = scored.summary()
    if args.against:
        other = score(args.metric, references, read_kaldi_text(args.against), args.ref)
        summary["against"] = scored.against(other)._asdict()
    print(json.dumps(summary))


if __name__ == "__main__":
    run_command(main)
