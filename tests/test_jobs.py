import functools
import json
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from helpers import ROOT, run_script
from hypothesis import given, strategies

from cabintalk.errors import InputError
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.launch import launch, side_by_side
from cabintalk.jobs.shards import balance
from cabintalk.jobs.step import Step

OPTIONS = RunOptions(nj=2)


def square(folder: Path, number: int) -> int:
    """Notes each call, and refuses a number for which the test has left a file."""
    with (folder / "calls").open("a") as calls:
        calls.write(f"{number}\n")
    if (folder / f"refuse-{number}").exists():
        raise InputError(f"number {number} is bad")
    return number**2


def squares(folder, out, options=OPTIONS, **step):
    def body(workspace):
        (workspace.dir / "result").write_text(str(workspace.map(square, folder, range(5), [1.0] * 5)))

    Step(step.pop("name", "squares"), out, **step).run(body, options)


def calls(folder):
    return sorted(map(int, (folder / "calls").read_text().split()))


def test_unchanged_work_is_skipped_and_changed_work_replaced(tmp_path):
    out, source = tmp_path / "JOB 工作 $x", tmp_path / "input"
    source.write_text("a")
    squares(tmp_path, out, inputs=[source])
    source.write_text("a")
    squares(tmp_path, out, RunOptions(nj=3), inputs=[source])
    assert (out / "result").read_text() == "[0, 1, 4, 9, 16]"
    assert len(calls(tmp_path)) == 5
    source.write_text("b")
    squares(tmp_path, out, inputs=[source])
    squares(tmp_path, out, inputs=[source], settings={"beam": 2})
    (out / "result").unlink()
    squares(tmp_path, out, inputs=[source], settings={"beam": 2})
    assert len(calls(tmp_path)) == 20
    assert json.loads((out / "step.json").read_text())["settings"] == {"beam": 2}


def test_failure_lists_every_item_publishes_nothing_and_resumes(tmp_path):
    for number in (1, 3):
        (tmp_path / f"refuse-{number}").touch()
    with pytest.raises(InputError, match="2 faults") as error:
        squares(tmp_path, tmp_path / "out")
    assert "number 1 is bad" in str(error.value) and "number 3 is bad" in str(error.value)
    assert not (tmp_path / "out").exists()
    for file in tmp_path.glob("refuse-*"):
        file.unlink()
    with next((tmp_path / "out.partial").rglob("*.results")).open("a") as journal:
        journal.write('{"index": 1, "resu')
    squares(tmp_path, tmp_path / "out", RunOptions(nj=1))
    assert calls(tmp_path) == [0, 1, 1, 2, 3, 3, 4]
    assert (tmp_path / "out" / "result").read_text() == "[0, 1, 4, 9, 16]"
    assert not (tmp_path / "out.partial").exists()


@pytest.mark.parametrize("name", ["out", "out.partial"])
def test_a_folder_that_no_step_made_is_refused(tmp_path, name):
    (tmp_path / name).mkdir()
    (tmp_path / name / "thesis").touch()
    with pytest.raises(InputError, match="--overwrite"):
        squares(tmp_path, tmp_path / "out")
    assert (tmp_path / name / "thesis").exists()
    squares(tmp_path, tmp_path / "out", RunOptions(overwrite=True))
    assert (tmp_path / "out.old-1" / "thesis").exists()
    with pytest.raises(InputError, match="holds the output of squares"):
        squares(tmp_path, tmp_path / "out", name="cubes")


def test_an_output_never_swallows_its_input(tmp_path):
    (tmp_path / "out" / "audio").mkdir(parents=True)
    (audio := tmp_path / "out" / "audio" / "a.wav").touch()
    with pytest.raises(InputError, match="holds the input"):
        squares(tmp_path, tmp_path / "out", RunOptions(overwrite=True), media=[audio])
    assert audio.exists()


def test_outdated_models_are_kept(tmp_path):
    for size in range(3):
        squares(tmp_path, tmp_path / "exp", settings=size, precious=True)
    kept = [json.loads((tmp_path / name / "step.json").read_text())["settings"] for name in ("exp.old-1", "exp.old-2")]
    assert kept == [0, 1]


def test_files_that_a_user_added_to_an_output_survive_its_replacement(tmp_path):
    squares(tmp_path, tmp_path / "out", settings=1)
    (tmp_path / "out" / "notes.txt").write_text("mine")
    squares(tmp_path, tmp_path / "out", settings=2)
    assert (tmp_path / "out.old-1" / "notes.txt").read_text() == "mine"


def test_a_later_format_is_refused(tmp_path):
    squares(tmp_path, tmp_path / "out")
    record = tmp_path / "out" / "step.json"
    record.write_text(record.read_text().replace('"format_version": 1', '"format_version": 99'))
    with pytest.raises(InputError, match="later cabintalk"):
        squares(tmp_path, tmp_path / "out")


def test_two_runs_do_the_work_once(tmp_path):
    runs = [threading.Thread(target=squares, args=(tmp_path, tmp_path / "out")) for _ in range(2)]
    for run in runs:
        run.start()
    for run in runs:
        run.join()
    assert calls(tmp_path) == [0, 1, 2, 3, 4]


def test_any_launcher_serves_and_one_that_runs_nothing_is_caught(tmp_path):
    with pytest.raises(InputError, match="5 items have no result"):
        squares(tmp_path, tmp_path / "out", RunOptions(cmd="true"))
    squares(tmp_path, tmp_path / "out", RunOptions(cmd=f"'{sys.executable}' '{ROOT}/utils/run.py' --mem 2G"))
    assert (tmp_path / "out" / "result").read_text() == "[0, 1, 4, 9, 16]"


@given(strategies.lists(strategies.floats(0, 100), min_size=1, max_size=40), strategies.integers(1, 9))
def test_shards_hold_each_item_once_and_differ_by_one_item_at_most(seconds, count):
    shards = balance(dict(enumerate(seconds)), count)
    loads = [sum(seconds[index] for index in shard) for shard in shards]
    assert sorted(index for shard in shards for index in shard) == list(range(len(seconds)))
    assert all(shards) and max(loads) - min(loads) <= max(seconds) + 1e-9


def test_run_py_passes_arguments_untouched(tmp_path):
    run_script("utils/run.py", "JOB=1:2", tmp_path / "a.JOB.log", "printf", "[%s]\n", "it's $HOME; JOB", "--gpu")
    assert "[it's $HOME; 2]\n[--gpu]\n" in (tmp_path / "a.2.log").read_text()


def test_run_py_names_the_failed_job_with_the_end_of_its_log(tmp_path):
    command = "echo job JOB says no; exit $((JOB == 2))"
    error = run_script("utils/run.py", "JOB=1:3", tmp_path / "JOB.log", "bash", "-c", command, fails=True).stderr
    assert "1 of 3 jobs failed" in error and "2.log" in error and "job 1 says" not in error


def test_run_py_throttles(tmp_path):
    command = f"mkdir '{tmp_path}/busy' && sleep 0.1 && rmdir '{tmp_path}/busy'"
    run_script("utils/run.py", "--max-jobs-run", "1", "JOB=1:3", tmp_path / "JOB.log", "bash", "-c", command)


def test_stopping_run_py_stops_its_jobs(tmp_path):
    command = "trap 'touch stopped; exit' TERM; touch started; for _ in $(seq 100); do sleep 0.1; done"
    with subprocess.Popen([sys.executable, ROOT / "utils/run.py", "log", "bash", "-c", command], cwd=tmp_path) as run:
        while not (tmp_path / "started").exists() and run.poll() is None:
            time.sleep(0.02)
        run.terminate()
    assert run.returncode == 130 and (tmp_path / "stopped").exists()


SCRIPTS = sorted(
    path for folder in ("steps", "utils", "local", "egs/cnceleb/local") for path in (ROOT / folder).glob("*.py")
)


@pytest.mark.parametrize(
    "script", [path for path in SCRIPTS if path.read_text().startswith("#!")], ids=lambda p: p.name
)
def test_scripts_start_without_heavy_imports(script):
    result = subprocess.run([sys.executable, "-X", "importtime", script, "--help"], capture_output=True, text=True)
    imported = {line.split()[-1] for line in result.stderr.splitlines()}
    assert result.returncode == 0 and "usage:" in result.stdout and script.stat().st_mode & 0o111
    assert "argparse" in imported and not imported & {"torch", "lhotse", "scipy"}


def test_an_interrupt_stops_the_jobs_of_steps_that_run_side_by_side(tmp_path):
    argv = [[str(tmp_path / name), "sleep", "60"] for name in "ab"]
    threading.Timer(0.3, signal.pthread_kill, (threading.get_ident(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        side_by_side([functools.partial(launch, "run.py", own, lambda: None) for own in argv], 2)
    assert all(path.exists() and "Ended" not in path.read_text() for path in (tmp_path / "a", tmp_path / "b"))
