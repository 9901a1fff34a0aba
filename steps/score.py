#!/usr/bin/env python3
"""Score a hypothesis against a reference, and print one JSON object.

wer    words; letter case, punctuation and <tags> do not count
cer    as ICMC-ASR Track I: Chinese characters, and runs of Latin letters; numbers are spelled out
cpwer  who said what, in words, under the best matching of speakers
cpcer  the same in characters, as Track II
der    diarization error rate, in seconds of speaker time
eer    equal error rate, and minDCF

wer and cer read Kaldi text, icefall's recogs, or a .ctm file whose ids are utterances. cpwer and cpcer read STM,
and der RTTM. eer reads a labelled trial list, and lines of `enrolment test score`.
accuracy reads lines of an id and its label, and gives the share that is right.
"""

import json
from pathlib import Path
from typing import get_args

from cabintalk.jobs.command import plain_parser, run_command
from cabintalk.scoring.attribution import Order
from cabintalk.scoring.diarization import Regions
from cabintalk.scoring.metrics import METRICS, score_files


def main() -> None:
    parser = plain_parser(__doc__)
    parser.add_argument("metric", choices=METRICS)
    parser.add_argument("ref", type=Path, metavar="REF")
    parser.add_argument("hyp", type=Path, metavar="HYP")
    parser.add_argument("--against", type=Path, metavar="HYP", help="add the paired difference from this system")
    parser.add_argument("--collar", type=float, default=0.0, help="der: seconds unscored on each side of a boundary")
    parser.add_argument("--uem", type=Path, metavar="FILE", help="der: the spans to score (default: all time)")
    parser.add_argument("--regions", choices=get_args(Regions), default="all", help="der: by reference speakers")
    parser.add_argument("--order", choices=get_args(Order), default="time", help="cpwer, cpcer: of a speaker's turns")
    args = parser.parse_args()
    if not 0 <= args.collar <= 100:
        parser.error("--collar must be between 0 and 100 seconds")
    options = args.collar, args.uem, args.regions, args.order
    scored = score_files(args.metric, args.ref, args.hyp, *options)
    summary = scored.summary()
    if args.against:
        summary["against"] = scored.against(score_files(args.metric, args.ref, args.against, *options))._asdict()
    print(json.dumps(summary))


if __name__ == "__main__":
    run_command(main)
