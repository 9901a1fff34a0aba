"""Inside a training job: choose the units and examples, build the model, and hand both to the trainer."""

import itertools
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from cabintalk.asr import experiment
from cabintalk.asr.model import AsrModel, can_align, pad_features, pad_targets
from cabintalk.asr.settings import AsrSettings, Units
from cabintalk.asr.tokens import Tokens, split_units
from cabintalk.asr.train import TrainingJob, TrainingReport
from cabintalk.config import save_settings
from cabintalk.data.batching import BatchStream, Cut, Source
from cabintalk.data.fbank import BINS
from cabintalk.errors import InputError, indented
from cabintalk.training.hardware import joined_world
from cabintalk.training.trainer import Trainer
from cabintalk.training.weights import save_weights, take_matching

NORMALISATION_CUTS = 300  # from each source


@dataclass(frozen=True)
class Collate:
    tokens: Tokens
    units: Units

    def __call__(self, cuts: Sequence[Cut]) -> dict[str, Tensor]:
        features, lengths = pad_features([cut.load_features() for cut in cuts])
        targets, target_lengths = pad_targets([self.tokens.encode(cut.label.text or "", self.units) for cut in cuts])
        return {
            "features": features,
            "lengths": lengths,
            "targets": targets,
            "target_lengths": target_lengths,
        }


@dataclass(frozen=True)
class Survey:
    """What one pass over some sources found."""

    stream: BatchStream
    units: set[str]
    hours: float
    skipped: list[str]


def fit(job: TrainingJob) -> TrainingReport:
    settings = job.settings
    train = survey(job.train, settings)
    tokens = Tokens.of_units(train.units)
    dev = survey([job.dev], settings, tokens)
    with joined_world() as world:
        if world.rank:
            logging.disable(logging.INFO)
        torch.manual_seed(settings.training.seed)
        model = AsrModel(len(tokens), settings.model)
        sample = [itertools.islice(filter(train.stream.keep, s.cuts()), NORMALISATION_CUTS) for s in job.train]
        model.measure_features(*pad_features([cut.load_features() for cut in itertools.chain(*sample)]))
        if job.initial:
            _start_from(job.initial, model, tokens)
        trainer = Trainer(
            model, Collate(tokens, settings.model.units), settings.training, job.folder, job.scratch, world
        )
        model.load_state_dict(trainer.fit(train.stream, dev.stream))
        loss = trainer.evaluate(dev.stream)["loss"]
        if world.rank == 0:
            save_settings(job.folder / experiment.SETTINGS, settings)
            tokens.write(job.folder / experiment.TOKENS)
            save_weights(job.folder / experiment.WEIGHTS, model.state_dict())
    summary = f"{len(tokens)} units, {settings.training.epochs} epochs of {train.hours:.2f} h, dev loss {loss:.2f}"
    return TrainingReport(train.skipped + dev.skipped, summary)


def survey(sources: Sequence[Source], settings: AsrSettings, tokens: Tokens | None = None) -> Survey:
    """With `tokens`, unknown units count as the one token that they will become."""

    def objection(cut: Cut) -> str | None:
        text, units = cut.label.text, settings.model.units
        if text is None:
            return "has no transcript"
        if cut.duration > settings.longest_turn:
            return f"is longer than `longest_turn`, {settings.longest_turn:g} s"
        if not can_align(cut.features.num_frames, tokens.encode(text, units) if tokens else split_units(text, units)):
            return f"is too short, at {cut.duration:.2f} s, for its transcript"
        return None

    sizes, found, seconds, skipped = [], set(), 0.0, []
    for source in sources:
        sizes.append(0)
        for cut in source.cuts():
            if cut.features.num_features != BINS:
                raise InputError(f"{source.folder}: features need {BINS} bins; make them with steps/make_features.py")
            if reason := objection(cut):
                skipped.append(f"{source.folder}: {cut.id} {reason}")
            else:
                sizes[-1] += 1
                seconds += cut.duration * source.weight
                found.update(split_units(cut.label.text or "", settings.model.units))
    training = settings.training
    stream = BatchStream(sources, sizes, lambda cut: not objection(cut), training.batch_seconds, training.seed)
    if not stream.size:
        names = ", ".join(str(source.folder) for source in sources)
        raise InputError(f"{names}: no usable turn; give transcribed speech\n{indented(skipped[:5])}")
    return Survey(stream, found, seconds / 3600, skipped)


def _start_from(folder: Path, model: AsrModel, tokens: Tokens) -> None:
    """Rows that belong to units carry over only if the units are the same."""
    earlier, earlier_tokens = experiment.Experiment(folder).load()
    weights = earlier.state_dict()
    if earlier_tokens.symbols != tokens.symbols:
        per_unit = (
            "heads.ctc.output.",
            "heads.attention.decoder.embedding.",
            "heads.attention.decoder.output.",
        )
        weights = {name: value for name, value in weights.items() if not name.startswith(per_unit)}
    if earlier.settings.subtract_clip_mean != model.settings.subtract_clip_mean:
        del weights["mean"], weights["deviation"]
    take_matching(model, weights)
