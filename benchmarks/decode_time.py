#!/usr/bin/env python3
"""CPU time that each of our own models takes on the same turns: reading audio and anchors, features, model and search.

Loading the model is left out. Each takes the least of several runs, which alternate.
"""

import functools
import itertools
import logging
from pathlib import Path

from measure import cpu_time, use_one_thread

from cabintalk.asr.decode import DecodeJob, decode_turns, find_model
from cabintalk.asr.experiment import Experiment
from cabintalk.asr.settings import SearchSettings
from cabintalk.config import load_settings
from cabintalk.data.directory import DataDir
from cabintalk.data.parcels import pack
from cabintalk.jobs.command import plain_parser, run_command
from cabintalk.report.table import markdown_table

RUNS, MOST_TURNS = 5, 300


def main() -> None:
    parser = plain_parser(__doc__)
    parser.add_argument("models", type=Path, nargs="+", metavar="EXP")
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--conf", type=Path, metavar="FILE", help="as for steps/decode.py")
    args = parser.parse_args()
    use_one_thread()
    logging.disable(logging.INFO)
    settings, turns = load_settings(args.conf, SearchSettings), DataDir(args.data).recorded_turns()
    parcels = [
        own for own, _ in pack(itertools.islice(turns, MOST_TURNS), find_model(str(args.models[0])).parcel_seconds)
    ]

    def decode(folder: Path) -> None:
        job = DecodeJob(find_model(str(folder)), settings, Experiment(folder).settings.model.needs_anchor)
        for parcel in parcels:
            decode_turns(job, parcel)

    runs = [[cpu_time(functools.partial(decode, folder))[1] for folder in args.models] for _ in range(1 + RUNS)]
    least = [min(own) for own in zip(*runs[1:], strict=True)]
    lines = [
        [folder.name, f"{own:.2f}", f"{own / least[0]:.2f}"] for folder, own in zip(args.models, least, strict=True)
    ]
    print(markdown_table(["model", "CPU s", f"times {args.models[0].name}'s"], lines))


if __name__ == "__main__":
    run_command(main)
