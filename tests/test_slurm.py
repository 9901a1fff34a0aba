import json
import os
import subprocess
import sys
import time

import pytest
import torch
from helpers import ROOT, recognised, run_script
from toy_training import train

from cabintalk.errors import InputError
from cabintalk.jobs.launch import parse_launch
from cabintalk.jobs.slurm import Queue, SlurmSettings, batch_script, sbatch_options
from cabintalk.training.weights import load_weights

needs_slurm = pytest.mark.skipif(not os.environ.get("CABINTALK_TEST_SLURM"), reason="needs tests/with_slurm.sh")


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found


def queued(states="running"):
    return subprocess.check_output(
        ["squeue", "--noheader", "--array", f"--states={states}", "--format=%i"], text=True
    ).split()


def launched(folder, *words):
    return subprocess.Popen(
        [sys.executable, ROOT / "utils/slurm.py", *words], cwd=folder, stderr=subprocess.PIPE, text=True
    )


def test_requests_become_sbatch_options_and_many_gpus_become_nodes():
    site = SlurmSettings(Queue("small"), Queue("big", "2:00:00", "9G", ("--account=a b",)), gpus_per_node=4)
    launch = parse_launch(["--gpu", "8", "--num-threads", "6", "--max-jobs-run", "2", "JOB=1:3", "a.JOB.log", "true"])
    nodes, options = sbatch_options(3, launch, site)
    wanted = {
        "--array=0-2%2",
        "--nodes=2",
        "--gres=gpu:4",
        "--cpus-per-task=6",
        "--partition=big",
        "--mem=9G",
        "--account=a b",
    }
    assert wanted <= set(options) and "PET_NNODES=2 PET_NPROC_PER_NODE=4" in batch_script(launch.jobs, launch, nodes)
    options = sbatch_options(1, parse_launch(["--mem", "1G", "log", "true"]), site)[1]
    assert {"--partition=small", "--mem=1G"} <= set(options) and not any("gres" in own for own in options)
    with pytest.raises(InputError, match="do not divide"):
        sbatch_options(1, parse_launch(["--gpu", "5", "log", "true"]), site)


def test_without_slurm_the_launcher_says_so(tmp_path):
    error = run_script("utils/slurm.py", tmp_path / "log", "true", fails=True, env=os.environ | {"PATH": ""}).stderr
    assert "sbatch is not on PATH" in error


@needs_slurm
def test_arguments_arrive_as_given_and_the_throttle_holds(tmp_path):
    command = 'mkdir busy && printf "[%s]\\n" "$@" && sleep 0.5 && rmdir busy'
    words = "--max-jobs-run", "1", "JOB=2:3", "my 100%/JOB.log", "bash", "-c", command, "-", 'it\'s "$HOME";\n`JOB`', ""
    run_script("utils/slurm.py", *words, cwd=tmp_path)
    assert '[it\'s "$HOME";\n`3`]\n[]\n' in (tmp_path / "my 100%" / "3.log").read_text()
    (tmp_path / "site.yaml").write_text("cpu: {partition: absent}")
    assert (
        "sbatch refused"
        in run_script("utils/slurm.py", "--config", "site.yaml", "log", "true", cwd=tmp_path, fails=True).stderr
    )


@needs_slurm
def test_failed_cancelled_and_timed_out_jobs_are_each_reported_as_such(tmp_path):
    command = "echo $SLURM_JOB_ID > JOB.id; [ JOB -gt 2 ] && exec sleep 200; echo job JOB says no; exit $((JOB == 2))"
    with launched(tmp_path, "--time", "5", "JOB=1:5", "JOB.log", "bash", "-c", command) as run:
        wait_for(lambda: all((tmp_path / f"{job}.id").exists() for job in (3, 4)))
        subprocess.run(["scancel", *wait_for(lambda: queued("pending"))], check=True)
        array = queued()[0].split("_")[0]
        subprocess.run(["scancel", f"{array}_2"], check=True)
        subprocess.run(["scontrol", "update", f"JobId={array}_3", "EndTime=now+1"], check=True)
        error = run.communicate(timeout=150)[1]
    endings = (
        "2.log: the job failed",
        "3.log: the job was cancelled",
        "4.log: the job timed out",
        "5.log: the job was cancelled",
    )
    assert "4 of 5 jobs failed" in error and "job 2 says no" in error and all(own in error for own in endings), error


@needs_slurm
def test_a_preempted_job_runs_again(tmp_path):
    with launched(
        tmp_path, "--num-threads", "2", "log", "bash", "-c", "[ -e tried ] || { touch tried; exec sleep 200; }"
    ) as run:
        wait_for((tmp_path / "tried").exists)
        subprocess.run(["sbatch", "--partition=urgent", "--output=/dev/null", "--wrap=true"], check=True)
        assert "submitting 1 job again" in run.communicate(timeout=120)[1] and run.returncode == 0


@needs_slurm
def test_an_interrupt_cancels_running_and_waiting_jobs(tmp_path):
    with launched(tmp_path, "JOB=1:4", "JOB.log", "sleep", "200") as run:
        wait_for(lambda: len(queued()) == 2)
        run.terminate()
        run.communicate()
    assert run.returncode == 130 and wait_for(lambda: not queued("running,pending,completing"))


@needs_slurm
def test_two_ranks_under_slurm_equal_one(tmp_path):
    command = sys.executable, "-m", "cabintalk.training.torchrun", "2", ROOT / "tests" / "toy_training.py", tmp_path
    run_script(
        "utils/slurm.py",
        "--num-threads",
        "2",
        tmp_path / "log",
        *command,
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
    )
    weights, dev, _ = train(tmp_path / "one", batches_per_update=2)
    torch.testing.assert_close(load_weights(tmp_path / "1.safetensors"), weights)
    assert json.loads((tmp_path / "1.json").read_text()) == pytest.approx(dev)


@needs_slurm
@pytest.mark.slow
def test_the_recipe_gives_the_results_of_a_local_run(tiny_run, tmp_path):
    options, local = tiny_run
    run_script("run.sh", *options, "--work", "my $work", "--cmd", "utils/slurm.py", cwd=tmp_path)
    assert recognised(tmp_path / "my $work") == recognised(local)
    assert "# Slurm job" in next((tmp_path / "my $work").glob("exp/baseline/log/train_model*")).read_text()
