import csv
import json

import numpy as np
import pytest
from helpers import run_script
from hypothesis import given, strategies

from cabintalk.errors import InputError
from cabintalk.report.table import markdown_table
from cabintalk.scoring.bootstrap import bootstrap_interval
from cabintalk.scoring.error_rate import score
from cabintalk.scoring.error_report import errs_lines, recogs_lines
from cabintalk.scoring.sdr import sdr
from cabintalk.seeding import rng_for

WORDS = strategies.lists(strategies.sampled_from("ABC"), max_size=8)


def run_score(folder, metric, reference, hypothesis, **run):
    (folder / "ref").write_text(reference, newline="")
    (folder / "hyp").write_text(hypothesis, newline="")
    return run_script("steps/score.py", metric, folder / "ref", folder / "hyp", **run)


def test_published_counts_are_reproduced(real_data):
    folder = real_data / "scoring-asr" / "librispeech"
    rows = list(csv.DictReader((folder / "expected.tsv").read_text().splitlines(), delimiter="\t"))
    assert len(rows) == 4
    for row in rows:
        found = json.loads(
            run_script("steps/score.py", "wer", folder / row["reference"], folder / row["hypothesis"]).stdout
        )
        # One published alignment is not the cheapest, by one error.
        errors = sum(int(row[kind]) for kind in ("sub", "ins", "del")) - ("other.rnnt-nnlm" in row["hypothesis"])
        assert (found["errors"], found["length"]) == (errors, int(row["ref_words"]))


def test_a_missing_hypothesis_counts_as_deleted(tmp_path):
    result = run_score(tmp_path, "cer", "\ufeffu1\t你好。\r\n\r\nu2 再见\r\n", "u1 你 好\n")
    assert json.loads(result.stdout)["percent"] == 50 and "no hypothesis" in result.stderr and "u2" in result.stderr


@pytest.mark.parametrize(
    ("reference", "message"), [("", "holds no words"), ("u1 A\nu1 B\n", "ref:2: the id u1"), ("x A", "shares no id")]
)
def test_unusable_references_are_refused(tmp_path, reference, message):
    assert message in run_score(tmp_path, "wer", reference, "u1 A\n", fails=True).stderr


def test_words_against_punctuation_are_insertions():
    assert score("cer", {"a": "你好", "b": "。。。"}, {"a": "你好", "b": "嗯嗯"}).total == (2, 0, 0, 2)


def test_an_endless_line_is_refused_at_once():
    with pytest.raises(InputError, match="too many to align"):
        score("wer", {"a": "A " * 30000}, {"a": "B " * 30000})


@given(WORDS.filter(len), WORDS)
def test_errors_are_the_edit_distance(reference, hypothesis):
    row = list(range(len(hypothesis) + 1))
    for said in reference:
        above, row = row, [row[0] + 1]
        for index, heard in enumerate(hypothesis):
            row.append(min(above[index] + (said != heard), above[index + 1] + 1, row[-1] + 1))
    total = score("wer", {"u": " ".join(reference)}, {"u": " ".join(hypothesis)}).total
    assert total.errors == row[-1] and total.length - total.deletions + total.insertions == len(hypothesis)


def test_the_interval_matches_the_binomial():
    low, high = bootstrap_interval(np.repeat([1, 0], [200, 800]), np.ones(1000, int))
    assert (low, high) == pytest.approx((0.2 - 0.0248, 0.2 + 0.0248), abs=0.003)


def test_pairing_finds_a_small_steady_gain():
    references = {str(n): "A " * 20 for n in range(20)}
    better, worse = (score("wer", references, {str(n): "A " * (n + gain) for n in range(20)}) for gain in (1, 0))
    assert better.summary()["interval"][1] > worse.summary()["interval"][0]
    assert better.against(worse) == (-5, (-5, -5))


def test_reports():
    scored = score("wer", {"u1": "go left now"}, {"u1": "go right"})
    assert list(recogs_lines(scored)) == ["u1:\tref=['GO', 'LEFT', 'NOW']", "u1:\thyp=['GO', 'RIGHT']"]
    assert next(errs_lines(scored)) == "%WER = 66.67"
    assert markdown_table(["a"], [["x|\ny"]]).splitlines()[2] == r"| x\| y |"


def test_sdr_forgives_a_short_filter_and_counts_noise():
    speech, noise = rng_for("sdr").standard_normal((2, 100_000))
    assert sdr(speech, np.convolve(speech, [0, 0.6, 0.8])[:-2] + 0.1 * noise) == pytest.approx(20, abs=0.2)
