#!/usr/bin/env python3
"""Make data directories from ICMC-ASR or AISHELL-5.

Each split that is present gives DATA/<split>_far and, if it has headsets, DATA/<split>_near.
Noise recordings give DATA/noise.
"""

import functools
import logging
from pathlib import Path

import icmc_layout as layout
from icmc_reader import Split, find_sessions, read_split

from cabintalk.data.directory import write_data_dir
from cabintalk.errors import Faults
from cabintalk.jobs.command import RunOptions, positive_int, run_command, step_parser
from cabintalk.jobs.step import Step, Workspace

log = logging.getLogger("cabintalk.local")


def prepare(corpus: Path, data: Path, skip_bad: list[str], most: int | None, options: RunOptions) -> None:
    sessions = {name: folders[:most] for name, folders in find_sessions(corpus).items()}
    stand_in = layout.read_stand_in(corpus)
    language = stand_in.language if stand_in else None

    @functools.cache
    def read_corpus() -> dict[str, Split]:
        """All splits at once, so that one run lists every fault before anything is written."""
        splits, faults = {name: read_split(folders, language) for name, folders in sessions.items()}, Faults()
        for name, split in splits.items():
            if name not in skip_bad or not split.far:
                faults.messages += split.faults
        faults.raise_any(corpus, "Mend them, or name their splits after --skip-bad to leave those sessions out.")
        return splits

    def write(name: str, is_near: bool, workspace: Workspace) -> None:
        split = read_corpus()[name]
        workspace.report_skipped([f"{fault} (its session is left out)" for fault in split.faults] + split.skipped)
        log.info("%s: %s", workspace.out.name, write_data_dir(workspace.dir, split.near if is_near else split.far))

    for name, folders in sessions.items():
        files = [path for folder in folders for path in folder.files.values()]
        grids = [path for path in files if path.suffix.lower() != ".wav"]
        outputs = {name if name == layout.NOISE else f"{name}_far": False}
        if any(folder.find(layout.headset(seat), "wav") for folder in folders for seat in layout.SEATS):
            outputs[f"{name}_near"] = True
        settings = {"split": name, "language": language, "skip_bad": name in skip_bad}
        for output, is_near in outputs.items():
            media = [*files, *(folder.path for folder in folders if not folder.files)]
            step = Step("prepare_icmc", data / output, settings, grids, media)
            step.run(functools.partial(write, name, is_near), options)


def main() -> None:
    parser = step_parser(__doc__, jobs=False, conf=False)
    parser.add_argument("corpus", type=Path, metavar="CORPUS")
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument(
        "--skip-bad",
        nargs="+",
        default=[],
        choices=[*layout.SPLITS, layout.NOISE],
        metavar="SPLIT",
        help="in these splits, list and leave out sessions with a missing or damaged file",
    )
    parser.add_argument("--sessions", type=positive_int, metavar="N", help="take only the first N of each split")
    args = parser.parse_args()
    prepare(args.corpus, args.data, args.skip_bad, args.sessions, RunOptions.from_args(args))


if __name__ == "__main__":
    run_command(main)
