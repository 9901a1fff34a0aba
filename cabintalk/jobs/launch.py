"""Kaldi's launcher interface, and its local form: numbered jobs on this machine, one log each."""

import argparse
import os
import re
import shlex
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from cabintalk.errors import InputError, indented
from cabintalk.jobs.command import plain_parser, positive_int, usable_cores

POLL_SECONDS = 0.02
TAIL_LINES = 12
SHOWN_FAILURES = 5  # with the ends of their logs
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")

_interrupted = threading.Event()  # a signal reaches only the main thread, which passes it on by this


@dataclass(frozen=True)
class Job:
    log: Path
    command: list[str]
    index: int | None = None  # its number in a job array, also given to it as CABINTALK_JOB

    def start_log(self) -> None:
        self.log.parent.mkdir(parents=True, exist_ok=True)
        self.log.write_text(f"# {shlex.join(self.command)}\n# Started {time.ctime()}\n", encoding="utf-8")

    def tail(self) -> list[str]:
        with self.log.open(encoding="utf-8", errors="replace") as file:
            return list(deque(file, TAIL_LINES)) or [""]


@dataclass(frozen=True)
class Launch:
    jobs: list[Job]
    threads: int
    gpus: int
    mem: str | None
    time: str | None
    most_at_once: int | None
    config: Path | None


def parse_launch(argv: Sequence[str]) -> Launch:
    parser = plain_parser(
        "Run COMMAND, once or as a numbered array, with its output in LOG. JOB in LOG and COMMAND becomes\n"
        "the job's number. No shell reads COMMAND: for a pipeline, run bash -c '...'."
    )
    parser.usage = "%(prog)s [options] [JOB=1:N] LOG COMMAND..."
    parser.add_argument("--gpu", type=int, default=0, help="GPUs a job; on this machine such jobs run one at a time")
    parser.add_argument("--num-threads", type=positive_int, default=1, help="threads a job (default: 1)")
    parser.add_argument("--max-jobs-run", type=positive_int, help="jobs at once (default: what cores or site allow)")
    parser.add_argument("--mem", metavar="SIZE", help="on a cluster: memory a job, such as 4G")
    parser.add_argument("--time", metavar="LIMIT", help="on a cluster: time a job, such as 12:00:00")
    parser.add_argument("--config", type=Path, metavar="FILE", help="on a cluster: in place of conf/slurm.yaml")
    parser.add_argument("words", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    args = parser.parse_args(argv)
    array = re.fullmatch(r"([A-Za-z_]\w*)=(\d+)(?::(\d+))?", args.words[0]) if args.words else None
    words = args.words[1:] if array else args.words
    if len(words) < 2:
        parser.error("give a log file and a command")
    jobs = _array(array, words) if array else [Job(Path(words[0]), words[1:])]
    return Launch(jobs, args.num_threads, args.gpu, args.mem, args.time, args.max_jobs_run, args.config)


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
    at_once = launch.most_at_once or (1 if launch.gpus else max(1, usable_cores() // launch.threads))
    failed = []
    try:
        while waiting or running:
            while waiting and len(running) < at_once:
                job = waiting.popleft()
                running[_start(job, launch.threads)] = job, time.monotonic()
            _pause()
            for process in [process for process in running if process.poll() is not None]:
                job, started = running.pop(process)
                with job.log.open("a") as log:
                    log.write(f"# Ended with status {process.returncode} after {time.monotonic() - started:.1f} s\n")
                if process.returncode:
                    failed.append((job, "failed" if process.returncode > 0 else "was killed, perhaps for memory"))
            on_poll()
    finally:
        for process in running:
            process.terminate()
        for process in running:
            process.wait()
    raise_failures(failed, launch)


def raise_failures(failed: Sequence[tuple[Job, str]], launch: Launch) -> None:
    """Each job comes with what happened to it."""
    if failed:
        tails = [f"{job.log}: the job {ending}\n{indented(job.tail())}" for job, ending in failed[:SHOWN_FAILURES]]
        others = [f"{job.log}: the job {ending}" for job, ending in failed[SHOWN_FAILURES:]]
        raise InputError("\n".join([f"{len(failed)} of {len(launch.jobs)} jobs failed", *tails, *others]))


def _start(job: Job, threads: int) -> subprocess.Popen[bytes]:
    environment = os.environ | dict.fromkeys(THREAD_VARIABLES, str(threads))
    if job.index is not None:
        environment["CABINTALK_JOB"] = str(job.index)
    job.start_log()
    with job.log.open("a") as log:
        return subprocess.Popen(job.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment)


def launch(cmd: str, argv: Sequence[str], on_poll: Callable[[], None]) -> None:
    """Hand `argv` to the launcher that `cmd` names. Our own needs no process of its own."""
    program, *options = shlex.split(cmd) or ["run.py"]
    if Path(program).name == "run.py":
        run_locally(parse_launch([*options, *argv]), on_poll)
        return
    with subprocess.Popen([program, *options, *argv], stdout=sys.stderr) as process:
        try:
            while process.poll() is None:
                _pause()
                on_poll()
        finally:
            process.terminate()
    if process.returncode:
        raise InputError(f"{program} failed with status {process.returncode}; see its message above")


def side_by_side(tasks: Sequence[Callable[[], None]], lanes: int) -> None:
    """Run steps in threads. An interrupt stops the jobs of all."""
    with ThreadPoolExecutor(lanes) as pool:
        try:
            list(pool.map(lambda task: task(), tasks))
        except KeyboardInterrupt:
            _interrupted.set()
            pool.shutdown(cancel_futures=True)
            _interrupted.clear()
            raise


def _pause() -> None:
    if _interrupted.wait(POLL_SECONDS):
        raise KeyboardInterrupt
