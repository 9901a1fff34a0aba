"""Inside a training job: choose the units and examples, build the model, and hand both to the trainer."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from msgspec.structs import replace
from torch import Tensor

from cabintalk.asr import experiment
from cabintalk.asr.experiment import Experiment
from cabintalk.asr.fine_units import fine_units
from cabintalk.asr.languages import Languages
from cabintalk.asr.mixtures import Mixer
from cabintalk.asr.model import AsrModel, model_inputs
from cabintalk.asr.settings import ModelSettings
from cabintalk.asr.survey import survey, units_of, with_pieces
from cabintalk.asr.train import TrainingJob, TrainingReport
from cabintalk.config import save_settings
from cabintalk.data.batching import BatchStream, Cut
from cabintalk.data.lexicon import Lexicon, read_lexicon
from cabintalk.data.tokens import Tokens
from cabintalk.files import write_json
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
    "decoders.",
    *(f"heads.transducer.{name}." for name in ("predictor.embedding", "joiner", "acoustic", "linguistic")),
)
PER_FINE_UNIT = ("accent.ctc.", "accent.embedding.")


@dataclass(frozen=True)
class Collate:
    settings: ModelSettings
    tokens: Tokens
    fine_tokens: Tokens
    lexicon: Lexicon
    languages: Languages
    mixer: Mixer | None = None

    def __call__(self, cuts: Sequence[Cut]) -> dict[str, Tensor]:
        hears_samples = self.settings.ssl.model and not self.settings.stored_ssl
        samples = [cut.load_audio() for cut in cuts] if hears_samples else []
        batch = self.mixer(cuts) if self.mixer else model_inputs([cut.load_features() for cut in cuts], samples)
        texts = [cut.label.text or "" for cut in cuts]
        targets = [self.tokens.lookup(units_of(cut.label, self.settings, self.tokens)) for cut in cuts]
        batch["targets"], batch["target_lengths"] = pad_targets(targets)
        if self.languages.names:
            batch["languages"] = torch.tensor([self.languages.number(cut.label.language) for cut in cuts])
        if self.settings.accent.enabled:
            fine = [self.fine_tokens.lookup(fine_units(text, self.lexicon)) for text in texts]
            batch["fine_targets"], batch["fine_lengths"] = pad_targets(fine)
        return batch


def fit(job: TrainingJob) -> TrainingReport:
    settings, initial = job.settings, Experiment(job.initial) if job.initial else None
    lexicon = read_lexicon(job.lexicon) if job.lexicon else {}
    # A model that starts from another keeps its units, and adds the new ones after them.
    same_units = initial and initial.settings.model.units == settings.model.units
    tokens = initial.tokens if initial and same_units else Tokens.of_units([])
    if settings.model.units == "pieces":
        tokens = with_pieces(tokens, job.train, settings.model.pieces)
    train = survey(job.train, settings, lexicon, tokens)
    tokens = tokens.extended(itertools.chain(*train.units.values()))
    fine_tokens = (initial.fine_tokens if initial else Tokens.of_units([])).extended(train.fine_units)
    languages = Languages({} if settings.model.languages == "none" else train.units)
    dev, training = survey([job.dev], settings, lexicon, tokens, is_dev=True), settings.training
    if settings.most_hours:
        training = replace(training, epochs=min(training.epochs, max(1, round(settings.most_hours / train.hours))))
    mixer = Mixer(settings.model, job.train, job.dev) if settings.model.is_mixed else None
    collate = Collate(settings.model, tokens, fine_tokens, lexicon, languages, mixer)
    with joined_world() as world:
        model = _build(job, collate, train.stream, initial)
        trainer = Trainer(model, collate, training, job.folder, job.scratch, world)
        largest = [train.longest] * max(1, int(training.batch_seconds / train.longest.duration))
        model.load_state_dict(trainer.fit(train.stream, dev.stream, largest))
        loss = trainer.evaluate(dev.stream)["loss"]
        if world.rank == 0:
            _save(job, model, collate)
    summary = f"{len(tokens)} units, {training.epochs} epochs of {train.hours:.2f} h, dev loss {loss:.2f}"
    return TrainingReport([*train.skipped(), *dev.skipped()], summary, train.plain_hours)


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
    model = AsrModel(len(collate.tokens), settings, len(collate.fine_tokens), speaker, ssl, collate.languages.names)
    sample = [itertools.islice(filter(stream.keep, source.cuts()), NORMALISATION_CUTS) for source in job.train]
    if not settings.stored_ssl:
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
        ("mean", "deviation"): earlier.subtract_clip_mean != model.settings.subtract_clip_mean or earlier.stored_ssl,
        ("accent.speaker.network.",): job.speaker is not None,
        ("classifier.",): initial.languages.names != model.languages,
        ("ssl.encoder.",): not job.keeps_ssl,
    }
    for prefixes, is_replaced in replaced.items():
        weights = {name: value for name, value in weights.items() if not (is_replaced and name.startswith(prefixes))}
    for name in own:  # a language's decoder starts as the shared one
        if name.startswith("decoders.") and (shared := f"heads.{name.split('.', 2)[2]}") in weights:
            weights.setdefault(name, weights[shared])
    for name, value in weights.items():
        if name.startswith(PER_UNIT + PER_FINE_UNIT) and name in own and own[name].shape[1:] == value.shape[1:]:
            weights[name] = torch.cat([value, own[name][len(value) :]])
    return weights


def _save(job: TrainingJob, model: AsrModel, collate: Collate) -> None:
    portable = replace(job.settings.model, ssl=job.settings.model.ssl.portable())
    save_settings(job.folder / experiment.SETTINGS, replace(job.settings, model=portable))
    collate.tokens.write(job.folder / experiment.TOKENS)
    save_weights(job.folder / experiment.WEIGHTS, model.state_dict())
    if model.languages:
        write_json(job.folder / experiment.LANGUAGES, collate.languages.counts)
    if model.ssl:
        model.ssl.encoder.store_in(job.folder)
    if model.accent:
        collate.fine_tokens.write(job.folder / experiment.FINE_TOKENS)
        if model.accent.speaker:
            save_settings(job.folder / experiment.SPEAKER, model.accent.speaker.network.settings)
