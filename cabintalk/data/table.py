"""Speech folders: `utterances.tsv` and the audio that it names."""

import logging
from collections.abc import Iterator
from pathlib import Path

import msgspec

from cabintalk.data.anchors import ANCHOR
from cabintalk.data.directory import Session, write_data_dir
from cabintalk.data.lines import MARKS, cells, read_lines
from cabintalk.data.manifests import Supervision, as_field, probe_recording
from cabintalk.data.text import composed, normalise
from cabintalk.errors import Faults, InputError
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.step import Step, Workspace

TABLE = "utterances.tsv"
COLUMNS = ("id", "audio", "speaker", "language", "text")
SEPARATORS = f"{MARKS}|"

log = logging.getLogger(__name__)


class Utterance(msgspec.Struct, frozen=True):
    id: str
    audio: Path
    speaker: str
    language: str
    text: str  # as written; empty if untranscribed
    split: str = ""
    gender: str = ""
    place: str = ""  # file:line
    anchor: Path | None = None  # a clip of the talker whom an anchored recogniser is to follow


def table_path(source: Path) -> Path:
    return source / TABLE if source.is_dir() else source


def read_table(source: Path) -> list[Utterance]:
    """The rows of a table, or of the one in a folder, sorted by id."""
    path, faults = table_path(source), Faults()
    folder = path.parent.resolve()
    utterances: dict[str, Utterance] = {}
    speakers: dict[str, str] = {}
    for place, row in _rows(path, faults):
        if empty := [name for name in ("id", "audio", "speaker") if not row[name]]:
            faults.add(f"{place}: no {' or '.join(empty)}; fill it in")
            continue
        row["speaker"] = composed(row["speaker"])
        key, speaker = as_field(row["id"]), as_field(row["speaker"])
        if key in utterances:
            faults.add(f"{place}: the id {key} is also at {utterances[key].place}; rename one")
        if speakers.setdefault(speaker, row["speaker"]).split() != row["speaker"].split():
            faults.add(f"{place}: speakers {row['speaker']!r} and {speakers[speaker]!r} would be one; rename one")
        audio, anchor = (folder / row.get(name, "").replace("\\", "/") for name in ("audio", "anchor"))
        split, gender = row.get("split", "").lower(), row.get("gender", "").lower()
        utterances[key] = Utterance(
            key,
            audio,
            speaker,
            row["language"].lower(),
            row["text"],
            split,
            gender,
            place,
            anchor if row.get("anchor") else None,
        )
    faults.raise_any(path)
    if not utterances:
        raise InputError(f"{path}: no rows below the header; add one for each utterance")
    return [utterances[key] for key in sorted(utterances)]


def _rows(path: Path, faults: Faults) -> Iterator[tuple[str, dict[str, str]]]:
    """Cells by column name. The header is the first line that names the columns; a title may precede it."""
    lines = iter(read_lines(path))
    headers = ((separator, cells(line.lower(), separator)) for _, line in lines for separator in SEPARATORS)
    separator, header = next((found for found in headers if {"id", "audio"} <= set(found[1])), ("", []))
    if missing := [name for name in COLUMNS if header.count(name) != 1]:
        raise InputError(f"{path}: the header needs one column each for {', '.join(missing)}, separated by tabs")
    needed = 1 + max(header.index(name) for name in (*COLUMNS[:-1], "split") if name in header)
    for number, line in lines:
        row = cells(line, separator)
        if not any(row) or [cell.lower() for cell in row] == header:
            continue
        if len(row) < needed or any(row[len(header) :]):
            faults.add(f"{path}:{number}: {len(row)} cells under {len(header)} columns; check the separators")
        else:
            yield f"{path}:{number}", dict(zip(header, row + [""] * len(header), strict=False))


def probe_utterances(utterances: list[Utterance], faults: Faults) -> list[Session]:
    """One recording and one turn for each utterance whose audio is sound."""
    sessions = []
    for utterance in utterances:
        try:
            recording = probe_recording(utterance.id, [utterance.audio])
        except InputError as error:
            faults.add(f"{utterance.place}: {error}")
            continue
        turn = Supervision(
            utterance.id,
            recording.id,
            0.0,
            recording.duration,
            channel=recording.channel,
            text=normalise(utterance.text, utterance.language) if utterance.text else None,
            language=utterance.language or None,
            speaker=utterance.speaker,
            gender=utterance.gender or None,
            custom={ANCHOR: str(utterance.anchor)} if utterance.anchor else {},
        )
        sessions.append(Session(recording, [turn]))
    return sessions


def spoken_rows(source: Path, workspace: Workspace) -> list[Utterance]:
    """For a step that makes a stand-in: the rows that have words. Any unreadable audio stops it."""
    probe_utterances(utterances := read_table(source), faults := Faults())
    faults.raise_any(f"{table_path(source)}, {len(utterances)} rows")
    spoken = {own.id: own for own in utterances if normalise(own.text, own.language)}
    workspace.report_skipped([f"{own.place}: {own.id} has no text" for own in utterances if own.id not in spoken])
    return list(spoken.values())


def import_table(source: Path, out: Path, split: str | None, skip_bad: bool, options: RunOptions) -> None:
    """The step: a data directory from a table, or from those of its rows that are in `split`."""
    path, utterances = table_path(source), read_table(source)
    if split is not None:
        splits = sorted({utterance.split for utterance in utterances} - {""})
        utterances = [utterance for utterance in utterances if utterance.split == split.lower()]
        if not utterances:
            raise InputError(f"{path}: no row has the split {split!r}; it has {', '.join(splits) or 'no splits'}")

    def body(workspace: Workspace) -> None:
        faults = Faults()
        sessions = probe_utterances(utterances, faults)
        if not (skip_bad and sessions):
            faults.raise_any(f"{path}, {len(utterances)} rows", "Mend them, or pass --skip-bad to leave them out.")
        workspace.report_skipped(faults.messages)
        log.info("%s: %s", out, write_data_dir(workspace.dir, sessions))

    settings = {"split": split, "skip_bad": skip_bad}
    Step("import_data", out, settings, [path], [utterance.audio for utterance in utterances]).run(body, options)
