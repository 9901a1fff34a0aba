"""The step that trains a language model."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from cabintalk.data.directory import SUPERVISIONS, DataDir
from cabintalk.data.text import guess_language, language_code, normalise
from cabintalk.data.tokens import Tokens, Units
from cabintalk.errors import InputError
from cabintalk.files import read_text
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.step import Step, Workspace
from cabintalk.lm.model import ARPA, LANGUAGES, lm_words
from cabintalk.lm.ngram import estimate_ngram, write_arpa
from cabintalk.lm.settings import LmSettings
from cabintalk.training.launch import training_resources

log = logging.getLogger(__name__)


class Text(msgspec.Struct):
    """Each source is a data directory, or a file with one sentence a line."""

    sources: list[Path]
    units: Units
    pieces: set[str] = set()
    language: str = ""  # only the turns in this one

    def sentences(self) -> Iterator[list[str]]:
        for path in self.sources:
            if path.is_dir():
                turns = DataDir(path).turns()
                texts = (turn.text or "" for turn in turns if self.language in ("", language_code(turn.language)))
            else:
                texts = (normalise(line, guess_language(line)) for line in read_text(path).split("\n"))
            yield from filter(None, (lm_words(text, self.units, self.pieces) for text in texts))


class LstmJob(msgspec.Struct):
    settings: LmSettings
    text: Text
    folder: Path
    scratch: Path


def train_lm(
    sources: Sequence[Path],
    out: Path,
    settings: LmSettings,
    options: RunOptions,
    gpus: int = 0,
    tokens: Path | None = None,
    per_language: bool = False,
) -> None:
    """`tokens` is the `tokens.txt` that lists a recogniser's pieces."""
    if settings.units == "pieces" and not tokens:
        raise InputError("pieces belong to one recogniser; give it with --like")
    if per_language and not all(path.is_dir() for path in sources):
        raise InputError("a text file does not say its language; give data directories with --per-language")
    listed = [tokens] if tokens and settings.units == "pieces" else []

    def body(workspace: Workspace) -> None:
        whole = Text(
            [path.resolve() for path in sources],
            settings.units,
            {own for file in listed for own in Tokens.read(file).symbols},
        )
        turns = (turn for path in sources if per_language for turn in DataDir(path).turns() if turn.text)
        jobs = []
        for name in sorted({language_code(turn.language) for turn in turns} - {""}) if per_language else [""]:
            text, folder = replace(whole, language=name), workspace.dir / LANGUAGES / name if name else workspace.dir
            if next(text.sentences(), None):
                jobs.append(LstmJob(settings, text, folder, workspace.scratch / name))
        if not jobs:
            lack = "words with a language" if per_language else "words"
            raise InputError(f"{', '.join(map(str, sources))}: no {lack} to learn from; give text or transcribed data")
        if settings.model == "lstm":
            resources = training_resources(1 if per_language else options.nj, gpus, settings.training)
            workspace.map(train_lstm, None, jobs, [1.0] * len(jobs), resources)
        for job in jobs if settings.model == "ngram" else ():
            write_arpa(job.folder / ARPA, model := estimate_ngram(job.text.sentences(), settings.order))
            log.info(
                "%s: order %d, %d words",
                out / job.folder.relative_to(workspace.dir) / ARPA,
                model.order,
                len(model.numbers),
            )

    inputs = [DataDir(path).path / SUPERVISIONS if path.is_dir() else path for path in sources]
    Step("train_lm", out, [settings, per_language], [*inputs, *listed], precious=True).run(body, options)


def train_lstm(_: None, job: LstmJob) -> None:
    from cabintalk.lm.lstm import fit

    fit(job)
