#!/usr/bin/env python3
"""Check a run's configuration and source, and write each step's settings to WORK/conf.

Prints the kind of audio that the results will be on: synthetic, simulated or recorded.
"""

import logging
import shlex
import shutil
from pathlib import Path

import msgspec
from icmc_layout import kind_of_speech, read_stand_in
from icmc_reader import find_sessions
from stand_in_plan import CorpusSettings
from synthesize_speech import SynthesisSettings

from cabintalk.asr.decode import find_model
from cabintalk.asr.settings import AsrSettings, SearchSettings
from cabintalk.config import Settings, load_settings, save_settings
from cabintalk.data.features import FeatureSettings
from cabintalk.data.table import read_table, table_path
from cabintalk.errors import InputError
from cabintalk.files import read_json, write_json
from cabintalk.frontend.settings import EnhanceSettings
from cabintalk.jobs.command import plain_parser, run_command
from cabintalk.jobs.step import FORMAT_VERSION

log = logging.getLogger("cabintalk.local")


class RecipeSettings(Settings, frozen=True):
    speech: SynthesisSettings = SynthesisSettings()
    corpus: CorpusSettings = CorpusSettings()
    enhance: EnhanceSettings = EnhanceSettings()
    features: FeatureSettings = FeatureSettings()  # of the training data
    asr: AsrSettings = AsrSettings()
    decode: SearchSettings = SearchSettings()


class Run(msgspec.Struct):
    """What a work folder was started with."""

    format_version: int
    speech: str
    corpus: str
    is_pretrained: bool

    def __str__(self) -> str:
        source = f"--corpus {self.corpus}" if self.corpus else f"--speech {self.speech}" if self.speech else ""
        return f"{source or 'synthetic speech'} and {'a' if self.is_pretrained else 'no'} --model"


def claim_work(work: Path, run: Run, stage: int) -> None:
    """Stage 0 remakes a stand-in whole. Any other change would leave the earlier run's sets in the results."""
    record = work / "run.json"
    if record.exists():
        earlier = read_json(record, Run)
        if run != (msgspec.structs.replace(earlier, speech=run.speech) if stage == 0 else earlier):
            raise InputError(f"{work} belongs to a run with {earlier}; give the same again, or choose another --work")
    elif any((work / name).exists() for name in ("conf", "results.json")):
        raise InputError(f"{work} has a conf or results.json that run.sh did not write; choose another --work")
    write_json(record, run)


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
    parser = plain_parser(__doc__)
    parser.add_argument("conf", type=Path, metavar="CONF")
    parser.add_argument("work", type=Path, metavar="WORK")
    for option in ("--speech", "--corpus", "--model"):
        parser.add_argument(option, default="", help="as given to run.sh")
    for option in ("--stage", "--stop-stage"):
        parser.add_argument(option, type=int, required=True, help="as given to run.sh")
    args = parser.parse_args()
    settings = load_settings(args.conf, RecipeSettings)
    kind = "synthetic"
    if args.corpus:
        kind = check_corpus(Path(args.corpus), not args.model and args.stop_stage >= 3)
    elif args.speech:
        read_table(Path(args.speech))
        kind = kind_of_speech(table_path(Path(args.speech)))
    if args.model:
        find_model(args.model)  # fetched now, not after the front end has run
    speech, corpus = (folder and str(Path(folder).resolve()) for folder in (args.speech, args.corpus))
    claim_work(args.work, Run(FORMAT_VERSION, speech, corpus, bool(args.model)), args.stage)
    for name, section in msgspec.structs.asdict(settings).items():
        save_settings(args.work / "conf" / f"{name}.yaml", section)
    print(kind)


if __name__ == "__main__":
    run_command(main)
