"""The decoding step."""

import functools
import logging
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec
import numpy as np

from cabintalk.asr.experiment import Experiment
from cabintalk.asr.settings import SearchSettings
from cabintalk.asr.transcript import Piece, write_decode_dir
from cabintalk.data.directory import DataDir
from cabintalk.data.parcels import Parcel, pack
from cabintalk.errors import counted
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.step import Step, Workspace

PARCEL_SECONDS = 120
log = logging.getLogger(__name__)


class _Job(msgspec.Struct, frozen=True):
    model: Path
    settings: SearchSettings


def decode(model: Path, source: Path, out: Path, settings: SearchSettings, options: RunOptions) -> None:
    """Transcribe every turn of a data directory, from the turn's first channel."""
    experiment, data = Experiment(model), DataDir(source)

    def body(workspace: Workspace) -> None:
        pairs = [(session.recording, turn) for session in data.sessions() for turn in session.turns]
        if several := sum(len(turn.channels) > 1 for _, turn in pairs):
            log.info("%d turns have several channels: decoding the first; steps/enhance.py uses them all", several)
        parcels = pack(pairs, PARCEL_SECONDS)
        results = workspace.map(decode_turns, _Job(model.resolve(), settings), parcels, [p.seconds for p in parcels])
        pieces = [own for result in results for own in result]
        write_decode_dir(workspace.dir, [(turn, own) for (_, turn), own in zip(pairs, pieces, strict=True)])
        log.info("%s: %s", out, counted(len(pairs), "turn"))

    Step("decode", out, settings, [*experiment.files, *data.manifests], data.audio_files()).run(body, options)


def decode_turns(job: _Job, parcel: Parcel) -> list[list[Piece]]:
    return _recogniser(job)([recording.load_turn(turn) for recording, turn in parcel.turns])


@functools.cache
def _recogniser(job: _Job) -> Callable[[Sequence[np.ndarray]], list[list[Piece]]]:
    from cabintalk.asr.recognise import TrainedRecogniser

    return TrainedRecogniser(job.model, job.settings)
