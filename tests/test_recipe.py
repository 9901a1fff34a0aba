import json
import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest
from helpers import ROOT, run_script

TINY = """
asr:
  model:
    encoder: {front_channels: 4, width: 16, layers: 1, heads: 2, feed_forward: 16, gating_units: 16, kernel: 3}
    decoder: {layers: 1, feed_forward: 16}
  training: {epochs: 1}
"""


def results(work):
    found = json.loads((work / "results.json").read_text())
    return found["data"], {(row["system"], row["set"]): row for row in found["results"]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--stages", "2"], "unknown option --stages"),
        (["--work"], "--work needs a value"),
        (["--stage=two"], "invalid int value"),
        (["--speech", "a", "--corpus", "b"], "not both"),
        (["--corpus", "absent"], "absent: no such folder"),
        (["--speech", "absent"], "absent: No such file"),
        (["--model", "absent"], "absent is no model"),
        (["--stage", "2"], "start from an earlier --stage"),
    ],
)
def test_wrong_options_are_explained(tmp_path, options, message):
    assert message in run_script("run.sh", "--work", "work", *options, fails=True, cwd=tmp_path).stderr


def test_an_environment_without_the_package_is_left_alone(tmp_path):
    error = run_script("utils/setup.sh", fails=True, env=os.environ | {"CABINTALK_ENV": str(tmp_path)}).stderr
    assert "pip install -e" in error and not list(tmp_path.iterdir())


def test_a_corpus_as_the_challenge_released_it(stand_in, tmp_path):
    """Dev is scored; eval has no references, and gets a submission file."""
    corpus, work = shutil.copytree(stand_in, tmp_path / "语料 库"), tmp_path / "工作 $dir"
    for grid in corpus.glob("eval_track1/*/*.TextGrid"):
        grid.write_text(re.sub(r'text = ".+"', 'text = "*"', grid.read_text()))
        grid.with_suffix(".wav").unlink()
    (tmp_path / "tiny.yaml").write_text(TINY)
    command = "run.sh", "--corpus", corpus, "--work", work, "--conf", tmp_path / "tiny.yaml"
    table = run_script(*command).stdout
    kind, rows = results(work)
    assert kind == "simulated" and set(rows) == {(system, "dev") for system in ("headset", "seat-mic", "iva", "gss")}
    for row in rows.values():
        again = json.loads(run_script("steps/score.py", row["metric"], work / row["ref"], work / row["hyp"]).stdout)
        assert again.items() <= row.items() and row["metric"] == "cer" and f"{row['percent']:.1f} [" in table
    lines = (work / "submission" / "track1" / "submission.txt").read_text().splitlines()
    assert len(lines) == 12 and all(re.fullmatch(r"P\d{4}_00\d_\d{6}-\d{6}( \S+)?", line) for line in lines)
    steps = [line for line in run_script(*command).stderr.splitlines() if not line.startswith("==")]
    assert len(steps) > 30 and all(line.endswith("is up to date") for line in steps)
    assert "belongs to a run with --corpus" in run_script("run.sh", "--work", work, fails=True).stderr


def test_dev_alone_points_to_a_pretrained_model(stand_in, tmp_path):
    shutil.copytree(stand_in / "dev", tmp_path / "AISHELL-5" / "Dev")
    error = run_script("run.sh", "--corpus", "AISHELL-5", "--work", "work", fails=True, cwd=tmp_path).stderr
    assert "./run.sh --corpus AISHELL-5 --model whisper-base --sessions 2" in error


@pytest.mark.slow
def test_dev_alone_is_scored_with_a_pretrained_model(stand_in, tmp_path):
    shutil.copytree(stand_in / "dev", tmp_path / "AISHELL-5" / "Dev")
    options = "--corpus", "AISHELL-5", "--work", "work", "--model", "whisper-tiny", "--sessions", "1"
    run_script("run.sh", *options, cwd=tmp_path)
    _, rows = results(tmp_path / "work")
    assert {key: row["utterances"] for key, row in rows.items()} == {("seat-mic", "dev"): 6, ("gss", "dev"): 6}


@pytest.mark.slow
def test_the_default_run_learns_and_gss_helps(tmp_path):
    run_script("run.sh", "--work", tmp_path)
    kind, rows = results(tmp_path)
    assert kind == "synthetic" and len(rows) == 8
    for name in ("dev", "eval"):
        assert rows["headset", name]["percent"] < 15
        assert rows["gss", name]["percent"] < 0.8 * rows["seat-mic", name]["percent"]


@pytest.mark.slow
def test_the_wheel_holds_the_whole_library(tmp_path):
    shutil.copytree(ROOT / "cabintalk", tmp_path / "source" / "cabintalk")
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path / "source")
    subprocess.run([sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "./source"], cwd=tmp_path, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {str(path.relative_to(ROOT)) for path in (ROOT / "cabintalk").rglob("*.py")} < set(wheel.namelist())
