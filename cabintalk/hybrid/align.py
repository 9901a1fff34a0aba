"""The step that aligns transcripts and stores what frame classifiers train on."""

import functools
import logging
from pathlib import Path

import msgspec
import numpy as np

from cabintalk.data.directory import DataDir
from cabintalk.data.parcels import runs
from cabintalk.data.tokens import words_of
from cabintalk.errors import InputError, counted
from cabintalk.files import write_json
from cabintalk.hybrid.features import DIMENSIONS, Recorded, cepstra, log_mels, speech_seconds
from cabintalk.hybrid.files import model_files
from cabintalk.hybrid.train_gmm import PARCEL_SECONDS, not_aligned, trainable_speakers
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.step import Step, Workspace

INDEX = "alignments.json"
ROW = np.dtype([("fmllr", np.float16, DIMENSIONS), ("logmel", np.float16, DIMENSIONS), ("pdf", np.int32)])

log = logging.getLogger(__name__)


class Parcel(msgspec.Struct):
    """Its turns lie one after another in `NUMBER.npy`, with a ROW for each frame."""

    tying: str
    frames: dict[str, int]  # of each turn; 0 if it could not be aligned


def align_data(folder: Path, source: Path, out: Path, options: RunOptions) -> None:
    data = DataDir(source)

    def body(workspace: Workspace) -> None:
        speakers, skipped = trainable_speakers([data])
        items = (((at, own), size) for at, (own, size) in enumerate(runs(speakers, speech_seconds, PARCEL_SECONDS)))
        parcels = list(workspace.stream(align_speakers, (folder.resolve(), workspace.dir), items))
        failed = [name for parcel in parcels for name, frames in parcel.frames.items() if not frames]
        if not (aligned := sum(len(parcel.frames) for parcel in parcels) - len(failed)):
            raise InputError(f"{source}: no turn could be aligned; check that its texts belong to its audio")
        workspace.report_skipped([*skipped, *map(not_aligned, failed)])
        write_json(workspace.dir / INDEX, parcels)
        log.info("%s: %s aligned", out, counted(aligned, "turn"))

    Step("align", out, None, [*model_files(folder)[:2], *data.manifests], data.audio_files()).run(body, options)


def align_speakers(folders: tuple[Path, Path], parcel: tuple[int, list[list[Recorded]]]) -> Parcel:
    from cabintalk.hybrid.graph import sentence_graph
    from cabintalk.hybrid.model import align, load_model

    model, rows, sizes = load_model(folders[0]), [np.empty(0, ROW)], {}
    for turns in parcel[1]:
        clips = [recording.load_turn(turn) for recording, turn in turns]
        graphs = [sentence_graph(words_of(t.text or ""), model.vocabulary).in_context(model.tree) for _, t in turns]
        aligners = [functools.partial(align, graph) for graph in graphs]
        parts = zip(turns, aligners, model.features(cepstra(clips), aligners), log_mels(clips), strict=True)
        for (_, turn), aligner, frames, mels in parts:
            pdfs = aligner(model.acoustics, frames)
            sizes[turn.id] = 0 if pdfs is None else len(pdfs)
            if pdfs is not None:
                rows.append(np.rec.fromarrays([frames, mels, pdfs], ROW))
    np.save(folders[1] / f"{parcel[0]}.npy", np.concatenate(rows))
    return Parcel(model.tying, sizes)
