"""The installed command. It imports what a subcommand needs only once that is chosen, so that --help is quick."""

import argparse
import logging
import shlex
from pathlib import Path

from cabintalk.jobs.command import RunOptions, plain_parser, positive_int, run_command, usable_cores

TRANSCRIBE = """Find who said what in one session: one file with any number of channels, or one file a microphone.
WAV, FLAC, MP3 and Ogg are read at any rate. DIR gets transcript.json, .stm, .srt and .html, and each turn's
separated audio."""
INIT = "Copy the recipes into a new folder, where ./run.sh runs them."


def parser() -> argparse.ArgumentParser:
    top = plain_parser("Who said what, from multi-microphone, multi-talker audio.")
    commands = top.add_subparsers(required=True, metavar="COMMAND")
    own = commands.add_parser("transcribe", help="audio in, who said what out", description=TRANSCRIBE)
    own.set_defaults(run=_transcribe)
    own.add_argument("audio", type=Path, nargs="+", metavar="AUDIO")
    own.add_argument("--out", type=Path, required=True, metavar="DIR")
    own.add_argument(
        "--model",
        default="whisper-base",
        help="a Whisper model's name or folder, an experiment directory or a sherpa-onnx folder (default: %(default)s)",
    )
    own.add_argument("--language", metavar="CODE", help="such as en or zh (default: detected)")
    who = own.add_mutually_exclusive_group()
    who.add_argument("--speakers", type=positive_int, metavar="N", help="default: counted")
    who.add_argument("--turns", type=Path, metavar="RTTM", help="who spoke when, if that is known")
    own.add_argument(
        "--references", type=Path, nargs="+", default=[], metavar="AUDIO", help="what the loudspeakers played"
    )
    own.add_argument("--device", choices=["cpu", "cuda"], default="cpu", help="default: cpu")
    own.add_argument("--nj", type=positive_int, default=usable_cores(), help="jobs (default: one a core)")
    own.add_argument("--overwrite", action="store_true", help="replace DIR; what it held is moved to DIR.old-N")
    own = commands.add_parser("init", help="copy the recipes into a folder", description=INIT)
    own.set_defaults(run=_init)
    own.add_argument("folder", type=Path, metavar="DIR")
    return top


def _transcribe(args: argparse.Namespace) -> None:
    from cabintalk.pipelines.transcribe import transcribe

    for inner in ("diarization", "pipelines.enhance", "asr.decode"):  # their summaries name scratch folders
        logging.getLogger(f"cabintalk.{inner}").setLevel(logging.WARNING)
    given = {name: getattr(args, name) for name in ("language", "speakers", "turns", "references", "device")}
    transcribe(args.audio, args.out, args.model, options=RunOptions.from_args(args), **given)


def _init(args: argparse.Namespace) -> None:
    from cabintalk.pipelines.init import init

    init(args.folder)
    print(f"The recipes are in {args.folder}. Start with {shlex.quote(str(args.folder.absolute() / 'run.sh'))}")


def main() -> None:
    args = parser().parse_args()
    run_command(lambda: args.run(args))
