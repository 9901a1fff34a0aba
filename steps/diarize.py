#!/usr/bin/env python3
"""Find who spoke when. OUT is a data directory of the found turns, with OUT/rttm. IN's own turns are not read.

clustering  by space on an array, and by voice on one channel; needs no model
ts-vad      clustering, then passes of a model from steps/train_diarizer.py
iva         the ICMC-ASR baseline: a VAD on each AuxIVA output, keeping the two with most speech
"""

from pathlib import Path
from typing import get_args

from cabintalk.config import load_settings
from cabintalk.diarization.diarize import diarize
from cabintalk.diarization.settings import DiarizeSettings, Method
from cabintalk.jobs.command import RunOptions, run_command, step_parser


def main() -> None:
    parser = step_parser(__doc__)
    parser.add_argument("source", type=Path, metavar="IN")
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("--model", type=Path, metavar="EXP", help="a diarizer, or a speaker model for clustering")
    parser.add_argument("--method", choices=get_args(Method), help="default: ts-vad with a diarizer, else clustering")
    parser.add_argument("--speakers", type=int, metavar="N", help="in each session (default: counted)")
    parser.add_argument("--device", choices=["cpu", "cuda"], help="of the model (default: cpu)")
    args = parser.parse_args()
    settings = load_settings(args.conf, DiarizeSettings, method=args.method, speakers=args.speakers, device=args.device)
    diarize(args.source, args.out, args.model, settings, RunOptions.from_args(args))


if __name__ == "__main__":
    run_command(main)
