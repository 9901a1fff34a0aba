import os
import re
import shutil
import subprocess
import sysconfig
import venv

import pytest
from helpers import ROOT, TINY_RECIPE, results, run_script, scores_again, spoken_cabin, submitted
from start_run import ACCENT_MODELS, RecipeSettings, with_later_stages

from cabintalk.config import load_settings
from cabintalk.data.audio import RATE, write_audio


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


@pytest.fixture
def released(stand_in, tmp_path):
    """Options for a corpus as the challenge released it: neither evaluation set has references."""
    corpus = shutil.copytree(stand_in, tmp_path / "语料 库")
    for grid in corpus.glob("eval_track1/*/*.TextGrid"):
        grid.write_text(re.sub(r'text = ".+"', 'text = "*"', grid.read_text()))
    for file in (*corpus.glob("eval_track1/*/DA*.wav"), *corpus.glob("eval_track2/*/DA*")):
        file.unlink()
    shutil.rmtree(corpus / "unlabelled")
    (tmp_path / "tiny.yaml").write_text(TINY_RECIPE)
    return "--corpus", corpus, "--work", tmp_path / "工作 $dir", "--conf", tmp_path / "tiny.yaml"


def test_dev_is_scored_and_eval_gets_a_submission(released):
    command, work = ("run.sh", *released, "--stop-stage", "5"), released[3]
    table = run_script(*command).stdout
    kind, rows = results(work)
    assert kind == "simulated" and set(rows) == {
        (own, "dev", "cer") for own in ("headset", "seat-mic", "iva", "M0", "gss")
    }
    assert all(f"{row['percent']:.1f} [" in table for row in rows.values()) and len(submitted(work, 1)) == 12
    scores_again(work, rows)
    *steps, notice, last = [line for line in run_script(*command).stderr.splitlines() if not line.startswith("==")]
    assert notice.startswith("No unlabelled audio") and last.endswith("is up to date")
    assert len(steps) > 30 and all(line.endswith("is up to date") for line in steps)
    assert "belongs to a run with --corpus" in run_script("run.sh", "--work", work, fails=True).stderr


def test_every_recipe_file_gives_each_model_the_papers_parts():
    for size in ("mini", "speech", "full"):
        settings = with_later_stages(load_settings(ROOT / "conf" / f"{size}.yaml", RecipeSettings))
        models = {name: getattr(settings, name).model for name in ACCENT_MODELS}
        assert {name: (own.encoder.front, own.encoder.backbone) for name, own in models.items()} == ACCENT_MODELS
        assert all(own.accent.enabled for own in models.values()) and settings.transducer.model.transducer_weight


def test_dev_alone_points_to_a_pretrained_model(stand_in, tmp_path):
    shutil.copytree(stand_in / "dev", tmp_path / "AISHELL-5" / "Dev")
    error = run_script("run.sh", "--corpus", "AISHELL-5", "--work", "work", fails=True, cwd=tmp_path).stderr
    assert "./run.sh --corpus AISHELL-5 --model whisper-base --sessions 2" in error


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_transcribes_and_hands_out_the_recipes(released, tmp_path, source):
    """The new environment borrows this one's dependencies, but not its editable cabintalk."""
    files = subprocess.check_output(
        ["git", "ls-files", "--cached", "--others", "--exclude-standard"], cwd=ROOT, text=True
    )
    for name in (name for name in files.splitlines() if (ROOT / name).exists()):
        (tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / "source" / name)
    venv.create(tmp_path / "env", symlinks=True)
    packages = next(tmp_path.glob("env/lib/*/site-packages"))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    pip, cabintalk = (str(tmp_path / "env/bin/python3"), "-m", "pip", "--quiet"), str(tmp_path / "env/bin/cabintalk")
    if source == "wheel":
        run_script(*pip, "wheel", "--no-deps", "./source", cwd=tmp_path)
    else:
        commit = "git init -q && git add . && git -c user.name=test -c user.email=test@localhost commit -qm all"
        subprocess.run(commit, shell=True, cwd=tmp_path / "source", check=True)
    package = next(tmp_path.glob("*.whl"), f"git+{(tmp_path / 'source').as_uri()}")
    run_script(*pip, "install", "--no-deps", "--ignore-installed", package)
    shutil.rmtree(tmp_path / "source")
    write_audio(tmp_path / "drive.wav", spoken_cabin(2)[0].far[:, : 9 * RATE])
    run_script(cabintalk, "transcribe", "drive.wav", "--out", "out", "--model", "whisper-tiny", cwd=tmp_path)
    assert "window" in (tmp_path / "out" / "transcript.html").read_text().lower()
    run_script(cabintalk, "init", tmp_path / "my recipes")
    assert "not an empty folder" in run_script(cabintalk, "init", tmp_path / "my recipes", fails=True).stderr
    plain = {name: value for name, value in os.environ.items() if name != "CABINTALK_ENV"}
    stop = "10" if source == "wheel" else "1"
    run_script(str(tmp_path / "my recipes" / "run.sh"), *released, "--stop-stage", stop, env=plain, cwd=tmp_path)
    assert (released[3] / "data" / "eval_track2_far").is_dir()
    if source == "wheel":
        assert {own for _, own, _ in results(released[3])[1]} == {"dev"} and len(submitted(released[3], 1)) == 12
        submitted(released[3], 2)
