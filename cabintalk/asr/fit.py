"""Inside a training job: choose the units and examples, build the model, and hand both to the trainer."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from msgspec.structs import replace
from torch import Tensor

from cabintalk.asr import experiment
from cabintalk.asr.experiment import Experiment
from cabintalk.asr.fine_units import Lexicon, fine_units, read_lexicon
from cabintalk.asr.model import AsrModel, can_align, model_inputs
from cabintalk.asr.settings import AsrSettings, ModelSettings
from cabintalk.asr.train import TrainingJob, TrainingReport
from cabintalk.config import save_settings
from cabintalk.data.batching import BatchStream, Cut, Source
from cabintalk.data.fbank import BINS
from cabintalk.data.tokens import Tokens, split_units
from cabintalk.errors import InputError, indented
from cabintalk.nn.padding import pad_clips, pad_targets
from cabintalk.nn.ssl import SslEncoder
from cabintalk.speaker.embedders import load_network
from cabintalk.speaker.model import SpeakerModel
from cabintalk.speaker.networks import SpeakerNetwork
from cabintalk.training.hardware import joined_world
from cabintalk.training.trainer import Trainer
from cabintalk.training.weights import load_weights, save_weights, take_matching

NORMALISATION_CUTS = 300  # from each source
PER_UNIT = (  # tensors with a row for each unit
    "heads.ctc.",
    "heads.attention.decoder.embedding.",
    "heads.attention.decoder.output.1.",
    *(f"heads.transducer.{name}." for name in ("predictor.embedding", "joiner", "acoustic", "linguistic")),
)
PER_FINE_UNIT = ("accent.ctc.", "accent.embedding.")


@dataclass(frozen=True)
class Collate:
    settings: ModelSettings
    tokens: Tokens
    fine_tokens: Tokens
    lexicon: Lexicon

    def __call__(self, cuts: Sequence[Cut]) -> dict[str, Tensor]:
        samples = [cut.load_audio() for cut in cuts] if self.settings.ssl.model else []
        batch, texts = model_inputs([cut.load_features() for cut in cuts], samples), [c.label.text or "" for c in cuts]
        targets = [self.tokens.encode(text, self.settings.units) for text in texts]
        batch["targets"], batch["target_lengths"] = pad_targets(targets)
        if self.settings.accent.enabled:
            fine = [self.fine_tokens.lookup(fine_units(text, self.lexicon)) for text in texts]
            batch["fine_targets"], batch["fine_lengths"] = pad_targets(fine)
        return batch


@dataclass(frozen=True)
class Survey:
    """What one pass over some sources found."""

    stream: BatchStream
    units: set[str]
    fine_units: set[str]
    hours: float
    longest: Cut
    skipped: list[str]


def fit(job: TrainingJob) -> TrainingReport:
    settings, initial = job.settings, Experiment(job.initial) if job.initial else None
    lexicon = read_lexicon(job.lexicon) if job.lexicon else {}
    train = survey(job.train, settings, lexicon)
    # A model that starts from another keeps its units, and adds the new ones after them.
    same_units = initial and initial.settings.model.units == settings.model.units
    tokens = (initial.tokens if initial and same_units else Tokens.of_units([])).extended(train.units)
    fine_tokens = (initial.fine_tokens if initial else Tokens.of_units([])).extended(train.fine_units)
    dev, training = survey([job.dev], settings, lexicon, tokens), settings.training
    if settings.most_hours:
        training = replace(training, epochs=min(training.epochs, max(1, round(settings.most_hours / train.hours))))
    collate = Collate(settings.model, tokens, fine_tokens, lexicon)
    with joined_world() as world:
        model = _build(job, collate, train.stream, initial)
        trainer = Trainer(model, collate, training, job.folder, job.scratch, world)
        largest = [train.longest] * max(1, int(training.batch_seconds / train.longest.duration))
        model.load_state_dict(trainer.fit(train.stream, dev.stream, largest))
        loss = trainer.evaluate(dev.stream)["loss"]
        if world.rank == 0:
            _save(job, model, collate)
    summary = f"{len(tokens)} units, {training.epochs} epochs of {train.hours:.2f} h, dev loss {loss:.2f}"
    return TrainingReport(train.skipped + dev.skipped, summary)


def survey(sources: Sequence[Source], settings: AsrSettings, lexicon: Lexicon, tokens: Tokens | None = None) -> Survey:
    """With `tokens`, unknown units count as the one token that they will become."""
    model = settings.model

    def objection(cut: Cut) -> str | None:
        if (text := cut.label.text) is None:
            return "has no transcript"
        if cut.duration > settings.longest_turn:
            return f"is longer than `longest_turn`, {settings.longest_turn:g} s"
        units = split_units(text, model.units)
        if not can_align(cut.features.num_frames, tokens.lookup(units) if tokens else units, model):
            return f"is too short, at {cut.duration:.2f} s, for its transcript"
        return None

    sizes, found, fine, seconds, skipped = [], set(), set[str](), 0.0, []
    longest: list[Cut] = []
    for source in sources:
        sizes.append(0)
        for cut in source.cuts():
            if cut.features.num_features != BINS:
                raise InputError(f"{source.folder}: features need {BINS} bins; make them with steps/make_features.py")
            if reason := objection(cut):
                skipped.append(f"{source.folder}: {cut.id} {reason}")
            else:
                sizes[-1] += 1
                longest = [max([*longest, cut], key=lambda own: own.duration)]
                seconds += cut.duration * source.weight
                found.update(split_units(cut.label.text or "", model.units))
                fine.update(fine_units(cut.label.text or "", lexicon) if model.accent.enabled else ())
    training = settings.training
    stream = BatchStream(sources, sizes, lambda cut: not objection(cut), training.batch_seconds, training.seed)
    if not stream.size:
        names = ", ".join(str(source.folder) for source in sources)
        raise InputError(f"{names}: no usable turn; give transcribed speech\n{indented(skipped[:5])}")
    return Survey(stream, found, fine, seconds / 3600, longest[0], skipped)


def _build(job: TrainingJob, collate: Collate, stream: BatchStream, initial: Experiment | None) -> AsrModel:
    settings, speaker, ssl = job.settings.model, None, None
    if job.speaker:
        speaker = load_network(job.speaker, SpeakerModel(job.speaker).settings)
    elif initial and initial.speaker:
        speaker = SpeakerNetwork(initial.speaker)
    if settings.ssl.model:
        ssl = SslEncoder.stored_in(initial.path) if initial and job.keeps_ssl else SslEncoder.pretrained(settings.ssl)
        ssl = ssl.requires_grad_(False) if settings.ssl.frozen else ssl
    torch.manual_seed(job.settings.training.seed)
    model = AsrModel(len(collate.tokens), settings, len(collate.fine_tokens), speaker, ssl)
    sample = [itertools.islice(filter(stream.keep, source.cuts()), NORMALISATION_CUTS) for source in job.train]
    model.measure_features(*pad_clips([cut.load_features() for cut in itertools.chain(*sample)]))
    if initial:
        take_matching(model, _initial_weights(job, initial, model))
    if "transducer" in model.heads:
        model.transducer.choose_loss()
    return model


def _initial_weights(job: TrainingJob, initial: Experiment, model: AsrModel) -> dict[str, Tensor]:
    """The earlier model's, with fresh rows for new units, and without the parts that this run is given anew."""
    weights, own, earlier = load_weights(initial.path / experiment.WEIGHTS), model.state_dict(), initial.settings.model
    replaced = {
        PER_UNIT: earlier.units != model.settings.units,
        ("mean", "deviation"): earlier.subtract_clip_mean != model.settings.subtract_clip_mean,
        ("accent.speaker.network.",): job.speaker is not None,
        ("ssl.encoder.",): not job.keeps_ssl,
    }
    for prefixes, is_replaced in replaced.items():
        weights = {name: value for name, value in weights.items() if not (is_replaced and name.startswith(prefixes))}
    for name, value in weights.items():
        if name.startswith(PER_UNIT + PER_FINE_UNIT) and name in own and own[name].shape[1:] == value.shape[1:]:
            weights[name] = torch.cat([value, own[name][len(value) :]])
    return weights


def _save(job: TrainingJob, model: AsrModel, collate: Collate) -> None:
    portable = replace(job.settings.model, ssl=job.settings.model.ssl.portable())
    save_settings(job.folder / experiment.SETTINGS, replace(job.settings, model=portable))
    collate.tokens.write(job.folder / experiment.TOKENS)
    save_weights(job.folder / experiment.WEIGHTS, model.state_dict())
    if model.ssl:
        model.ssl.encoder.store_in(job.folder)
    if model.accent:
        collate.fine_tokens.write(job.folder / experiment.FINE_TOKENS)
        if model.accent.speaker:
            save_settings(job.folder / experiment.SPEAKER, model.accent.speaker.network.settings)
