#!/usr/bin/env python3
"""Make DATA/{train,dev,eval} from MUCS. The corpus's `test` is dev, and its blind set is eval.

Audio above 8 kHz is copied at 8 kHz, or its bandwidth would give its language away.
DATA/SET/languages/CODE is a data directory of one language.
"""

import functools
import itertools
import logging
from pathlib import Path

import mucs_layout as layout
from indic_text import foreign_letters, normalise_indic
from msgspec.structs import replace

from cabintalk.data.audio import RATE, audio_files_under, read_audio, resample, write_audio
from cabintalk.data.directory import Session, write_data_dir
from cabintalk.data.manifests import Recording, Supervision, as_field, audio_path, probe_recording
from cabintalk.data.parcels import runs
from cabintalk.data.transcripts import read_kaldi_text
from cabintalk.errors import Faults, InputError, counted, indented
from cabintalk.files import write_lines
from cabintalk.jobs.command import RunOptions, run_command, step_parser
from cabintalk.jobs.step import Step, Workspace

UNEXPECTED = "unexpected_script.txt"
PARCEL_FILES = 200

log = logging.getLogger("cabintalk.local")


def read_part(part: layout.Part, is_blind: bool, faults: Faults) -> list[tuple[Supervision, Path]]:
    """Turns without their lengths. Ids get the language, if it is known, as languages share them."""
    files = {as_field(file.stem): file for file in audio_files_under(part.audio)}
    texts = {} if is_blind and not part.transcripts.exists() else read_kaldi_text(part.transcripts)
    faults.messages += [
        f"{part.transcripts}: {name} has no audio in {part.audio}; restore it" for name in texts if name not in files
    ]
    if texts:
        faults.messages += [
            f"{file} has no line in {part.transcripts}; add one" for name, file in files.items() if name not in texts
        ]
    turns = []
    for name, file in files.items():
        if name in texts or not texts:
            own, text = "_".join(filter(None, [part.language, name])), normalise_indic(texts[name]) if texts else None
            turns.append((Supervision(own, own, 0.0, 0.0, 0, text, part.language or None), file))
    return turns


def probe_files(folders: tuple[Path, Path], files: list[tuple[str, Path]]) -> list[Recording | str]:
    """Each file's recording, or its fault."""
    found: list[Recording | str] = []
    for name, file in files:
        try:
            if (recording := probe_recording(name, [file])).sampling_rate > layout.RATE:
                copy = folders[0] / audio_path(name[:2], name)
                write_audio(copy, resample(read_audio(file)[0], RATE, layout.RATE), layout.RATE)
                recording = probe_recording(name, [copy]).moved(*folders)
            found.append(recording)
        except InputError as error:
            found.append(str(error))
    return found


def write_set(split: str, parts: list[layout.Part], workspace: Workspace) -> None:
    """A damaged training file is listed and left out. One in a test set would change the score."""
    faults, sessions = Faults(), []
    turns = [own for part in parts for own in read_part(part, split == "eval", faults)]
    files = runs(((turn.id, file) for turn, file in turns), lambda _: 1, PARCEL_FILES)
    found = itertools.chain(*workspace.stream(probe_files, (workspace.dir, workspace.out), files))
    for (turn, _), recording in zip(turns, found, strict=True):
        if isinstance(recording, str):
            faults.add(recording)
        else:
            sessions.append(Session(recording, [replace(turn, duration=recording.duration)]))
    if not (sessions and split == "train"):
        faults.raise_any(parts[0].audio.parents[1])
    workspace.report_skipped(faults.messages)
    odd = [
        f"{t.id} {letters}"
        for own in sessions
        for t in own.turns
        if (letters := foreign_letters(t.text or "", t.language or ""))
    ]
    if odd:
        write_lines(workspace.dir / UNEXPECTED, odd)
        heading = f"{counted(len(odd), 'turn')} with letters of another script, kept and listed in"
        log.warning("%s %s\n%s", heading, workspace.out / UNEXPECTED, indented(odd[:5]))
    for language in {part.language for part in parts} - {""}:
        write_data_dir(
            workspace.dir / "languages" / language, (own for own in sessions if own.turns[0].language == language)
        )
    log.info("%s: %s", split, write_data_dir(workspace.dir, sessions))


def main() -> None:
    parser = step_parser(__doc__, conf=False)
    parser.add_argument("corpus", type=Path, metavar="CORPUS")
    parser.add_argument("data", type=Path, metavar="DATA")
    args = parser.parse_args()
    for split, parts in layout.find_parts(args.corpus).items():
        texts = [part.transcripts for part in parts if part.transcripts.exists()]
        media = (file for part in parts for file in audio_files_under(part.audio))
        step = Step("prepare_mucs", args.data / split, split, texts, media)
        step.run(functools.partial(write_set, split, parts), RunOptions.from_args(args))


if __name__ == "__main__":
    run_command(main)
