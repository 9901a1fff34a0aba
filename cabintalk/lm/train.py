"""The step that trains a language model."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from cabintalk.data.directory import SUPERVISIONS, DataDir
from cabintalk.data.text import guess_language, normalise
from cabintalk.data.tokens import Units
from cabintalk.errors import InputError
from cabintalk.files import read_text
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.step import Step, Workspace
from cabintalk.lm.model import ARPA, lm_words
from cabintalk.lm.ngram import estimate_ngram, write_arpa
from cabintalk.lm.settings import LmSettings
from cabintalk.training.launch import training_resources

log = logging.getLogger(__name__)


class LstmJob(msgspec.Struct):
    settings: LmSettings
    sources: list[Path]
    folder: Path
    scratch: Path


def train_lm(sources: Sequence[Path], out: Path, settings: LmSettings, options: RunOptions, gpus: int = 0) -> None:
    """Each source is a data directory, or a text file with one sentence a line."""

    def body(workspace: Workspace) -> None:
        if next(read_sentences(sources, settings.units), None) is None:
            raise InputError(f"{', '.join(map(str, sources))}: no words to learn from; give text or transcribed data")
        if settings.model == "ngram":
            model = estimate_ngram(read_sentences(sources, settings.units), settings.order)
            write_arpa(workspace.dir / ARPA, model)
            log.info("%s: order %d, %d words", out / ARPA, model.order, len(model.numbers))
        else:
            job = LstmJob(settings, [path.resolve() for path in sources], workspace.dir, workspace.scratch)
            workspace.map(train_lstm, job, [None], [1.0], training_resources(options.nj, gpus, settings.training))

    inputs = [DataDir(path).path / SUPERVISIONS if path.is_dir() else path for path in sources]
    Step("train_lm", out, settings, inputs, precious=True).run(body, options)


def read_sentences(sources: Sequence[Path], units: Units) -> Iterator[list[str]]:
    for path in sources:
        if path.is_dir():
            texts = (turn.text or "" for turn in DataDir(path).turns())
        else:
            texts = (normalise(line, guess_language(line)) for line in read_text(path).split("\n"))
        yield from filter(None, (lm_words(text, units) for text in texts))


def train_lstm(job: LstmJob, _: None) -> None:
    from cabintalk.lm.lstm import fit

    fit(job)
