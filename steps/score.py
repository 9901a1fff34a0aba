#!/usr/bin/env python3
"""Score a hypothesis against a reference, and print one JSON object.

wer  words; letter case, punctuation and <tags> do not count
cer  as ICMC-ASR Track I: Chinese characters, and runs of Latin letters; numbers are spelled out
eer  equal error rate and minDCF: REF is a labelled trial list, and HYP has lines of `enrolment test score`

wer and cer read Kaldi text files: an id and its words on each line.
"""

import json
from pathlib import Path

from cabintalk.jobs.command import plain_parser, run_command
from cabintalk.scoring.metrics import METRICS, score_files


def main() -> None:
    parser = plain_parser(__doc__)
    parser.add_argument("metric", choices=METRICS)
    parser.add_argument("ref", type=Path, metavar="REF")
    parser.add_argument("hyp", type=Path, metavar="HYP")
    parser.add_argument("--against", type=Path, metavar="HYP", help="add the paired difference from this system")
    args = parser.parse_args()
    scored = score_files(args.metric, args.ref, args.hyp)
    summary = scored.summary()
    if args.against:
        summary["against"] = scored.against(score_files(args.metric, args.ref, args.against))._asdict()
    print(json.dumps(summary))


if __name__ == "__main__":
    run_command(main)
