import gzip
import json

import numpy as np
import pytest
from helpers import run_script
from hypothesis import given, strategies

from cabintalk.data.trials import read_scores, read_trials
from cabintalk.errors import InputError
from cabintalk.scoring.detection import equal_error_rate, error_curve, minimum_cost
from cabintalk.scoring.metrics import score_files
from cabintalk.seeding import rng_for

SCORES = strategies.lists(strategies.integers(0, 5), min_size=1, max_size=30)


def write(folder, rows):
    for name, column in ("trials", 2), ("scores", 3):
        (folder / name).write_text("".join(f"{row[0]} {row[1]} {row[column]}\n" for row in rows))
    return folder / "trials", folder / "scores"


@given(SCORES, SCORES)
def test_cost_and_rate_agree_with_trying_every_threshold_though_scores_tie(targets, others):
    points = [(np.mean(np.array(targets) < at), np.mean(np.array(others) >= at)) for at in range(7)]
    curve = error_curve(np.array(targets + others), np.arange(len(targets + others)) < len(targets))
    assert minimum_cost(*curve) == pytest.approx(min(miss + 99 * alarm for miss, alarm in points))
    assert max(map(min, points)) - 1e-9 <= equal_error_rate(*curve) <= min(map(max, points)) + 1e-9


def test_the_published_rate_is_reproduced(real_data, tmp_path):
    with gzip.open(real_data / "scoring-detection" / "rawgat-st-mul.scores.txt.gz", "rt") as lines:
        rows = [("all", name, int(label == "bonafide"), score) for name, _, label, score in map(str.split, lines)]
    found = json.loads(run_script("steps/score.py", "eer", *write(tmp_path, rows)).stdout)
    assert (round(found["percent"], 2), found["targets"]) == (1.06, 7355)
    assert 0.85 < found["interval"][0] < 1.06 < found["interval"][1] < 1.3


def test_the_interval_widens_when_speakers_differ(tmp_path):
    rng, widths = rng_for("speakers"), []
    for spread in 0, 1:
        ease = 2 + spread * rng.standard_normal(20)
        rows = [
            (f"s{a}", f"s{b}-{at}", int(a == b), (a == b) * ease[a] + rng.standard_normal())
            for a, b, at in np.ndindex(20, 20, 50)
        ]
        widths.append(np.ptp(score_files("eer", *write(tmp_path, rows)).summary()["interval"]))
    assert widths[1] > 2 * widths[0]


@pytest.mark.parametrize(
    "text",
    [
        "a x 1\nb x 0",
        "\ufeffa\tx\tTarget\r\n\r\nb\tx\tNONTARGET\r\n",
        "1 a x\n0 b x\n",
        'My trials\nenrol,test,label\n"a","x",TRUE\nb, x, false\n,,\n',
        "a;x;1\nb;x;0\n",
    ],
)
def test_trial_lists_as_people_save_them(tmp_path, text):
    (tmp_path / "trials").write_text(text)
    trials = read_trials(tmp_path / "trials")
    assert np.array(trials.names)[trials.pairs].tolist() == [["a", "x"], ["b", "x"]] and trials.values.tolist() == [
        1,
        0,
    ]


@pytest.mark.parametrize(
    ("trials", "scores", "message"),
    [
        ("a x 1\nb x 1", "a x 1\nb x 2", "no nontarget trial"),
        ("a x\nb x", "a x 1\nb x 2", "no labels"),
        ("a x 1\nb x 0", "a x 1\nb y 2", "trials:2: b against x"),
        ("a x 1\nb x 0", "a x 1\nb x nan", "not a finite number"),
        ("a x targt\nb x 0\nc x 1", "a x 1", "trials:1: expected"),
        ("a x 1\nb x 0\na x 0", "a x 1\nb x 2", "repeated with another value"),
        ("", "a x 1", "is empty"),
    ],
)
def test_faulty_lists_are_explained(tmp_path, trials, scores, message):
    (tmp_path / "trials").write_text(trials)
    (tmp_path / "scores").write_text(scores)
    with pytest.raises(InputError, match=message):
        score_files("eer", tmp_path / "trials", tmp_path / "scores")


def test_fusion_takes_lists_in_any_order_and_scale_and_curves_are_drawn(tmp_path):
    write(tmp_path, [("a", "x", 1, 3), ("a", "y", 0, 1)])
    (tmp_path / "other").write_text("a y 500\na x -500\n")
    run_script("steps/fuse_scores.py", "--weights", "3,1", "scores", "other", "fused", cwd=tmp_path)
    assert read_scores(tmp_path / "fused" / "scores").values.tolist() == [0.5, -0.5]
    run_script("steps/plot_det.py", "trials", "scores", "fused", "det.svg", cwd=tmp_path)
    assert "fused" in (tmp_path / "det.svg").read_text()
