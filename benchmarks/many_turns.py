#!/usr/bin/env python3
"""Time and memory of splitting, filtering and reaching the first training batch, with millions of turns.

The turns share one synthetic recording's audio and features. Each part runs as a process of its own.
"""

import itertools
import sys
from pathlib import Path

import numpy as np
from measure import run_process
from msgspec.structs import replace

from cabintalk.asr.settings import AsrSettings
from cabintalk.asr.train import train_asr
from cabintalk.config import load_settings
from cabintalk.data.audio import RATE, write_audio
from cabintalk.data.batching import Source
from cabintalk.data.directory import DataDir, turn_writer
from cabintalk.data.features import CUTS, FeatureSettings, make_features, write_cuts
from cabintalk.data.manifests import Supervision, probe_recording
from cabintalk.files import read_jsonl, write_json, write_jsonl
from cabintalk.jobs.command import RunOptions, plain_parser, positive_int, run_command
from cabintalk.jobs.step import RECORD, Workspace
from cabintalk.pipelines.pseudo.label import LABELS, Label, filter_labels
from cabintalk.pipelines.pseudo.settings import FilterSettings
from cabintalk.pipelines.pseudo.split import split_pools
from cabintalk.report.table import markdown_table

TURNS_EACH = 100  # of a recording
TEXT = "今天天气很好我们出发"
MINI = Path(__file__).resolve().parents[1] / "conf" / "asr" / "mini.yaml"


def write_pool(work: Path, name: str, turns: int) -> None:
    recording = probe_recording("", [work / "sound.wav"])
    with turn_writer(work / name) as write:
        for at in range(turns):
            own = replace(recording, id=f"r{at // TURNS_EACH:07d}")
            write(own, Supervision(f"t{at:08d}", own.id, 0.0, 2 + at % 20 / 10, text=TEXT, language="zh"))


def prepare(work: Path, turns: int) -> None:
    write_audio(work / "sound.wav", 0.1 * np.random.default_rng(0).standard_normal(4 * RATE))
    write_pool(work, "pool", turns)
    write_pool(work, "few", 20)
    labels = (Label(own.id, TEXT, at % 10 / 9, 1.0, 4.0) for at, own in enumerate(DataDir(work / "pool").turns()))
    write_jsonl(work / "labels" / LABELS, labels)
    write_json(work / "labels" / RECORD, {})
    make_features(work / "few", work / "dev", FeatureSettings(), RunOptions())
    cuts = itertools.islice(itertools.cycle(read_jsonl(work / "dev" / CUTS, dict)), turns)
    (work / "train").mkdir(exist_ok=True)
    write_cuts(Workspace(work / "train", work, RunOptions()), (own | {"id": str(at)} for at, own in enumerate(cuts)))


def first_batch(work: Path) -> None:
    """The whole step, but its job runs here and ends at the first update."""
    from unittest import mock

    from cabintalk.training.trainer import Trainer

    with (
        mock.patch.object(Workspace, "map", lambda _, task, job, *__: [task(job, None)]),
        mock.patch.object(Trainer, "_update", lambda *_: sys.exit(0)),
    ):
        train_asr([Source(work / "train")], work / "dev", work / "exp", load_settings(MINI, AsrSettings), RunOptions(1))


def main() -> None:
    parser = plain_parser(__doc__)
    parser.add_argument("work", type=Path, metavar="WORK", help="a new folder")
    parser.add_argument("--turns", type=positive_int, default=10_000_000, help="default: ten million")
    parser.add_argument("--part", help="run only this one, in this process")
    args = parser.parse_args()
    work, options = args.work.resolve(), RunOptions()
    parts = {
        "preparing": lambda: prepare(work, args.turns),
        "splitting": lambda: split_pools([work / "pool"], work / "batches", (1, 1, 1), options),
        "filtering": lambda: filter_labels(work / "pool", work / "labels", work / "kept", FilterSettings(), options),
        "first batch": lambda: first_batch(work),
    }
    if args.part:
        parts[args.part]()
        return
    costs = {
        name: run_process([sys.executable, __file__, work, "--turns", args.turns, "--part", name]) for name in parts
    }
    lines = [[name, *(f"{own:.0f}" for own in cost)] for name, cost in list(costs.items())[1:]]
    print(markdown_table([f"{args.turns:,} turns", "wall s", "CPU s", "MB"], lines))


if __name__ == "__main__":
    run_command(main)
