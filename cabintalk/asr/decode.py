"""The decoding step, for our own models and pretrained ones."""

import functools
import itertools
import logging
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np
from msgspec.structs import replace

from cabintalk.asr.experiment import SETTINGS, Experiment
from cabintalk.asr.guides import read_hot_words
from cabintalk.asr.recogniser import Clip, Recogniser
from cabintalk.asr.settings import SearchSettings
from cabintalk.asr.transcript import Piece, write_decode_dir
from cabintalk.asr.whisper_files import converted_whisper, is_whisper_name
from cabintalk.data.anchors import anchor_file, read_anchor
from cabintalk.data.directory import DataDir
from cabintalk.data.manifests import Supervision
from cabintalk.data.origin import Origin, read_origin, write_origin
from cabintalk.data.parcels import Parcel, pack
from cabintalk.errors import InputError, counted, require_extra
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.shards import Resources
from cabintalk.jobs.step import Step, Workspace
from cabintalk.lm.model import lm_files

PARCEL_SECONDS = {"trained": 160, "sherpa": 120, "whisper": 30}  # Whisper is slow, so even a short session is split
log = logging.getLogger(__name__)


class Model(msgspec.Struct, frozen=True):
    kind: Literal["trained", "whisper", "sherpa"]
    folder: Path

    @property
    def inputs(self) -> list[Path]:
        """The files that a step compares by content; `media` are the others."""
        return Experiment(self.folder).files if self.kind == "trained" else []

    @property
    def media(self) -> list[Path]:
        return [] if self.kind == "trained" else sorted(file for file in self.folder.iterdir() if file.is_file())

    @property
    def origin(self) -> Origin:
        name = self.folder.name.replace("--", "/")
        return read_origin(self.folder) if self.kind == "trained" else Origin(pretrained=(name,))

    @property
    def parcel_seconds(self) -> float:
        return PARCEL_SECONDS[self.kind]

    def load(self, settings: SearchSettings) -> Recogniser:
        """Each kind imports its own runtime, which takes seconds."""
        if self.kind == "whisper":
            from cabintalk.asr.whisper import WhisperRecogniser

            return WhisperRecogniser(self.folder, settings)
        if self.kind == "sherpa":
            from cabintalk.asr.sherpa import SherpaRecogniser

            return SherpaRecogniser(self.folder, settings)
        from cabintalk.asr.trained import TrainedRecogniser

        return TrainedRecogniser(self.folder, settings)


def find_model(name: str) -> Model:
    """An experiment directory, a sherpa-onnx folder, or a Whisper model's folder or name."""
    folder = Path(name).resolve()
    if (folder / "tokens.txt").exists() and any(folder.glob("*.onnx")):
        require_extra("onnx", "onnx", "sherpa_onnx")
        return Model("sherpa", folder)
    if (folder / "config.json").exists() or (not folder.exists() and is_whisper_name(name)):
        return Model("whisper", converted_whisper(name))
    if not (folder / SETTINGS).exists():
        raise InputError(
            f"{name} is no model; give a finished experiment directory, a sherpa-onnx folder with tokens.txt, "
            "or a Whisper model's folder or name, such as whisper-base"
        )
    return Model("trained", Experiment(folder).path)


class DecodeJob(msgspec.Struct, frozen=True):
    model: Model
    settings: SearchSettings
    is_anchored: bool


def decode(name: str, source: Path, out: Path, settings: SearchSettings, options: RunOptions) -> None:
    """Transcribe every turn of a data directory, from the turn's first channel."""
    data, model = DataDir(source), find_model(name)
    if model.kind != "trained" and (settings.lm or settings.hot_words or settings.search != "auto"):
        raise InputError(f"--search, --lm and --hot-words are for our own models; leave them out for {name}")
    is_anchored = model.kind == "trained" and Experiment(model.folder).settings.model.needs_anchor
    if settings.anchor and not is_anchored:
        raise InputError(f"{name} follows no anchor; leave --anchor out, or give a model from egs/anchored")

    def body(workspace: Workspace) -> None:
        pairs = list(data.recorded_turns())
        if several := sum(len(turn.channels) > 1 for _, turn in pairs):
            log.info("%d turns have several channels: decoding the first; steps/enhance.py uses them all", several)
        if settings.hot_words:
            experiment = Experiment(model.folder)
            _, skipped = read_hot_words(Path(settings.hot_words), experiment.tokens, experiment.settings.model.units)
            workspace.report_skipped(skipped)
        job = DecodeJob(model, located(settings), is_anchored)
        results = workspace.stream(decode_turns, job, pack(pairs, model.parcel_seconds), Resources.on(settings.device))
        pieces = [own for result in results for own in result]
        write_decode_dir(workspace.dir, [(turn, own) for (_, turn), own in zip(pairs, pieces, strict=True)])
        write_origin(workspace.dir, model.origin)
        log.info("%s: %s", out, counted(len(pairs), "turn"))

    anchors = {anchor_file(turn, settings.anchor) for turn in data.turns()} if is_anchored else set()
    media = itertools.chain(model.media, data.audio_files(), sorted(filter(None, anchors)))
    Step("decode", out, settings, [*model.inputs, *guide_files(settings), *data.manifests], media).run(body, options)


def guide_files(settings: SearchSettings) -> list[Path]:
    return [*(lm_files(Path(settings.lm)) if settings.lm else []), *map(Path, filter(None, [settings.hot_words]))]


def located(settings: SearchSettings) -> SearchSettings:
    """With paths that hold in a job on another machine."""
    names = ("lm", "hot_words", "anchor")
    return replace(settings, **{key: str(Path(path).resolve()) for key in names if (path := getattr(settings, key))})


def decode_turns(job: DecodeJob, parcel: Parcel) -> list[list[Piece]]:
    read_once = functools.cache(read_anchor)

    def anchor(turn: Supervision) -> np.ndarray | None:
        return read_once(file) if job.is_anchored and (file := anchor_file(turn, job.settings.anchor)) else None

    return loaded(job.model, job.settings)(
        [Clip(source.load_turn(turn), turn.language, anchor(turn)) for source, turn in parcel.turns]
    )


@functools.cache
def loaded(model: Model, settings: SearchSettings) -> Recogniser:
    """Once for all of a job's parcels."""
    return model.load(settings)
