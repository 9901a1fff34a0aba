#!/usr/bin/env python3
"""Draw the DET curves of several systems on one labelled trial list. FIGURE ends in .png, .svg or .pdf."""

from pathlib import Path

from cabintalk.data.trials import read_scores, read_trials, scores_file
from cabintalk.jobs.command import plain_parser, run_command
from cabintalk.scoring.detection import Detection


def main() -> None:
    parser = plain_parser(__doc__)
    parser.add_argument("trials", type=Path, metavar="TRIALS")
    parser.add_argument("scores", type=Path, nargs="+", metavar="SCORES", help="score files, or folders of one")
    parser.add_argument("figure", type=Path, metavar="FIGURE")
    args = parser.parse_args()
    if args.figure.suffix.lower() not in (".png", ".svg", ".pdf"):
        parser.error("the last argument is the figure to write, and ends in .png, .svg or .pdf")
    from cabintalk.report.plots import det_figure

    trials = read_trials(args.trials)
    names = [path.name for path in args.scores]
    names = names if len(set(names)) == len(names) else list(map(str, args.scores))
    curves = [Detection.of(trials, read_scores(scores_file(path))).curve for path in args.scores]
    det_figure(dict(zip(names, curves, strict=True))).savefig(args.figure, dpi=120)


if __name__ == "__main__":
    run_command(main)
