"""Kaldi's launcher interface on Slurm: one job array, watched until every job has ended."""

import logging
import re
import shlex
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

from cabintalk.config import Count, Positive, Settings, Whole, load_settings
from cabintalk.errors import InputError, counted
from cabintalk.jobs.launch import THREAD_VARIABLES, Job, Launch, raise_failures

FIRST_POLL = 0.2  # seconds; the wait then grows to `poll_seconds`
SILENT_SECONDS = 900  # for which squeue may fail, as when the controller restarts
RETRIED = {"PREEMPTED", "NODE_FAIL", "BOOT_FAIL"}
ENDINGS = {
    "COMPLETED": "",
    "FAILED": "failed",
    "TIMEOUT": "timed out; raise `time` in conf/slurm.yaml",
    "DEADLINE": "missed its deadline",
    "CANCELLED": "was cancelled",
    "OUT_OF_MEMORY": "ran out of memory; raise --mem",
    "PREEMPTED": "was preempted, on every try",
    "NODE_FAIL": "lost its node, on every try",
    "BOOT_FAIL": "lost its node, on every try",
}

log = logging.getLogger(__name__)


class Queue(Settings, frozen=True):
    partition: str = ""
    time: str = ""  # a job's limit, as sbatch reads it
    mem: str = ""  # of a job that names none
    options: tuple[str, ...] = ()  # any more for sbatch


class SlurmSettings(Settings, frozen=True):
    cpu: Queue = Queue()
    gpu: Queue = Queue()  # for jobs that ask for GPUs
    gpus_per_node: Count = 8  # a job that asks for more runs on several nodes
    gres: str = "gpu"  # or a type, such as gpu:a100
    most_jobs: Count = 200  # running at once, for each launch
    largest_array: Count = 1000  # below the site's MaxArraySize
    retries: Whole = 3  # of a job that is preempted or loses its node
    poll_seconds: Positive = 10.0


def run_on_slurm(launch: Launch, conf: Path | None) -> None:
    """Run every job to its end, then raise if any did not complete. An interrupt cancels them all."""
    settings, states = load_settings(conf, SlurmSettings), dict[Path, str]()
    for job in launch.jobs:
        job.start_log()
    for first in range(0, len(launch.jobs), settings.largest_array):
        jobs = launch.jobs[first : first + settings.largest_array]
        for attempt in range(1 + settings.retries):
            if attempt:
                log.info("submitting %s again, which Slurm stopped", counted(len(jobs), "job"))
            states |= dict(zip((job.log for job in jobs), _run_array(jobs, launch, settings), strict=True))
            if not (jobs := [job for job in jobs if states[job.log] in RETRIED]):
                break
    raise_failures([(job, ENDINGS[states[job.log]]) for job in launch.jobs if states[job.log] != "COMPLETED"], launch)


def _run_array(jobs: Sequence[Job], launch: Launch, settings: SlurmSettings) -> list[str]:
    """The state in which each job ended."""
    nodes, options = sbatch_options(len(jobs), launch, settings)
    submitted = _slurm("sbatch", *options, stdin=batch_script(jobs, launch, nodes))
    if submitted.returncode:
        raise InputError(f"sbatch refused the jobs ({submitted.stderr.strip()}); check conf/slurm.yaml")
    array, ended = submitted.stdout.strip().split(";")[0], dict[int, str]()
    wait, answered = FIRST_POLL, time.monotonic()
    try:
        while len(ended) < len(jobs):
            time.sleep(wait)
            wait = min(1.2 * wait, settings.poll_seconds)
            listed = _slurm("squeue", "--noheader", "--array", "--states=all", f"--jobs={array}", "--format=%K %T")
            if listed.returncode and "Invalid job id" not in listed.stderr:
                if time.monotonic() - answered > SILENT_SECONDS:
                    raise InputError(f"squeue keeps failing ({listed.stderr.strip()}); the same command resumes")
                continue
            answered, ended = time.monotonic(), _ended(listed.stdout, jobs) | ended
    finally:
        if len(ended) < len(jobs):
            _slurm("scancel", array)
    return [ended[place] for place in range(len(jobs))]


def sbatch_options(count: int, launch: Launch, settings: SlurmSettings) -> tuple[int, list[str]]:
    """The nodes of each job, and the options."""
    queue, nodes = settings.gpu if launch.gpus else settings.cpu, max(1, -(-launch.gpus // settings.gpus_per_node))
    if launch.gpus % nodes:
        raise InputError(f"{launch.gpus} GPUs do not divide among {nodes} nodes; ask for a multiple of `gpus_per_node`")
    options = {
        "array": f"0-{count - 1}%{launch.most_at_once or settings.most_jobs}",
        "job-name": launch.jobs[0].log.name.split(".")[0] or "cabintalk",
        "nodes": nodes,
        "ntasks-per-node": 1,
        "cpus-per-task": launch.threads,
        "gres": launch.gpus and f"{settings.gres}:{launch.gpus // nodes}",
        "mem": launch.mem or queue.mem,
        "partition": queue.partition,
        "time": launch.time or queue.time,
        "output": "/dev/null",  # each job appends to its own log, whose name sbatch would read as a pattern
        "export": "ALL",
    }
    return nodes, ["--parsable", *(f"--{name}={value}" for name, value in options.items() if value), *queue.options]


def batch_script(jobs: Sequence[Job], launch: Launch, nodes: int) -> str:
    lines = ["#!/bin/bash", f"export {' '.join(f'{name}={launch.threads}' for name in THREAD_VARIABLES)}"]
    if nodes > 1:  # torchrun takes its options from these
        lines += [
            'first=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)',
            f"export PET_NNODES={nodes} PET_NPROC_PER_NODE={launch.gpus // nodes} PET_RDZV_ID=$SLURM_JOB_ID",
            "export PET_RDZV_ENDPOINT=$first:$((20000 + SLURM_JOB_ID % 10000))",
        ]
    lines.append("case $SLURM_ARRAY_TASK_ID in")
    for place, job in enumerate(jobs):
        number = "" if job.index is None else f"export CABINTALK_JOB={job.index}; "
        lines.append(
            f"{place}) {number}exec >>{shlex.quote(str(job.log.absolute()))} 2>&1; set -- {shlex.join(job.command)} ;;"
        )
    return "\n".join(
        [
            *lines,
            "esac",
            'echo "# Slurm job $SLURM_JOB_ID on $(hostname)"',
            "trap : TERM",  # the command gets the signal too, and must be waited for while it saves its work
            f'{f"srun --kill-on-bad-exit --cpus-per-task={launch.threads} " if nodes > 1 else ""}"$@"',
            'status=$?; echo "# Ended with status $status after $SECONDS s"; exit $status\n',
        ]
    )


def _ended(listing: str, jobs: Sequence[Job]) -> dict[int, str]:
    """By place in the array. Slurm forgets jobs after some minutes, and then the log tells."""
    states: dict[int, str] = {}
    for places, state in (line.split() for line in listing.splitlines() if line.strip()):
        for first, last in re.findall(r"(\d+)(?:-(\d+))?", places.split("%")[0]):  # tasks that never ran stay a range
            states |= dict.fromkeys(range(int(first), int(last or first) + 1), state)
    if all(state in ENDINGS for state in states.values()):
        for place in set(range(len(jobs))) - states.keys():
            status = re.match(r"# Ended with status (\d+)", jobs[place].tail()[-1])
            states[place] = "CANCELLED" if not status else "FAILED" if int(status[1]) else "COMPLETED"
    return {place: state for place, state in states.items() if state in ENDINGS}


def _slurm(*command: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
    try:  # in a session of its own, so that Ctrl-C reaches us and not it
        return subprocess.run(command, input=stdin, capture_output=True, text=True, start_new_session=True)
    except FileNotFoundError:
        raise InputError(f"{command[0]} is not on PATH; run this on a Slurm login node, or use --cmd run.py") from None
