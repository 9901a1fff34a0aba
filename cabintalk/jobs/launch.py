"""Kaldi's launcher interface, and its local form: numbered jobs on this machine, one log each."""

import argparse
import os
import re
import shlex
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from cabintalk.errors import InputError, indented
from cabintalk.jobs.command import plain_parser, positive_int, usable_cores

POLL_SECONDS = 0.02
TAIL_LINES = 12
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


@dataclass(frozen=True)
class Job:
    log: Path
    command: list[str]
    index: int | None = None  # its number in a job array, also given to it as CABINTALK_JOB


@dataclass(frozen=True)
class Launch:
    jobs: list[Job]
    threads: int
    at_once: int


def parse_launch(argv: Sequence[str]) -> Launch:
    parser = plain_parser(
        "Run COMMAND, once or as a numbered array, with its output in LOG. JOB in LOG and COMMAND becomes\n"
        "the job's number. No shell reads COMMAND: for a pipeline, run bash -c '...'."
    )
    parser.usage = "%(prog)s [options] [JOB=1:N] LOG COMMAND..."
    parser.add_argument("--gpu", type=int, default=0, help="GPUs a job; jobs that ask for any run one at a time")
    parser.add_argument("--mem", metavar="SIZE", help="memory a job; not enforced on this machine")
    parser.add_argument("--num-threads", type=positive_int, default=1, help="threads a job (default: 1)")
    parser.add_argument("--max-jobs-run", type=positive_int, help="jobs at once (default: what the cores allow)")
    parser.add_argument("words", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    args = parser.parse_args(argv)
    array = re.fullmatch(r"([A-Za-z_]\w*)=(\d+)(?::(\d+))?", args.words[0]) if args.words else None
    words = args.words[1:] if array else args.words
    if len(words) < 2:
        parser.error("give a log file and a command")
    jobs = _array(array, words) if array else [Job(Path(words[0]), words[1:])]
    room = 1 if args.gpu else max(1, usable_cores() // args.num_threads)
    return Launch(jobs, args.num_threads, args.max_jobs_run or room)


def _array(array: re.Match[str], words: list[str]) -> list[Job]:
    name, first, last = array[1], int(array[2]), int(array[3] or array[2])
    if not 1 <= first <= last <= 100_000:
        raise InputError(f"{array[0]}: job numbers must rise within 1 to 100000")
    if first < last and name not in words[0]:
        raise InputError(f"{words[0]}: put {name} in the log's name, so that each job has its own")
    filled = {index: [word.replace(name, str(index)) for word in words] for index in range(first, last + 1)}
    return [Job(Path(log), command, index) for index, (log, *command) in filled.items()]


def run_locally(launch: Launch, on_poll: Callable[[], None] = lambda: None) -> None:
    """Run every job to its end, then raise if any failed. An interrupt stops them all."""
    waiting = deque(launch.jobs)
    running: dict[subprocess.Popen[bytes], tuple[Job, float]] = {}
    failed = []
    try:
        while waiting or running:
            while waiting and len(running) < launch.at_once:
                job = waiting.popleft()
                running[_start(job, launch.threads)] = job, time.monotonic()
            time.sleep(POLL_SECONDS)
            for process in [process for process in running if process.poll() is not None]:
                job, started = running.pop(process)
                with job.log.open("a") as log:
                    log.write(f"# Ended with status {process.returncode} after {time.monotonic() - started:.1f} s\n")
                if process.returncode:
                    failed.append(job)
            on_poll()
    finally:
        for process in running:
            process.terminate()
        for process in running:
            process.wait()
    if failed:
        tails = [f"{job.log}:\n{indented(_tail(job.log))}" for job in failed]
        raise InputError("\n".join([f"{len(failed)} of {len(launch.jobs)} jobs failed", *tails]))


def _start(job: Job, threads: int) -> subprocess.Popen[bytes]:
    environment = os.environ | dict.fromkeys(THREAD_VARIABLES, str(threads))
    if job.index is not None:
        environment["CABINTALK_JOB"] = str(job.index)
    job.log.parent.mkdir(parents=True, exist_ok=True)
    with job.log.open("w", encoding="utf-8") as log:
        print(f"# {shlex.join(job.command)}\n# Started {time.ctime()}", file=log, flush=True)
        return subprocess.Popen(job.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment)


def _tail(log: Path) -> list[str]:
    with log.open(encoding="utf-8", errors="replace") as file:
        return list(deque(file, TAIL_LINES))


def launch(cmd: str, argv: Sequence[str], on_poll: Callable[[], None]) -> None:
    """Hand `argv` to the launcher that `cmd` names. Our own needs no process of its own."""
    program, *options = shlex.split(cmd) or ["run.py"]
    if Path(program).name == "run.py":
        run_locally(parse_launch([*options, *argv]), on_poll)
        return
    with subprocess.Popen([program, *options, *argv], stdout=sys.stderr) as process:
        try:
            while process.poll() is None:
                time.sleep(POLL_SECONDS)
                on_poll()
        finally:
            process.terminate()
    if process.returncode:
        raise InputError(f"{program} failed with status {process.returncode}; see its message above")
