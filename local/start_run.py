#!/usr/bin/env python3
"""Check a run's configuration and source, and write each step's settings to WORK/conf.

Prints the kind of audio that the results will be on: synthetic, simulated or recorded.
After it comes `tiny` if the SSL model is to be trained on the spot.
"""

import logging
import shlex
import shutil
from pathlib import Path

from icmc_layout import UNLABELLED, read_stand_in
from icmc_reader import find_sessions
from msgspec.structs import asdict, replace
from stand_in_plan import CorpusSettings

from cabintalk.asr.decode import find_model
from cabintalk.asr.settings import AsrSettings, SearchSettings
from cabintalk.config import Settings, load_settings
from cabintalk.data.features import FeatureSettings
from cabintalk.data.table import read_table, table_path
from cabintalk.diarization.settings import DiarizeSettings, TsVadSettings
from cabintalk.errors import Faults, InputError
from cabintalk.frontend.settings import EnhanceSettings
from cabintalk.jobs.command import run_command
from cabintalk.lm.model import lm_files
from cabintalk.pipelines.adapt_ssl import AdaptSettings
from cabintalk.pipelines.pseudo.settings import PseudoSettings, RoundModel
from cabintalk.pipelines.pseudo.sources import UnlabelledSettings
from cabintalk.pipelines.recipe import Run, fetch_for, kind_of_stand_in, start_parser, start_work
from cabintalk.simulation.recorded_noise import NoiseSettings
from cabintalk.simulation.settings import SynthesisSettings
from cabintalk.speaker.settings import SpeakerSettings

ACCENT_MODELS = {
    "M1": ("conv2d", "conformer"),
    "M2": ("conv2d", "ebranchformer"),
    "M3": ("vgg", "ebranchformer"),
    "M4": ("gated", "conformer"),
    "M5": ("gated", "ebranchformer"),
}
FIRST_STAGE = {
    "asr": 4,
    "adaptive_ssl": 5,
    "pseudo": 5,
    "tiny_ssl": 5,
    "ivector": 8,
    "xvector": 8,
}  # of a model; the others train in 6
log = logging.getLogger("cabintalk.local")


class Helpers(Settings, frozen=True):
    """The models that serve the recogniser and the diarizer."""

    accent_speaker: SpeakerSettings
    tiny_ssl: AdaptSettings
    ivector: SpeakerSettings
    xvector: SpeakerSettings
    ts_vad: TsVadSettings


SMALL = load_settings(Path(__file__).resolve().parents[1] / "conf" / "helpers.yaml", Helpers)


class RecipeSettings(Settings, frozen=True):
    speech: SynthesisSettings = SynthesisSettings()
    corpus: CorpusSettings = CorpusSettings()
    enhance: EnhanceSettings = EnhanceSettings()
    features: FeatureSettings = FeatureSettings()  # of the training data
    noise: NoiseSettings = NoiseSettings()
    asr: AsrSettings = AsrSettings()
    unlabelled: UnlabelledSettings = UnlabelledSettings()
    adaptive_ssl: AdaptSettings = AdaptSettings()  # if it names a model, that is adapted for the rounds
    pseudo: PseudoSettings = PseudoSettings()
    accent_speaker: SpeakerSettings = SMALL.accent_speaker
    M1: AsrSettings = AsrSettings()
    M2: AsrSettings = AsrSettings()
    M3: AsrSettings = AsrSettings()
    M4: AsrSettings = AsrSettings()
    M5: AsrSettings = AsrSettings()
    transducer: AsrSettings = AsrSettings()
    decode: SearchSettings = SearchSettings()
    tiny_ssl: AdaptSettings = SMALL.tiny_ssl  # trained only if `xvector` names no SSL model
    ivector: SpeakerSettings = SMALL.ivector
    xvector: SpeakerSettings = SMALL.xvector
    ts_vad: TsVadSettings = SMALL.ts_vad
    diarize: DiarizeSettings = DiarizeSettings()


def with_later_stages(settings: RecipeSettings) -> RecipeSettings:
    """The rounds' models, M1 to M5 and the transducer are variants of `asr`, unless their sections say otherwise."""
    plain, model = settings.asr, settings.asr.model
    variants = {"transducer": replace(model, ctc_weight=0.3, transducer_weight=0.7)}
    for name, (front, backbone) in ACCENT_MODELS.items():
        encoder = replace(model.encoder, front=front, backbone=backbone)
        variants[name] = replace(model, encoder=encoder, accent=replace(model.accent, enabled=True))
    unset = [name for name in variants if getattr(settings, name) == AsrSettings()]
    rounds = {}
    for name, backbone in ("ssl", "conformer"), ("fbank", "ebranchformer"):
        own = replace(model, encoder=replace(model.encoder, front="conv2d", backbone=backbone))
        if getattr(settings.pseudo, name) == RoundModel():
            first = replace(plain, model=replace(own, ssl=settings.xvector.ssl) if name == "ssl" else own)
            rounds[name] = RoundModel(first, first)
    return replace(
        settings,
        pseudo=replace(settings.pseudo, **rounds),
        **{name: replace(plain, model=variants[name]) for name in unset},
    )


def check_corpus(corpus: Path, will_train: bool) -> str:
    """The kind of audio that it holds."""
    splits, stand_in = find_sessions(corpus).keys(), read_stand_in(corpus)
    without_training = f"./run.sh --corpus {shlex.quote(str(corpus))} --model whisper-base --sessions 2"
    if not splits & {"dev", "eval_track1"}:
        raise InputError(f"{corpus} has nothing to decode; unpack Dev or Eval1 into it")
    if will_train and not {"train", "dev"} <= splits:
        raise InputError(f"{corpus} needs train and dev for training. With a pretrained model:\n  {without_training}")
    if will_train and not stand_in and not shutil.which("nvidia-smi"):
        log.warning("this machine has no GPU, and training needs one. With a pretrained model:\n  %s", without_training)
    return stand_in.data if stand_in else "recorded"


def main() -> None:
    parser = start_parser(__doc__)
    parser.add_argument("--model", default="", help="as given to run.sh")
    args = parser.parse_args()
    settings = with_later_stages(load_settings(args.conf, RecipeSettings))
    kind, faults, ssl = "synthetic", Faults(), settings.xvector.ssl.model
    with faults.catch():
        if args.corpus:
            kind = check_corpus(Path(args.corpus), not args.model and args.stop_stage >= 3)
        elif args.speech:
            read_table(Path(args.speech))
            kind = kind_of_stand_in(table_path(Path(args.speech)))
    with faults.catch():
        if args.model:
            find_model(args.model)  # fetched now, not after the front end has run
    if settings.decode.lm:
        with faults.catch():
            lm_files(Path(settings.decode.lm))
    has_pool = not args.corpus or Path(args.corpus, UNLABELLED).is_dir()
    with faults.catch():
        has_pool = bool(settings.unlabelled.folders()) or has_pool
    stages = FIRST_STAGE | (
        {} if has_pool and settings.pseudo.batches else dict.fromkeys(("adaptive_ssl", "pseudo"), args.stop_stage + 1)
    )
    reached = [own for name, own in asdict(settings).items() if args.stop_stage >= stages.get(name, 6)]
    fetch_for([] if args.model else reached, faults)
    faults.raise_any(args.conf)
    start_work(args.work, Run.of("icmc-asr", args.speech, args.corpus, bool(args.model)), args.stage, settings)
    wanted = {
        "noise": settings.noise.copies,
        "pseudo": settings.pseudo.batches,
        "adaptive_ssl": settings.adaptive_ssl.model,
    }
    for name in (name for name, is_wanted in wanted.items() if not is_wanted):
        (args.work / "conf" / f"{name}.yaml").unlink()  # run.sh leaves out a step that has no settings
    print(kind, "tiny" if settings.xvector.features.kind == "ssl" and not ssl else "")


if __name__ == "__main__":
    run_command(main)
