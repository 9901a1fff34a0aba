"""Every stage of the recipes in egs/, at the smallest sizes that still learn something."""

import json

import pytest
from helpers import ROOT, run_script

from cabintalk.config import load_settings
from cabintalk.report.results import rescore

RECIPES = ("anchored", "chime4", "mucs")
SMALL = {
    "anchored": """
speech: {speakers: 12, utterances: 5}
warm_up: &few
  model: {encoder: {width: 32, layers: 1}, mixing: {anchor: start, anchor_seconds: 0.7}}
  training: {batch_seconds: 8}
  most_hours: 0.9
transducer: {base: *few, most_hours: 0.2}
systems: {base: *few, most_hours: 0.1}
mixtures: {utterances: 3, snr_db: [5], shifts: [0, 1]}
""",
    "chime4": """
speech: {speakers: 7, utterances: 8}
corpus: {snr_db: [8, 12]}
mask: {network: {width: 32}, training: {epochs: 2}}
gmm: {iterations: 8}
""",
    "mucs": """
speech: {speakers: 8, utterances: 2}
B0: &few {model: {encoder: {width: 32, layers: 1}}, training: {batch_seconds: 8}, most_hours: 0.3}
B1_frozen: &fewer {base: *few, most_hours: 0.03}
B1: *fewer
C0: *fewer
C1: *fewer
L0: {base: *few, most_hours: 0.15}
denoised: {most_hours: 0.03}
augmented: {most_hours: 0.03}
lstm: {training: {epochs: 1}}
gmm: {iterations: 6}
""",
}


def run_recipe(name, folder, without=None):
    """`without` is a stage to leave out: one that does to eval what the stage before did to dev."""
    (folder / "small.yaml").write_text(f"base: '{ROOT}/egs/{name}/conf/mini.yaml'{SMALL[name]}")
    work = folder / "my work"
    command = f"egs/{name}/run.sh", "--conf", folder / "small.yaml", "--work", work
    for stages in [("--stop-stage", without - 1), ("--stage", without + 1)] if without else [()]:
        run_script(*command, *stages)
    results = json.loads((work / "results.json").read_text())
    for row in results["results"][::7]:
        assert rescore(work, row).summary()["errors"] == row["errors"]
    assert results["data"] == "synthetic" and (work / "report.html").exists() and any(work.glob("figures/*.png"))
    return results["results"]


def rates(rows, set_name, metric="wer"):
    whole = (row for row in rows if (row["set"], row["metric"]) == (set_name, metric) and "condition" not in row)
    return {row["system"]: row["percent"] for row in whole}


@pytest.mark.parametrize("size", ["mini", "speech", "full"])
@pytest.mark.parametrize("name", RECIPES)
def test_every_configuration_is_valid(name, size):
    kind = __import__(f"start_{name}").RecipeSettings
    assert load_settings(ROOT / "egs" / name / "conf" / f"{size}.yaml", kind) != kind()


@pytest.mark.parametrize(
    ("name", "message"), list(zip(RECIPES, ("no train-clean-100", "holds no data", "Hindi/train"), strict=True))
)
def test_a_folder_that_is_not_the_corpus_is_refused(tmp_path, name, message):
    assert (
        message in run_script(f"egs/{name}/run.sh", "--corpus", ".", "--work", "work", fails=True, cwd=tmp_path).stderr
    )


@pytest.mark.slow
def test_anchored(tmp_path):
    rows, systems = (
        run_recipe("anchored", tmp_path, 6),
        {"baseline", "bias", "gate", "bias+gate", "bias+gate+fr", "bias+gate+vic"},
    )
    assert rates(rows, "dev").keys() == rates(rows, "dev-swap", "accuracy").keys() == systems
    conditions = [row.get("condition") for row in rows if (row["system"], row["set"]) == ("gate", "dev")]
    assert conditions == [{"snr": "clean"}, None, {"snr": 5, "shift": 0}, {"snr": 5, "shift": 1}]
    assert rates(rows, "dev-swap", "accuracy")["baseline"] == 0 and max(rates(rows, "dev").values()) < 100


@pytest.mark.slow
def test_chime4(tmp_path):
    rows = run_recipe("chime4", tmp_path, 7)
    found = rates(rows, "dev")
    assert found["6ch"] <= min(found["1ch"], 30) and found.keys() >= {"2ch", "6ch-delay-sum", "6ch vad dnn"}
    assert sum(row["system"] == "6ch" and "condition" in row for row in rows) == 8


@pytest.mark.slow
def test_mucs(tmp_path):
    rows = run_recipe("mucs", tmp_path)
    found = rates(rows, "eval")
    assert found.keys() >= {"B0", "B1+lstm", "B3", "B3-transliterated", "C0", "C1+lstm+5gram", "gmm", "tdnn"}
    parts = [row["percent"] for row in rows if (row["system"], row["set"]) == ("gmm", "eval") and "condition" in row]
    assert len(parts) == 6 and found["gmm"] == pytest.approx(sum(parts) / 6) and found["gmm"] < 60
    assert rates(rows, "dev-swap", "accuracy").keys() >= {"B0", "C0", "L0", "L1", "B0+denoised", "L1+augmented"}
