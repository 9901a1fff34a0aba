#!/usr/bin/env python3
"""Check a run's configuration and source, and write each step's settings to WORK/conf.

Prints the kind of audio that the results will be on: synthetic, simulated or recorded.
"""

from pathlib import Path

import msgspec
from icmc_layout import kind_of_speech, read_stand_in
from icmc_reader import find_sessions
from stand_in_plan import CorpusSettings
from synthesize_speech import SynthesisSettings

from cabintalk.asr.settings import AsrSettings, SearchSettings
from cabintalk.config import Settings, load_settings, save_settings
from cabintalk.data.features import FeatureSettings
from cabintalk.data.table import table_path
from cabintalk.errors import InputError
from cabintalk.files import read_json, write_json
from cabintalk.frontend.settings import EnhanceSettings
from cabintalk.jobs.command import plain_parser, run_command
from cabintalk.jobs.step import FORMAT_VERSION


class RecipeSettings(Settings, frozen=True):
    speech: SynthesisSettings = SynthesisSettings()
    corpus: CorpusSettings = CorpusSettings()
    enhance: EnhanceSettings = EnhanceSettings()
    features: FeatureSettings = FeatureSettings()  # of the training data
    asr: AsrSettings = AsrSettings()
    decode: SearchSettings = SearchSettings()


class Run(msgspec.Struct):
    format_version: int
    option: str  # what chose the audio: --speech, --corpus, or nothing
    folder: str


def check_work(work: Path, run: Run, stage: int) -> None:
    """A stand-in is remade whole by stage 0. Any other change of source would leave another's sets in the results."""
    record = work / "run.json"
    if not record.exists():
        if any((work / name).exists() for name in ("conf", "results.json")):
            raise InputError(f"{work} has a conf or results.json that run.sh did not write; choose another --work")
    elif (earlier := read_json(record, Run)) != run and (stage > 0 or "--corpus" in (earlier.option, run.option)):
        was = f"`{earlier.option} {earlier.folder}`" if earlier.option else "neither --speech nor --corpus"
        raise InputError(f"{work} belongs to a run with {was}; give the same again, or choose another --work")
    write_json(record, run)


def main() -> None:
    parser = plain_parser(__doc__)
    parser.add_argument("conf", type=Path, metavar="CONF")
    parser.add_argument("work", type=Path, metavar="WORK")
    parser.add_argument("--speech", default="", metavar="DIR")
    parser.add_argument("--corpus", default="", metavar="DIR")
    parser.add_argument("--stage", type=int, default=0, help="where the run starts")
    parser.add_argument("--stop-stage", type=int, default=10, help="where it ends")
    args = parser.parse_args()
    settings = load_settings(args.conf, RecipeSettings)
    if args.corpus:
        if not {"train", "dev"} <= find_sessions(Path(args.corpus)).keys() and args.stop_stage >= 3:
            raise InputError(
                f"{args.corpus} needs both train and dev to train on; with --stop-stage 2 the front end runs without"
            )
        stand_in = read_stand_in(Path(args.corpus))
        kind = stand_in.data if stand_in else "recorded"
    else:
        kind = kind_of_speech(table_path(Path(args.speech))) if args.speech else "synthetic"
    option = "--corpus" if args.corpus else "--speech" if args.speech else ""
    folder = str(Path(args.corpus or args.speech).resolve()) if option else ""
    check_work(args.work, Run(FORMAT_VERSION, option, folder), args.stage)
    for name, section in msgspec.structs.asdict(settings).items():
        save_settings(args.work / "conf" / f"{name}.yaml", section)
    print(kind)


if __name__ == "__main__":
    run_command(main)
