"""Runs that are killed, fill their disk, lose the network, or meet another run."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from helpers import ROOT, recognised, run_script

from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.step import Step
from cabintalk.seeding import rng_for

KILLS = 20


def append_slowly(folder: Path, number: int) -> int:
    """Notes its process for as long as a file says to go on."""
    while True:
        with (folder / "writers").open("a") as writers:
            writers.write(f"{os.getpid()}\n")
        if not (folder / f"hold-{number}").exists() or (folder / "hold-0").read_text() not in ("", str(os.getpid())):
            return number
        (folder / "hold-0").write_text(str(os.getpid()))
        time.sleep(0.05)


def appending(folder):
    Step("appending", folder / "out").run(lambda space: space.map(append_slowly, folder, [0], [1]), RunOptions(nj=1))


def test_a_worker_that_outlives_its_runner_is_stopped_before_the_next_starts(tmp_path):
    (tmp_path / "hold-0").touch()
    code = f"from pathlib import Path; import test_survival; test_survival.appending(Path({str(tmp_path)!r}))"
    with subprocess.Popen([sys.executable, "-c", code], cwd=ROOT / "tests") as runner:
        while not (tmp_path / "hold-0").read_text() and runner.poll() is None:
            time.sleep(0.05)
        runner.kill()
    appending(tmp_path)
    time.sleep(0.3)
    *earlier, last = (tmp_path / "writers").read_text().split()
    assert len(set(earlier)) == 1 and last not in earlier


def test_fetching_checks_everything_at_once_and_runs_nothing(tmp_path):
    (tmp_path / "conf.yaml").write_text(
        "{decode: {lm: no.arpa}, ivector: {augment: {distortion: {noise_folders: [musan]}}}}"
    )
    options = "--fetch", "--work", "work", "--conf", "conf.yaml", "--corpus", "absent"
    error = run_script("run.sh", *options, cwd=tmp_path, fails=True).stderr
    assert all(own in error for own in ("absent: no such folder", "no.arpa", "musan"))
    assert "needs no network" in run_script("run.sh", *options[:3], cwd=tmp_path).stdout
    assert not (tmp_path / "work" / "corpus").exists()


@pytest.mark.slow
def test_after_fetching_a_run_needs_no_network(stand_in, tmp_path):
    """The second run has neither the hub nor the hub's own cache."""
    shutil.copytree(stand_in / "dev", tmp_path / "AISHELL-5" / "Dev")
    options = "--corpus", "AISHELL-5", "--work", "work", "--model", "whisper-tiny", "--sessions", "1"
    environment = os.environ | {"CABINTALK_CACHE": str(tmp_path / "cache")}
    run_script("run.sh", *options, "--fetch", cwd=tmp_path, env=environment)
    run_script(
        "run.sh", *options, cwd=tmp_path, env=environment | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "hub")}
    )
    assert {(row["system"], row["utterances"]) for row in recognised(tmp_path / "work")[0]} == {
        ("seat-mic", 6),
        ("gss", 6),
    }


@pytest.mark.slow
def test_a_run_killed_twenty_times_ends_as_an_unbroken_one(tiny_run, tmp_path):
    """Each kill comes a seeded moment after the run has begun a step that no earlier one had."""
    (options, unbroken), rng, kills = tiny_run, rng_for("kills"), 0
    command = [ROOT / "run.sh", *options, "--work", tmp_path]
    while kills < KILLS:
        finished = len(list(tmp_path.glob("*/*/step.json")))
        with subprocess.Popen(
            command, start_new_session=True, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        ) as run:
            while run.poll() is None and len(list(tmp_path.glob("*/*/step.json"))) <= finished:
                time.sleep(0.01)
            time.sleep(rng.uniform(0, 0.3))
            with contextlib.suppress(ProcessLookupError):
                os.killpg(run.pid, signal.SIGKILL)
            assert run.wait() in (0, -signal.SIGKILL), run.stderr.read().decode()
        kills += run.returncode != 0
        if run.returncode == 0:  # it got to the end, so the later steps are done once more
            assert recognised(tmp_path) == recognised(unbroken)
            for name in ("fbank", "exp", "decode"):
                shutil.rmtree(tmp_path / name)
    run_script("run.sh", *command[1:])
    assert recognised(tmp_path) == recognised(unbroken) and not list(tmp_path.glob("*/*.partial"))


@pytest.mark.slow
def test_a_full_disk_and_then_two_runs_at_once_end_as_an_unbroken_run(tiny_run, tmp_path):
    (options, unbroken), disk = tiny_run, tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=3m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("needs to mount a small tmpfs")
    try:
        error = run_script("run.sh", *options, "--work", disk, fails=True).stderr
        assert "free some space" in error or "disk full" in error
        subprocess.run(["mount", "-o", "remount,size=500m", disk], check=True)
        with subprocess.Popen([ROOT / "run.sh", *options, "--work", disk], stderr=subprocess.PIPE, text=True) as first:
            first.stderr.readline()
            second = subprocess.Popen([ROOT / "run.sh", *options, "--work", disk], stderr=subprocess.PIPE, text=True)
            first.communicate()
        assert "waiting for another run" in second.communicate()[1] and first.returncode == second.returncode == 0
        assert recognised(disk) == recognised(unbroken)
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)
