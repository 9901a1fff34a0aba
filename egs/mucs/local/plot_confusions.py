#!/usr/bin/env python3
"""Draw the channel study's confusion matrices from WORK/results.json: OUT/languages-in-a-swapped-channel.png."""

from pathlib import Path
from typing import Any, cast

import numpy as np

from cabintalk.files import read_json
from cabintalk.jobs.command import RunOptions, run_command, step_parser
from cabintalk.jobs.step import Step, Workspace
from cabintalk.report.results import RESULTS, rescore
from cabintalk.scoring.accuracy import Accuracy

SYSTEMS = ("B0", "C0", "L0", "L1")
REMEDIES = ("", "+denoised", "+augmented")


def draw(work: Path, path: Path) -> None:
    from matplotlib.figure import Figure

    rows = read_json(work / RESULTS, dict[str, Any])["results"]
    found = {
        row["system"]: cast(Accuracy, rescore(work, row))
        for row in rows
        if (row["set"], row["metric"]) == ("dev-swap", "accuracy")
    }
    said = sorted({true for own in found.values() for true, _ in own.pairs})
    heard = sorted({*said, *(label for own in found.values() for _, label in own.pairs)} - {""})
    figure = Figure(figsize=(3 * len(SYSTEMS), 2.7 * len(REMEDIES)), layout="constrained")
    for line, remedy in zip(figure.subplots(len(REMEDIES), len(SYSTEMS)), REMEDIES, strict=True):
        for axes, name in zip(line, (system + remedy for system in SYSTEMS), strict=True):
            if name not in found:
                axes.set_axis_off()
                continue
            counts = np.array([[found[name].pairs.count((true, label)) for label in heard] for true in said])
            shares = 100 * counts / np.maximum(1, counts.sum(1, keepdims=True))
            axes.imshow(shares, "Blues", vmin=0, vmax=100)
            for (row, column), share in np.ndenumerate(shares):
                axes.text(
                    column,
                    row,
                    f"{share:.0f}" if share else "",
                    ha="center",
                    va="center",
                    color="w" if share > 55 else "k",
                )
            axes.set_xticks(range(len(heard)), heard)
            axes.set_yticks(range(len(said)), said)
            axes.set(title=f"{name}: {100 * found[name].right.mean():.1f}%", xlabel="found", ylabel="spoken")
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = step_parser(__doc__, jobs=False, conf=False)
    parser.add_argument("work", type=Path, metavar="WORK")
    parser.add_argument("out", type=Path, metavar="OUT")
    args = parser.parse_args()

    def body(workspace: Workspace) -> None:
        draw(args.work, workspace.dir / "languages-in-a-swapped-channel.png")

    Step("plot_confusions", args.out, None, [args.work / RESULTS]).run(body, RunOptions.from_args(args))


if __name__ == "__main__":
    run_command(main)
