#!/usr/bin/env python3
"""Make data directories from CN-Celeb 1 and, if CORPUS holds it too, CN-Celeb 2.

DATA/train and DATA/dev share the listed training speakers. DATA/dev and DATA/eval each get `trials`, and
DATA/eval gets `enrolments` under the chosen protocol.
"""

import functools
import itertools
import logging
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cnceleb_layout as layout
import numpy as np

from cabintalk.config import Count, Settings, Share, load_settings
from cabintalk.data.audio import audio_files_under
from cabintalk.data.directory import Session, write_data_dir
from cabintalk.data.lines import read_columns
from cabintalk.data.manifests import Recording, Supervision, as_field, probe_recording
from cabintalk.data.parcels import runs
from cabintalk.data.trials import read_enrolments, read_trials
from cabintalk.errors import Faults, InputError
from cabintalk.files import write_lines
from cabintalk.jobs.command import RunOptions, run_command, step_parser
from cabintalk.jobs.step import Step, Workspace
from cabintalk.seeding import seed_for
from cabintalk.speaker.settings import Protocol

PARCEL_FILES = 1000
log = logging.getLogger("cabintalk.local")


class ReaderSettings(Settings, frozen=True):
    enrolment: Protocol = "mean"
    dev_speakers: Share = 0.15  # of the training speakers, since the corpus has no dev trials
    dev_utterances: Count = 20  # of each, at most; every pair of them is a trial


class Entry(NamedTuple):
    id: str
    file: Path
    speaker: str


def training_entries(first: Path, second: Path | None) -> dict[str, list[Entry]]:
    """By speaker. `data/` also holds the evaluation speakers, so only the listed ones are read."""
    speakers, faults = {}, Faults()
    tested = {name.split("-")[0] for name in read_enrolments(first / layout.ENROL_MAP)}
    for release, listing in (first, layout.FIRST_SPEAKERS), (second, layout.SECOND_SPEAKERS):
        if release is None:
            continue
        for line, (name, *_) in read_columns(release / listing)[1]:
            files = audio_files_under(release / "data" / name)
            speakers[name] = list(
                {file.stem: Entry(as_field(f"{name}/{file.stem}"), file, name) for file in files}.values()
            )
            if name in tested or not files:
                problem = (
                    "is an evaluation speaker; remove the line" if files else "has no audio; unpack the corpus again"
                )
                faults.add(f"{release / listing}:{line}: {name} {problem}")
    faults.raise_any(first.parent)
    return speakers


def evaluation_entries(first: Path, enrolments: dict[str, list[str]], folder: str) -> Iterator[Entry]:
    """Ids are the lists' own names, so that a score file is a submission as it stands."""
    trials = read_trials(first / layout.TRIALS)
    enrolled, tested = ([trials.names[index] for index in np.unique(side)] for side in trials.pairs.T)
    if unknown := [name for name in enrolled if name not in enrolments]:
        raise InputError(
            f"{trials.path} names {', '.join(unknown[:5])}, which no enrolment list has; restore the lists"
        )
    members = {member: name for name, own in enrolments.items() for member in own}
    yield from (Entry(member, _audio(first / folder / member), name.split("-")[0]) for member, name in members.items())
    yield from (Entry(name, _audio(first / "eval" / name), Path(name).name.split("-")[0]) for name in tested)


def _audio(listed: Path) -> Path:
    """The lists say .wav, which only the first release had."""
    return listed if listed.exists() else listed.with_suffix(".flac")


def probe_entries(_: None, entries: list[Entry]) -> list[Recording | str]:
    """A recording for each, or what is wrong with it."""
    found: list[Recording | str] = []
    for entry in entries:
        try:
            found.append(probe_recording(entry.id, [entry.file]))
        except InputError as error:
            found.append(str(error))
    return found


def write_entries(workspace: Workspace, entries: list[Entry], may_skip: bool) -> list[Entry]:
    """A damaged training file is listed and left out. One in the evaluation set would change the score."""
    results = workspace.stream(probe_entries, None, runs(entries, lambda _: 1, PARCEL_FILES))
    faults, sessions, kept = Faults(), [], []
    for entry, found in zip(entries, itertools.chain(*results), strict=True):
        if isinstance(found, str):
            faults.add(found)
        else:
            sessions.append(
                Session(found, [Supervision(entry.id, entry.id, 0.0, found.duration, speaker=entry.speaker)])
            )
            kept.append(entry)
    if not (may_skip and sessions):
        faults.raise_any(workspace.out.name)
    workspace.report_skipped(faults.messages)
    log.info("%s: %s", workspace.out.name, write_data_dir(workspace.dir, sessions))
    return kept


def prepare(corpus: Path, data: Path, settings: ReaderSettings, options: RunOptions) -> None:
    first, second = layout.find_releases(corpus.resolve())
    speakers = training_entries(first, second)
    names = sorted(speakers, key=seed_for)
    held_out = max(2, round(settings.dev_speakers * len(names)))
    train = [entry for name in names[held_out:] for entry in speakers[name]]
    dev = [
        entry
        for name in names[:held_out]
        for entry in sorted(speakers[name], key=lambda e: seed_for(e.id))[: settings.dev_utterances]
    ]
    listing, folder = (layout.ENROL_MAP, "data") if settings.enrolment == "mean" else (layout.ENROL_LIST, "eval")

    def write_train(workspace: Workspace) -> None:
        write_entries(workspace, train, may_skip=True)

    def write_dev(workspace: Workspace) -> None:
        pairs = itertools.combinations(write_entries(workspace, dev, may_skip=True), 2)
        write_lines(workspace.dir / "trials", (f"{a.id} {b.id} {int(a.speaker == b.speaker)}" for a, b in pairs))

    def write_eval(workspace: Workspace) -> None:
        enrolments = read_enrolments(first / listing)
        write_entries(workspace, list(evaluation_entries(first, enrolments, folder)), may_skip=False)
        write_lines(workspace.dir / "enrolments", (" ".join([name, *own]) for name, own in enrolments.items()))
        write_lines(workspace.dir / "protocol", [settings.enrolment])
        shutil.copyfile(first / layout.TRIALS, workspace.dir / "trials")

    step = functools.partial(Step, "prepare_cnceleb")
    step(data / "train", media=[entry.file for entry in train]).run(write_train, options)
    step(data / "dev", media=[entry.file for entry in dev]).run(write_dev, options)
    lists, audio = [first / listing, first / layout.TRIALS], audio_files_under(first / "eval")
    step(data / "eval", {"enrolment": settings.enrolment}, lists, audio).run(write_eval, options)


def main() -> None:
    parser = step_parser(__doc__)
    parser.add_argument("corpus", type=Path, metavar="CORPUS")
    parser.add_argument("data", type=Path, metavar="DATA")
    args = parser.parse_args()
    prepare(args.corpus, args.data, load_settings(args.conf, ReaderSettings), RunOptions.from_args(args))


if __name__ == "__main__":
    run_command(main)
