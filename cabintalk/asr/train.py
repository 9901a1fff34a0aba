"""The step that trains a recogniser."""

import logging
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from cabintalk.asr.experiment import Experiment
from cabintalk.asr.settings import AsrSettings, ModelSettings
from cabintalk.asr.stored_ssl import holds_ssl, store_ssl
from cabintalk.data.batching import Source
from cabintalk.data.features import CUTS, FeatureSettings, make_features
from cabintalk.data.origin import Origin, read_origin, write_origin
from cabintalk.errors import InputError
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.step import RECORD, Step, Workspace
from cabintalk.nn.ssl_files import ssl_files, ssl_origin
from cabintalk.speaker.model import SpeakerModel
from cabintalk.training.launch import run_training

log = logging.getLogger(__name__)


class TrainingJob(msgspec.Struct):
    settings: AsrSettings
    train: list[Source]
    dev: Source
    initial: Path | None
    keeps_ssl: bool  # the SSL model is the initial one's, and need not be found again
    speaker: Path | None
    lexicon: Path | None
    folder: Path
    scratch: Path


class TrainingReport(msgspec.Struct):
    skipped: list[str]
    summary: str
    hours: float


def train_asr(
    train: Sequence[Source],
    dev: Path,
    out: Path,
    settings: AsrSettings,
    options: RunOptions,
    *,
    initial: Path | None = None,
    speaker: Path | None = None,
    lexicon: Path | None = None,
    gpus: int = 0,
) -> None:
    """Train, or resume. Data directories without features get them first, in OUT.features.

    `speaker` and `lexicon` serve Accent-ASR. With `initial`, settings that describe no model take that one's.
    """
    earlier = Experiment(initial) if initial else None
    if earlier and settings.model == ModelSettings():
        settings = replace(settings, model=earlier.settings.model)
    if not settings.model.accent.enabled:
        speaker = lexicon = None
    ssl = settings.model.ssl.model
    keeps_ssl = bool(earlier and ssl and earlier.settings.model.ssl.model == ssl)
    given = [
        *(earlier.files if earlier else []),
        *(_speaker_files(speaker) if speaker else []),
        *filter(None, [lexicon]),
    ]
    pretrained = ssl_files(ssl) if ssl and not keeps_ssl else []

    def with_features(folder: Path, name: str) -> Path:
        features = out.resolve().with_name(f"{out.resolve().name}.features") / name
        return training_features(folder, features, settings.model, options).resolve()

    sources = [Source(with_features(s.folder, f"train{number}"), s.weight) for number, s in enumerate(train, 1)]
    dev_source = Source(with_features(dev, "dev"))

    def body(workspace: Workspace) -> None:
        start, voices, phones = (path and path.resolve() for path in (initial, speaker, lexicon))
        job = TrainingJob(
            settings, sources, dev_source, start, keeps_ssl, voices, phones, workspace.dir, workspace.scratch
        )
        report = run_training(workspace, train_model, job, gpus, settings.training)
        workspace.report_skipped(report.skipped)
        own = Origin(round(report.hours, 3), () if keeps_ssl else ssl_origin(ssl).pretrained)
        write_origin(workspace.dir, own, *(read_origin(own) for own in (*folders, *filter(None, [initial]))))
        log.info("%s: %s", out, report.summary)

    folders = [source.folder for source in (*sources, dev_source)]
    inputs = [*(folder / CUTS for folder in folders), *given]
    records = [path for folder in folders if (path := folder / RECORD).exists()]  # they vouch for the archives
    deciding = replace(settings, training=settings.training.deciding())
    read = {"asr": deciding, "weights": [source.weight for source in sources]}
    Step("train_asr", out, read, [*inputs, *records], pretrained, precious=True).run(body, options)


def training_features(source: Path, out: Path, model: ModelSettings, options: RunOptions) -> Path:
    """A folder of what the model trains on: `source` if it is one, or else one made at or beside `out`."""
    if not (source / CUTS).exists():
        make_features(source, out, FeatureSettings(), options)
        source = out
    if model.stored_ssl and not model.ssl.model:
        raise InputError("`stored_ssl` needs a model; set `ssl.model`, or pass --ssl")
    if model.stored_ssl and not holds_ssl(source):
        store_ssl(source, source := out.with_name(f"{out.name}_ssl"), model.ssl, options)
    return source


def _speaker_files(folder: Path) -> list[Path]:
    """The recogniser runs the speaker network on its own features."""
    model = SpeakerModel(folder)
    if (model.settings.features.kind, model.settings.features.window) != ("fbank", "povey"):
        raise InputError(f"{folder} does not read a recogniser's fbank; train it with `features: {{window: povey}}`")
    return model.files


def train_model(job: TrainingJob, _: None) -> TrainingReport:
    from cabintalk.asr.fit import fit

    return fit(job)
