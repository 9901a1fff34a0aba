#!/usr/bin/env python3
"""Draw one utterance as each DATA has it, one above another: OUT/spectrograms.png. The first DATA chooses it."""

from pathlib import Path

from cabintalk.data.directory import DataDir
from cabintalk.data.fbank import fbank
from cabintalk.errors import InputError
from cabintalk.jobs.command import RunOptions, run_command, step_parser
from cabintalk.jobs.step import RECORD, Step, Workspace

RANGE = 11.5  # nats: 50 dB


def main() -> None:
    parser = step_parser(__doc__, jobs=False, conf=False)
    parser.add_argument("data", type=Path, nargs="+", metavar="DATA")
    parser.add_argument("out", type=Path, metavar="OUT")
    args = parser.parse_args()
    sources = [DataDir(folder) for folder in args.data]

    def body(workspace: Workspace) -> None:
        from matplotlib.figure import Figure

        from cabintalk.report.plots import as_text

        # As in the paper, a recording from the street.
        turns = sources[0].turns()
        name = max(turns, key=lambda own: (own.id.endswith("STR_REAL"), min(own.duration, 5))).id
        figure = Figure(figsize=(9, 1.7 * len(sources) + 0.6), layout="constrained")
        rows = figure.subplots(len(sources), sharex=True, squeeze=False)[:, 0]
        for axes, source in zip(rows, sources, strict=True):
            if not (found := next((own for own in source.recorded_turns() if own[1].id == name), None)):
                raise InputError(f"{source.path} lacks {name}; give enhancements of one set")
            mels = fbank(found[0].load_turn(found[1])).T
            shown = {"extent": (0, found[1].duration, 0, len(mels)), "vmin": mels.max() - RANGE}
            axes.imshow(mels, "magma", origin="lower", aspect="auto", **shown)
            axes.set(title=as_text(source.path.name), ylabel="mel bin")
        rows[-1].set(xlabel=as_text(f"seconds of {name}"))
        figure.savefig(workspace.dir / "spectrograms.png", dpi=90)

    inputs = [path for source in sources for path in (*source.manifests, source.path / RECORD) if path.exists()]
    Step("plot_spectrograms", args.out, None, inputs).run(body, RunOptions.from_args(args))


if __name__ == "__main__":
    run_command(main)
