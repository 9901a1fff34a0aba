#!/usr/bin/env python3
"""Score a trial list into OUT/scores, as lines of `enrolment test score`.

TRIALS has lines of `enrolment test`, with or without a label. Both names must be in EMBEDDINGS.

as-norm      standardise by the closest training impostors of the enrolment and of the test
z-norm       standardise by the enrolment's scores against all of them
standardise  give the whole list zero mean and unit variance
"""

from pathlib import Path
from typing import get_args

from cabintalk.config import load_settings
from cabintalk.jobs.command import RunOptions, run_command, step_parser
from cabintalk.speaker.settings import Norm, TrialSettings
from cabintalk.speaker.trials import score_trials


def main() -> None:
    parser = step_parser(__doc__, jobs=False)
    parser.add_argument("embeddings", type=Path, metavar="EMBEDDINGS")
    parser.add_argument("trials", type=Path, metavar="TRIALS")
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("--norm", choices=get_args(Norm), help="default: as-norm")
    args = parser.parse_args()
    settings = load_settings(args.conf, TrialSettings, norm=args.norm)
    score_trials(args.embeddings, args.trials, args.out, settings, RunOptions.from_args(args))


if __name__ == "__main__":
    run_command(main)
