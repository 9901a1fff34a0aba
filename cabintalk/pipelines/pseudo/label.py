"""The steps that label a batch with fused recognisers, and keep the labels that can be trusted."""

import itertools
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import kaldialign
import msgspec
import numpy as np
from msgspec.structs import replace

from cabintalk.asr.decode import Model, guide_files, loaded, located
from cabintalk.asr.fuse import as_votes
from cabintalk.asr.recogniser import Clip
from cabintalk.asr.rover import Ballot
from cabintalk.asr.settings import FusionSettings, SearchSettings
from cabintalk.data.directory import DataDir, turn_writer
from cabintalk.data.manifests import Recording, Supervision
from cabintalk.data.origin import read_origin, write_origin
from cabintalk.data.parcels import Parcel, pack
from cabintalk.data.tokens import join_words
from cabintalk.data.transcripts import TimedWord
from cabintalk.errors import Faults, InputError, counted
from cabintalk.files import read_jsonl, write_jsonl
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.shards import Resources
from cabintalk.jobs.step import RECORD, Step, Workspace
from cabintalk.pipelines.pseudo.settings import FilterSettings

LABELS = "labels.jsonl.gz"

log = logging.getLogger(__name__)


class Label(msgspec.Struct, frozen=True):
    id: str
    text: str
    confidence: float
    agreement: float
    rate: float

    def objection(self, settings: FilterSettings) -> str | None:
        if not self.text:
            return "no words"
        if not settings.rate[0] <= self.rate <= settings.rate[1]:
            return "`rate`"
        if self.agreement < settings.agreement:
            return "`agreement`"
        return "`confidence`" if self.confidence < settings.confidence else None


class Teacher(msgspec.Struct, frozen=True):
    models: list[Model]
    search: SearchSettings
    fusion: FusionSettings = FusionSettings()


def label_batch(teacher: Teacher, batch: Path, out: Path, options: RunOptions) -> None:
    """OUT/labels.jsonl.gz, in the batch's order. Turns whose audio is unreadable are listed and left out."""
    data, models = DataDir(batch), teacher.models

    def body(workspace: Workspace) -> None:
        parcels = pack(data.recorded_turns(), min(model.parcel_seconds for model in models))
        job, skipped = replace(teacher, search=located(teacher.search)), []
        results = workspace.stream(label_turns, job, parcels, Resources.on(teacher.search.device))

        def labels() -> Iterator[Label]:
            for found, faults in results:
                skipped.extend(faults)
                yield from found

        write_jsonl(workspace.dir / LABELS, labels())
        workspace.report_skipped(skipped)
        write_origin(workspace.dir, *(model.origin for model in models))

    inputs = [*(file for model in models for file in model.inputs), *guide_files(teacher.search), *data.manifests]
    media = itertools.chain(*(model.media for model in models), data.audio_files())
    Step("label_batch", out, [teacher.search, teacher.fusion], inputs, media).run(body, options)


def label_turns(teacher: Teacher, parcel: Parcel) -> tuple[list[Label], list[str]]:
    turns, clips, faults = [], [], Faults()
    for recording, turn in parcel.turns:
        try:
            clips.append(Clip(recording.load_turn(turn), turn.language))
            turns.append(turn)
        except InputError as error:
            faults.add(f"turn {turn.id}: {error}")
    if not turns:
        return [], faults.messages
    heard = [
        [as_votes(word for piece in pieces for word in piece.words) for pieces in loaded(model, teacher.search)(clips)]
        for model in teacher.models
    ]
    votes = list(zip(*heard, strict=True))
    fused = Ballot(votes, teacher.fusion.order or range(len(heard))).words(teacher.fusion)
    return [_label(*own) for own in zip(turns, fused, votes, strict=True)], faults.messages


def _label(turn: Supervision, words: list[TimedWord], votes: Sequence[list[TimedWord]]) -> Label:
    first, last = ([word.text for word in own] for own in (votes[0], votes[-1]))
    differing = kaldialign.edit_distance(first, last)["total"] / max(len(first), len(last)) if first else bool(last)
    confidence = float(np.mean([word.confidence for word in words])) if words else 0.0
    measures = confidence, 1 - differing, len(words) / turn.duration
    return Label(turn.id, join_words(word.text for word in words), *(round(own, 3) for own in measures))


def filter_labels(batch: Path, labels: Path, out: Path, settings: FilterSettings, options: RunOptions) -> None:
    """A data directory of the batch's turns whose labels pass."""
    data = DataDir(batch)

    def body(workspace: Workspace) -> None:
        counts = Counter[str | None]()
        with turn_writer(workspace.dir) as write:
            for recording, turn, label in _labelled(data, labels):
                counts[reason := label.objection(settings) if label else "unreadable audio"] += 1
                if label and not reason:
                    write(recording, replace(turn, text=label.text))
        total, kept = counts.total(), counts.pop(None, 0)
        lost = ", ".join(f"{count} for {reason}" for reason, count in counts.most_common()) or "none"
        if not kept:
            raise InputError(
                f"{batch}: no label of {counted(total, 'turn')} is kept; dropped {lost}. Loosen `filter`, or give a "
                f"better teacher or other audio. The labels are in {labels / LABELS}"
            )
        write_origin(workspace.dir, replace(read_origin(labels), hours=0.0))
        log.info("%s: kept %d of %s; dropped %s", out, kept, counted(total, "label"), lost)

    Step("filter_labels", out, settings, [*data.manifests, labels / LABELS, labels / RECORD]).run(body, options)


def _labelled(data: DataDir, folder: Path) -> Iterator[tuple[Recording, Supervision, Label | None]]:
    labels = read_jsonl(folder / LABELS, Label)
    label = next(labels, None)
    for recording, turn in data.recorded_turns():
        own = label if label and label.id == turn.id else None
        label = next(labels, None) if own else label
        yield recording, turn, own
