"""What every recipe does before its first stage."""

import argparse
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal

import msgspec

from cabintalk.config import Settings, save_settings
from cabintalk.data.distortion import DistortionSettings
from cabintalk.data.table import read_table, table_path
from cabintalk.errors import Faults, InputError
from cabintalk.files import read_json, write_json
from cabintalk.jobs.command import plain_parser
from cabintalk.jobs.step import FORMAT_VERSION, read_record
from cabintalk.nn.settings import SslSettings
from cabintalk.nn.ssl_files import ssl_folder
from cabintalk.pipelines.adapt_ssl import AdaptSettings

DataKind = Literal["synthetic", "simulated", "recorded"]
STAND_IN = "stand_in.json"  # in a corpus that we made, so that its results never pass for recorded ones


class _StandIn(msgspec.Struct):
    data: DataKind


class Run(msgspec.Struct):
    """What a work folder was started with."""

    format_version: int
    speech: str
    corpus: str
    is_pretrained: bool
    recipe: str = "icmc-asr"

    @classmethod
    def of(cls, recipe: str, speech: str, corpus: str, is_pretrained: bool = False) -> "Run":
        speech, corpus = (folder and str(Path(folder).resolve()) for folder in (speech, corpus))
        return cls(FORMAT_VERSION, speech, corpus, is_pretrained, recipe)

    def __str__(self) -> str:
        source = f"--corpus {self.corpus}" if self.corpus else f"--speech {self.speech}" if self.speech else ""
        return f"{source or 'synthetic speech'} and {'a' if self.is_pretrained else 'no'} --model, of {self.recipe}"


def start_parser(description: str | None) -> argparse.ArgumentParser:
    parser = plain_parser(description)
    parser.add_argument("conf", type=Path, metavar="CONF")
    parser.add_argument("work", type=Path, metavar="WORK")
    for option in ("--speech", "--corpus"):
        parser.add_argument(option, default="", help="as given to run.sh")
    for option in ("--stage", "--stop-stage"):
        parser.add_argument(option, type=int, required=True, help="as given to run.sh")
    return parser


def fetch_for(sections: Iterable[object], faults: Faults) -> None:
    """Find every pretrained model and folder of sounds that these settings name, at any depth.

    Nothing is downloaded for a run that already has a fault.
    """
    for section in sections:
        with faults.catch():
            if isinstance(section, SslSettings | AdaptSettings) and section.model and not faults.messages:
                ssl_folder(section.model)
            if isinstance(section, DistortionSettings):
                section.files()
        if isinstance(section, Settings):
            fetch_for(msgspec.structs.astuple(section), faults)


def start_work(work: Path, run: Run, stage: int, settings: Settings) -> None:
    """Claim the folder, and write each section of the settings to WORK/conf, where the steps read it.

    Stage 0 remakes a stand-in whole. Any other change would leave the earlier run's sets in the results.
    """
    record = work / "run.json"
    if record.exists():
        earlier = read_json(record, Run)
        if run != (msgspec.structs.replace(earlier, speech=run.speech) if stage == 0 else earlier):
            raise InputError(f"{work} belongs to a run with {earlier}; give the same again, or choose another --work")
    elif any((work / name).exists() for name in ("conf", "results.json", "report.html")):
        raise InputError(f"{work} has a conf, report or results that run.sh did not write; choose another --work")
    write_json(record, run)
    for name, section in msgspec.structs.asdict(settings).items():
        save_settings(work / "conf" / f"{name}.yaml", section)


def is_synthetic(table: Path) -> bool:
    """Whether we wrote this speech table's audio."""
    origin = read_record(table.parent)
    return origin is not None and origin.step == "synthesize_speech"


def kind_of_corpus(corpus: Path) -> DataKind:
    return read_json(corpus / STAND_IN, _StandIn).data if (corpus / STAND_IN).exists() else "recorded"


def start_recipe(
    name: str,
    args: argparse.Namespace,
    settings: Settings,
    check_corpus: Callable[[Path], object],
    is_simulated: bool = True,
) -> DataKind:
    """Check a recipe's sources and start its work folder. `is_simulated`: its stand-in changes real speech."""
    kind: DataKind = "synthetic"
    faults = Faults()
    with faults.catch():
        if args.corpus:
            check_corpus(Path(args.corpus))
            kind = kind_of_corpus(Path(args.corpus))
        elif args.speech:
            read_table(Path(args.speech))
            kind = kind_of_stand_in(table_path(Path(args.speech)), is_simulated)
    fetch_for([settings], faults)
    faults.raise_any(args.conf)
    start_work(args.work, Run.of(name, args.speech, args.corpus), args.stage, settings)
    return kind


def kind_of_stand_in(table: Path, is_simulated: bool = True) -> DataKind:
    return "synthetic" if is_synthetic(table) else "simulated" if is_simulated else "recorded"


def link_file(link: Path, target: str) -> None:
    """How run.sh learns of an optional file that the settings name: the link is there only if there is one."""
    link.unlink(missing_ok=True)
    if target:
        link.symlink_to(Path(target).resolve())
