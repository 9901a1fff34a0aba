"""The step that decodes with a hybrid system, or with an ensemble of its networks."""

import functools
import itertools
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from cabintalk.asr.nbest import best_words
from cabintalk.asr.recogniser import piece_spans
from cabintalk.asr.settings import SearchSettings
from cabintalk.asr.transcript import Alternative, Piece, write_decode_dir
from cabintalk.data.audio import RATE
from cabintalk.data.directory import DataDir
from cabintalk.data.fbank import FRAME_SHIFT
from cabintalk.data.manifests import as_field
from cabintalk.data.origin import read_origin, write_origin
from cabintalk.data.parcels import runs
from cabintalk.data.tokens import join_words, words_of
from cabintalk.data.transcripts import TimedWord
from cabintalk.errors import InputError, counted
from cabintalk.files import write_lines
from cabintalk.hybrid.features import Recorded, by_speaker, speech_seconds
from cabintalk.hybrid.files import graph_files, model_files
from cabintalk.hybrid.lattice import lattice_lines
from cabintalk.hybrid.make_graph import make_graph
from cabintalk.hybrid.settings import HybridSearchSettings
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.shards import Resources
from cabintalk.jobs.step import Step, Workspace

if TYPE_CHECKING:
    from cabintalk.hybrid.recognise import Heard, HybridRecogniser

LATTICES = "lattices.txt"
PARCEL_SECONDS = 60

log = logging.getLogger(__name__)


class _Job(msgspec.Struct, frozen=True):
    graph: Path
    models: tuple[Path, ...]
    settings: HybridSearchSettings


def decode_hybrid(
    graph: Path, models: Sequence[Path], source: Path, out: Path, settings: HybridSearchSettings, options: RunOptions
) -> None:
    """A speaker's turns are decoded together, as they share a mean and a transform. No transcript is read."""
    data = DataDir(source)

    def body(workspace: Workspace) -> None:
        speakers = by_speaker(data.recorded_turns())
        job = _Job(graph.resolve(), tuple(folder.resolve() for folder in models), settings)
        parcels = runs(speakers, speech_seconds, PARCEL_SECONDS)
        found = itertools.chain(*workspace.stream(decode_speakers, job, parcels, Resources.on(settings.device)))
        decoded = [(turn, pieces) for (_, turn), pieces in zip(itertools.chain(*speakers), found, strict=True)]
        write_decode_dir(workspace.dir, decoded)
        lattices = (
            [
                as_field(turn.id) + f"-{number}" * (len(pieces) > 1),
                *lattice_lines([(words_of(own.text), -own.score) for own in piece.nbest]),
                "",
            ]
            for turn, pieces in decoded
            for number, piece in enumerate(pieces, 1)
        )
        write_lines(workspace.dir / LATTICES, itertools.chain.from_iterable(lattices))
        write_origin(workspace.dir, *map(read_origin, models))
        log.info("%s: %s", out, counted(len(decoded), "turn"))

    inputs = [*graph_files(graph), *(file for folder in models for file in model_files(folder)), *data.manifests]
    Step("decode", out, settings, inputs, data.audio_files()).run(body, options)


def decode_with_own_graph(model: Path, source: Path, out: Path, settings: SearchSettings, options: RunOptions) -> None:
    """For steps/decode.py, whose other settings are those of another search."""
    if settings != SearchSettings(lm=settings.lm, device=settings.device):
        raise InputError(f"{model} is a hybrid model and takes only --lm and --device; steps/decode_hybrid.py has more")
    graph = out.resolve().with_name(f"{out.resolve().name}.graph")
    make_graph(model, Path(settings.lm) if settings.lm else None, graph, options)
    decode_hybrid(graph, [model], source, out, HybridSearchSettings(device=settings.device), options)


def decode_speakers(job: _Job, speakers: list[list[Recorded]]) -> list[list[Piece]]:
    found = []
    for turns in speakers:
        clips, pieces = [recording.load_turn(turn) for recording, turn in turns], [list[Piece]() for _ in turns]
        spans = piece_spans(clips)
        heard = _recogniser(job)([clips[index][start:end] for start, end, index in spans])
        for (start, _, index), own in zip(spans, heard, strict=True):
            pieces[index].append(_piece(own).starting_at(start / RATE))
        found += pieces
    return found


def _piece(heard: "Heard") -> Piece:
    nbest = [
        Alternative(join_words(own.words), round(-own.cost, 4), {"graph": round(-own.graph_cost, 4)})
        for own in heard.nbest
    ]
    timed = [TimedWord(word, first * FRAME_SHIFT, last * FRAME_SHIFT, 1.0) for word, first, last in heard.spans]
    return Piece(best_words(timed, nbest), nbest)


@functools.cache
def _recogniser(job: _Job) -> "HybridRecogniser":
    from cabintalk.hybrid.recognise import HybridRecogniser

    return HybridRecogniser(job.graph, job.models, job.settings)
