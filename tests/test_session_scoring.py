import csv
import json

import pytest
from helpers import run_script
from hypothesis import given, strategies
from msgspec.structs import replace

from cabintalk.data.manifests import Supervision
from cabintalk.data.transcripts import read_rttm, read_stm, stm_line, write_rttm
from cabintalk.errors import InputError
from cabintalk.files import write_lines
from cabintalk.scoring.attribution import TOKENISERS, score_attribution
from cabintalk.scoring.diarization import score_der
from cabintalk.scoring.metrics import score_files
from cabintalk.seeding import rng_for

TURNS = strategies.lists(
    strategies.tuples(strategies.sampled_from("ABC"), strategies.integers(0, 20), strategies.integers(1, 5)), min_size=1
)


def turn(speaker, start, duration=1, text=None, session="car"):
    return Supervision(f"{speaker}{start}", session, start, duration, text=text, speaker=speaker)


def test_published_ders_are_reproduced(real_data):
    folder = real_data / "scoring-diarization"
    rows = [row for row in csv.DictReader((folder / "expected.tsv").open(), delimiter="\t") if row["metric"] == "DER"]
    for row in rows:
        own = folder / row["folder"]
        options = float(row["collar"]), own / row["uem"] if row["uem"] else None, row["regions"]
        found = score_files("der", own / "ref.rttm", own / "sys.rttm", *options).summary()
        assert found["percent"] == pytest.approx(float(row["percent"]), abs=0.005), row
    assert len(rows) == 9


def test_cpwer_and_cpcer_agree_with_meeteval(real_data, tmp_path):
    meeteval, folder, rng = pytest.importorskip("meeteval"), real_data / "scoring-asr", rng_for("meeteval")
    truth = read_stm(folder / "aishell4" / "S_R003S01C01.stm")[:300]
    found = [replace(own, speaker=own.speaker if rng.random() < 0.8 else "X", text=own.text[2:]) for own in truth]
    pairs = [
        ("cpwer", *(read_stm(folder / "meeteval" / f"{own}.stm") for own in ("ref", "hyp"))),
        ("cpcer", truth, found),
    ]
    for metric, *sides in pairs:
        files = tmp_path / "ref.stm", tmp_path / "hyp.stm"
        for file, turns in zip(files, sides, strict=True):  # meeteval normalises nothing
            texts = (" ".join(TOKENISERS[metric](own.text)) for own in turns)
            write_lines(file, map(stm_line, turns, texts))
        theirs, ours = sum(meeteval.wer.cpwer(*files).values()), score_attribution(metric, *sides).summary()
        assert (ours["errors"], ours["length"]) == (theirs.errors, theirs.length) and theirs.errors


@given(TURNS)
def test_names_do_not_matter_and_silence_misses_everything(rows):
    truth = [turn(*row, text="a b") for row in rows]
    renamed = [replace(own, speaker=f"other {own.speaker}") for own in truth]
    assert (
        score_der(truth, renamed).summary()["percent"]
        == score_attribution("cpwer", truth, renamed).summary()["errors"]
        == 0
    )
    assert (
        score_der(truth, []).summary()["percent"] == score_attribution("cpwer", truth, []).summary()["percent"] == 100
    )


def test_der_has_its_three_parts():
    found = score_der([turn("A", 0, 4), turn("B", 3, 3)], [turn("x", 0, 5), turn("y", 5, 3)]).summary()
    assert [found[name] for name in ("length", "missed", "false_alarm", "confusion")] == [7, 1, 2, 1]


def test_a_missing_session_is_deleted_and_an_empty_reference_refused(tmp_path):
    (tmp_path / "ref").write_text("a 1 A 0 1 你好 OK\nb 1 A 0 1 再见\n")
    (tmp_path / "hyp").write_text("a 1 X 0 1 你好ok\n")
    result = run_script("steps/score.py", "cpcer", "ref", "hyp", cwd=tmp_path)
    assert json.loads(result.stdout).items() >= {"deletions": 2, "length": 6, "missing": 1}.items()
    assert "1 sessions have no hypothesis" in result.stderr
    for text, message in (
        ("", "holds no turns"),
        ("a 1 A 0 1 。！\n", "holds no words"),
        ("c 1 A 0 1 好\n", "shares no"),
    ):
        (tmp_path / "ref").write_text(text)
        assert message in run_script("steps/score.py", "cpcer", "ref", "hyp", cwd=tmp_path, fails=True).stderr


def test_the_challenges_order_puts_late_turns_first():
    truth, found = [turn("A", 200, text="一"), turn("A", 1000, text="二")], [turn("A", 0, text="二一")]
    assert [score_attribution("cpcer", truth, found, own).summary()["errors"] for own in ("time", "challenge")] == [
        2,
        0,
    ]


def test_names_with_spaces_survive_rttm(tmp_path):
    write_rttm(tmp_path / "a", [turn("Li Wei", 1.5, session="car 01")])
    (tmp_path / "b").write_text(
        "\ufeffWho spoke\r\n;; note\r\nspeaker\tcar_01\t1\t1,5\t1\t<NA>\t<NA>\tLi Wei\t<NA>\r\n\r\n"
    )
    for name in "ab":
        assert [(own.session, own.speaker, own.start) for own in read_rttm(tmp_path / name)] == [
            ("car_01", "Li_Wei", 1.5)
        ]


@pytest.mark.parametrize(
    ("read", "text"),
    [
        (read_rttm, "SPEAKER a 1 0.5 -1 <NA> <NA> A"),
        (read_rttm, "SPEAKER a 1 nan 1.0 <NA> <NA> A"),
        (read_rttm, "a 1 A 0.0 1.0 words"),
        (read_stm, "a 1 A 2.0 1.0 words"),
        (read_stm, "just words"),
    ],
)
def test_a_faulty_line_is_named(tmp_path, read, text):
    (tmp_path / "file").write_text(f"\n{text}\n")
    with pytest.raises(InputError, match="file:2: expected"):
        read(tmp_path / "file")
