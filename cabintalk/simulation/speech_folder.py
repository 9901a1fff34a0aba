"""The step that has synthetic voices read their scripts into a speech folder."""

import logging
from collections.abc import Iterable
from pathlib import Path

import msgspec

from cabintalk.data.audio import write_audio
from cabintalk.data.table import COLUMNS, TABLE
from cabintalk.errors import require_extra
from cabintalk.files import write_lines
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.step import Step, Workspace
from cabintalk.simulation.espeak import Voice, speak

log = logging.getLogger(__name__)


class Script(msgspec.Struct):
    speaker: str
    language: str
    voice: Voice
    texts: list[str]
    spoken: list[str] = []  # what eSpeak is given, where that is not the texts
    columns: dict[str, str] = {}  # further ones of the table; all scripts have the same
    first: int = 0  # the number of its first utterance, for a speaker with several scripts


def synthesize_speech(scripts: Iterable[Script], out: Path, settings: object, options: RunOptions) -> None:
    """`settings` are whatever decides the scripts, which are drawn only if the step has to run."""
    require_extra("simulate", "espeakng_loader")

    def body(workspace: Workspace) -> None:
        drawn = list(scripts)
        tables = workspace.map(read_aloud, workspace.dir, drawn, [len(script.texts) for script in drawn])
        rows = [row for table in tables for row in table]
        write_lines(workspace.dir / TABLE, ["\t".join([*COLUMNS, *drawn[0].columns]), *rows])
        log.info("%s: %d utterances by %d voices", out, len(rows), len({own.speaker for own in drawn}))

    Step("synthesize_speech", out, settings).run(body, options)


def read_aloud(folder: Path, script: Script) -> list[str]:
    """Write one speaker's audio, and return their rows of the table."""
    rows, speaker = [], script.speaker
    for index, samples in enumerate(speak(script.spoken or script.texts, script.voice)):
        name = f"{speaker}-{script.first + index:04d}"
        write_audio(folder / (audio := f"audio/{speaker}/{name}.wav"), samples)
        rows.append("\t".join([name, audio, speaker, script.language, script.texts[index], *script.columns.values()]))
    return rows
