#!/usr/bin/env python3
"""Make DATA/{train,dev,eval} from LibriSpeech: all the training parts that are there, dev-clean and test-clean."""

import functools
import logging
from pathlib import Path

from cabintalk.data.directory import write_data_dir
from cabintalk.data.lhotse_recipes import as_sessions, reading
from cabintalk.errors import InputError
from cabintalk.jobs.command import RunOptions, run_command, step_parser
from cabintalk.jobs.step import Step, Workspace

SETS = {
    "train": ("train-clean-100", "train-clean-360", "train-other-500"),
    "dev": ("dev-clean",),
    "eval": ("test-clean",),
}

log = logging.getLogger("cabintalk.local")


def find_parts(corpus: Path) -> dict[str, list[Path]]:
    root = corpus / "LibriSpeech" if (corpus / "LibriSpeech").is_dir() else corpus
    found = {name: [root.resolve() / own for own in parts if (root / own).is_dir()] for name, parts in SETS.items()}
    if missing := [SETS[name][0] for name, parts in found.items() if not parts]:
        raise InputError(f"{corpus} has no {' or '.join(missing)}; give the folder that holds LibriSpeech's parts")
    return found


def write_set(parts: list[Path], workspace: Workspace) -> None:
    from lhotse.recipes import prepare_librispeech

    with reading(parts[0].parent, "LibriSpeech") as warnings:
        found = prepare_librispeech(corpus_dir=parts[0].parent, dataset_parts=[part.name for part in parts])
    workspace.report_skipped(warnings)
    log.info("%s: %s", workspace.out.name, write_data_dir(workspace.dir, as_sessions(found.values())))


def main() -> None:
    parser = step_parser(__doc__, jobs=False, conf=False)
    parser.add_argument("corpus", type=Path, metavar="CORPUS")
    parser.add_argument("data", type=Path, metavar="DATA")
    args = parser.parse_args()
    for name, parts in find_parts(args.corpus).items():
        media = (file for part in parts for file in sorted(part.glob("*/*/*")))
        step = Step("prepare_librispeech", args.data / name, media=media)
        step.run(functools.partial(write_set, parts), RunOptions.from_args(args))


if __name__ == "__main__":
    run_command(main)
