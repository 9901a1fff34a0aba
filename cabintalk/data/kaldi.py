"""Kaldi data directories."""

import logging
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import msgspec

from cabintalk.data.directory import Session, write_data_dir
from cabintalk.data.lines import read_lines
from cabintalk.data.manifests import Recording, Supervision, as_file_name, fit_turn, probe_recording
from cabintalk.data.text import guess_language, normalise
from cabintalk.errors import Faults, InputError, counted
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.step import Step, Workspace
from cabintalk.seeding import seed_for

TABLES = ("wav.scp", "segments", "text", "utt2spk", "utt2lang", "spk2gender")
log = logging.getLogger(__name__)


class Entry(NamedTuple):
    key: str
    value: str
    place: str  # file:line


def import_kaldi(
    source: Path, out: Path, language: str | None, run_pipes: bool, skip_bad: bool, options: RunOptions
) -> None:
    """The step. What a `wav.scp` pipe writes is kept in OUT/audio."""
    if not (source / "wav.scp").is_file():
        raise InputError(f"{source} has no wav.scp; give a Kaldi data directory")
    files, faults = [source / name for name in TABLES if (source / name).is_file()], Faults()
    tables = defaultdict(dict, {file.name: _read_table(file, faults) for file in files})
    faults.raise_any(source)
    entries = [
        own if own.value.endswith("|") else own._replace(value=str(_locate(own.value, source)))
        for own in tables["wav.scp"].values()
    ]
    if (pipes := [own for own in entries if own.value.endswith("|")]) and not run_pipes:
        raise InputError(
            f"{pipes[0].place}: {counted(len(pipes), 'line')} of wav.scp would run commands, such as "
            f"`{pipes[0].value[:200]}`; if you trust them, pass --run-pipes"
        )

    def body(workspace: Workspace) -> None:
        found = workspace.map(probe_entry, (workspace.dir, workspace.out, Path.cwd()), entries, [1.0] * len(entries))
        faults.messages += [own for own in found if isinstance(own, str)]
        sessions = _sessions({own.id: own for own in found if isinstance(own, Recording)}, tables, language, faults)
        if not (skip_bad and sessions):
            faults.raise_any(source, "Mend them, or pass --skip-bad to leave them out.")
        workspace.report_skipped(faults.messages)
        log.info("%s: %s", out, write_data_dir(workspace.dir, sessions))

    media = [Path(own.value) for own in entries if not own.value.endswith("|")]
    Step("import_data", out, {"kaldi": language, "skip_bad": skip_bad}, files, media).run(body, options)


def _read_table(path: Path, faults: Faults) -> dict[str, Entry]:
    table: dict[str, Entry] = {}
    for number, line in read_lines(path):
        key, *rest = line.split(maxsplit=1)
        if key in table:
            faults.add(f"{path}:{number}: {key} is also at {table[key].place}; keep one line for it")
        table[key] = Entry(key, "".join(rest).strip(), f"{path}:{number}")
    return table


def _locate(listed: str, source: Path) -> Path:
    """Kaldi's relative paths start at the recipe's folder, which is somewhere above the data directory."""
    candidates = [folder / listed for folder in (Path.cwd(), source.resolve(), *source.resolve().parents)]
    return next((path for path in candidates if path.is_file()), candidates[0])


def probe_entry(folders: tuple[Path, Path, Path], entry: Entry) -> Recording | str:
    """The recording, or what is wrong with it."""
    partial, out, working = folders
    try:
        if not entry.value.endswith("|"):
            return probe_recording(entry.key, [Path(entry.value)])
        (file := partial / "audio" / f"{as_file_name(entry.key)[:80]}.{seed_for(entry.key):x}.wav").parent.mkdir(
            exist_ok=True
        )
        with file.open("wb") as audio:
            command = ["bash", "-o", "pipefail", "-c", entry.value[:-1]]
            ran = subprocess.run(
                command, stdout=audio, stderr=subprocess.PIPE, cwd=working, text=True, errors="replace"
            )
        if ran.returncode:
            raise InputError(f"the command failed ({ran.stderr.strip()[-200:]}); make it work in a shell")
        return probe_recording(entry.key, [file]).moved(partial, out)
    except InputError as error:
        return f"{entry.place}: {error}"


def _sessions(
    recordings: dict[str, Recording], tables: dict[str, dict[str, Entry]], language: str | None, faults: Faults
) -> list[Session]:
    whole = {key: own._replace(value=f"{key} 0 -1") for key, own in tables["wav.scp"].items()}
    segments, turns = tables["segments"] or whole, defaultdict(list)
    for entry in segments.values():
        try:
            name, start, end = entry.value.split()[:3]
            if name not in tables["wav.scp"]:
                raise InputError(f"wav.scp has no recording {name}; add it")
            if recording := recordings.get(name):
                turns[name].append(_turn(entry.key, recording, float(start), float(end), tables, language))
        except (ValueError, OverflowError):
            faults.add(f"{entry.place}: expected an id, a recording, and its start and end in seconds")
        except InputError as error:
            faults.add(f"{entry.place}: {error}")
    for key in tables["text"].keys() - segments.keys():
        faults.add(f"{tables['text'][key].place}: {key} has text but no audio; add it to segments or wav.scp")
    return [Session(recording, turns[name]) for name, recording in recordings.items()]


def _turn(
    key: str, recording: Recording, start: float, end: float, tables: dict[str, dict[str, Entry]], language: str | None
) -> Supervision:
    def value(table: str, name: str | None) -> str | None:
        return tables[table][name].value if name in tables[table] else None

    text, speaker = value("text", key), value("utt2spk", key)
    language = language or value("utt2lang", key) or guess_language(text or "")
    duration = round((recording.duration if end < 0 else end) - start, 8)
    turn = Supervision(
        key, recording.id, start, duration, recording.channel, text and normalise(text, language), language
    )
    return fit_turn(msgspec.structs.replace(turn, speaker=speaker, gender=value("spk2gender", speaker)), recording)
