"""What every script shares: its options, its log format and how it fails."""

import argparse
import atexit
import errno
import gc
import logging
import os
import signal
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from cabintalk.errors import InputError


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class RunOptions:
    """How a step runs. Nothing here changes its output."""

    nj: int = field(default_factory=usable_cores)
    cmd: str = "run.py"  # a launcher and its options
    overwrite: bool = False

    @classmethod
    def from_args(cls, args: argparse.Namespace) -> "RunOptions":
        return cls(**{name: getattr(args, name) for name in ("nj", "cmd", "overwrite") if name in args})


def positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1 up, not {text!r}")
    return int(text)


def numbers(text: str) -> list[float]:
    """For an option such as `--weights 1,0.5`."""
    return [float(part) for part in text.split(",")]


def plain_parser(description: str | None) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)


def step_parser(description: str | None, *, jobs: bool = True, conf: bool = True) -> argparse.ArgumentParser:
    """A parser with the options of a step; `jobs` for one that launches any, `conf` if it has settings."""
    parser, defaults = plain_parser(description), RunOptions()
    if conf:
        parser.add_argument("--conf", type=Path, metavar="FILE", help="YAML settings")
    if jobs:
        parser.add_argument("--nj", type=positive_int, default=defaults.nj, help="jobs (default: one a core)")
        parser.add_argument("--cmd", default=defaults.cmd, help="launcher and its options (default: run.py)")
    parser.add_argument("--overwrite", action="store_true", help="move a foreign OUT to OUT.old-N, and go on")
    return parser


def training_parser(description: str | None) -> argparse.ArgumentParser:
    parser = step_parser(description)
    parser.add_argument("--gpus", type=int, default=0, help="GPUs to ask the launcher for; each runs one process")
    return parser


def run_command(main: Callable[[], None]) -> None:
    """Run a script's body. Errors that the user can mend end it with a message, not a traceback."""
    name = Path(sys.argv[0]).name
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter(f"{name}: %(message)s"))
    logger = logging.getLogger("cabintalk")
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwind, so that running jobs are stopped
    # Searching torch's many objects for cycles, as it loads and again at exit, would be a third of a short job.
    gc.set_threshold(10_000, 10, 100)
    atexit.register(gc.freeze)
    try:
        main()
    except InputError as error:
        sys.exit(f"{name}: error: {error}")
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        remedy = "free some space, and the same command resumes" if is_full else "check the path"
        reason = f"{error.filename or 'writing'}: {error.strerror}; {remedy}" if error.filename or is_full else error
        sys.exit(f"{name}: error: {reason}")
    except KeyboardInterrupt:
        print(f"{name}: stopped; the same command resumes", file=sys.stderr)
        sys.exit(130)
