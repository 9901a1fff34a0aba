#!/usr/bin/env python3
"""Draw what an anchored model hears: OUT/similarity-to-the-anchor.png and OUT/context-embeddings.png.

DATA comes from `steps/mix_talkers.py --both`.
"""

from pathlib import Path

import numpy as np

from cabintalk.asr.experiment import Experiment
from cabintalk.data.anchors import ANCHOR, read_anchor
from cabintalk.data.directory import DataDir, Session
from cabintalk.data.fbank import fbank
from cabintalk.errors import InputError, require_extra
from cabintalk.jobs.command import RunOptions, run_command, step_parser
from cabintalk.jobs.step import Step, Workspace
from cabintalk.seeding import seed_for

EXAMPLES = 3
MOST_SPEAKERS, MOST_POINTS = 12, 600


def draw(experiment: Path, sessions: list[Session], folder: Path) -> None:
    import torch
    from matplotlib.figure import Figure
    from sklearn.manifold import TSNE

    from cabintalk.asr.settings import SearchSettings
    from cabintalk.asr.trained import STATE_SECONDS, TrainedRecogniser
    from cabintalk.nn.padding import pad_clips
    from cabintalk.report.plots import as_text

    recogniser = TrainedRecogniser(experiment, SearchSettings())
    if not (anchoring := recogniser.model.anchor):
        raise InputError(f"{experiment} has no auxiliary network; give an anchored model")
    figure = Figure(figsize=(4 * EXAMPLES, 4.2), layout="constrained")
    columns = figure.subplots(2, EXAMPLES, sharex="col", sharey="row", height_ratios=[1, 2]).T
    for (above, below), session in zip(columns, sessions, strict=False):
        features = fbank(session.recording.load()[0])
        contexts = recogniser.contexts([read_anchor(Path(turn.custom[ANCHOR])) for turn in session.turns])
        with torch.inference_mode():
            inputs = recogniser.model.normalised(*pad_clips([features], 1))
            cosines = (contexts @ anchoring.voices(inputs)[0].T).numpy()
        above.imshow(features.T, "magma", origin="lower", aspect="auto", extent=(0, session.recording.duration, 0, 1))
        above.set(yticks=[], title=as_text(session.recording.id))
        for name, own in zip(("primary", "background"), cosines, strict=True):
            below.plot(np.arange(len(own)) * STATE_SECONDS, own, label=f"{name} talker's anchor")
        below.set(xlabel="seconds", ylim=(-1, 1))
    columns[0, 1].set(ylabel="cosine similarity")
    columns[0, 1].legend(frameon=False, loc="lower left")
    figure.savefig(folder / "similarity-to-the-anchor.png", dpi=90)

    speakers = sorted({session.turns[0].talker for session in sessions})[:MOST_SPEAKERS]
    turns = [session.turns[0] for session in sessions if session.turns[0].talker in speakers][:MOST_POINTS]
    contexts = recogniser.contexts([read_anchor(Path(turn.custom[ANCHOR])) for turn in turns])
    points = TSNE(perplexity=min(15, len(turns) - 1), random_state=0).fit_transform(contexts.numpy())
    figure = Figure(figsize=(6.5, 5), layout="constrained")
    axes = figure.subplots(subplot_kw={"xticks": [], "yticks": [], "title": "t-SNE of unseen speakers' anchors"})
    for number, name in enumerate(speakers):
        own = points[[turn.talker == name for turn in turns]]
        axes.scatter(*own.T, marker="os"[number // 10], label=as_text(f"speaker {name}"))
    figure.legend(loc="outside right center", fontsize="small", frameon=False)
    figure.savefig(folder / "context-embeddings.png", dpi=90)


def main() -> None:
    parser = step_parser(__doc__, jobs=False, conf=False)
    parser.add_argument("exp", type=Path, metavar="EXP")
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("out", type=Path, metavar="OUT")
    args = parser.parse_args()
    require_extra("recipes", "sklearn")
    data = DataDir(args.data)

    def body(workspace: Workspace) -> None:
        sessions = [session for session in data.sessions() if len(session.turns) == 2]
        if len(sessions) < 2:
            raise InputError(f"{args.data} has too few mixtures with two turns; mix with --both")
        apart = max(session.turns[0].custom["shift"] for session in sessions)  # where talkers are easiest to see
        chosen = [session for session in sessions if session.turns[0].custom["shift"] == apart]
        draw(args.exp, sorted(chosen, key=lambda own: seed_for(own.recording.id)), workspace.dir)

    inputs = [*Experiment(args.exp).files, *data.manifests]
    Step("plot_anchors", args.out, None, inputs).run(body, RunOptions.from_args(args))


if __name__ == "__main__":
    run_command(main)
