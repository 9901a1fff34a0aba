import json
import shutil
import subprocess

import pytest
from helpers import run_script
from hypothesis import given, strategies

from cabintalk.asr.rover import Ballot, aligned_slots, tune
from cabintalk.asr.settings import FusionSettings
from cabintalk.asr.transcript import Piece, write_decode_dir
from cabintalk.data.manifests import Supervision
from cabintalk.data.transcripts import TimedWord, read_ctm, read_kaldi_text
from cabintalk.seeding import rng_for


def timed(text, confidence=1.0):
    return [TimedWord(word, at, at + 1, confidence) for at, word in enumerate(text.split())]


def voted(systems, **settings):
    (words,) = Ballot([systems], range(len(systems))).words(FusionSettings(**settings))
    return " ".join(word.text for word in words)


def damaged(words, rate, rng):
    """Each word may be replaced, dropped or followed by another. The wrong ones are less sure."""
    found = []
    for at, word in enumerate(words):
        wrong = TimedWord(f"X{rng.integers(3)}", at, at + 1, 0.4)
        right = TimedWord(word, at, at + 1, 0.9)
        found += [[right], [wrong], [], [right, wrong]][rng.choice(4, p=[1 - rate, rate / 2, rate / 4, rate / 4])]
    return found


@given(strategies.lists(strategies.lists(strategies.sampled_from("ABC"), max_size=6), min_size=1, max_size=4))
def test_slots_hold_every_systems_words_in_order(systems):
    slots = aligned_slots([timed(" ".join(own)) for own in systems])
    assert [[slot[at].text for slot in slots if slot[at]] for at in range(len(systems))] == systems


def test_votes_weights_and_confidences_each_decide():
    systems = [timed("A X C D"), timed("A B C"), timed("B C")]
    assert voted(systems, vote_share=1) == "A B C" and voted(systems, weights=(3, 1, 1)) == "A X C D"
    assert voted([timed("A", 0.3), timed("B", 0.9)]) == "B" and voted([[], []]) == ""


def test_tuning_finds_the_good_systems_and_helps_on_other_data():
    rng, rates = rng_for("tuning"), (0.6, 0.15, 0.6, 0.2, 0.2)
    truth = [[f"W{word}" for word in rng.integers(50, size=8)] for _ in range(120)]
    heard = [[damaged(words, rate, rng) for rate in rates] for words in truth]
    settings = tune(heard[:60], truth[:60], FusionSettings())
    fused = Ballot(heard[60:], settings.order).words(settings)

    def right(outputs):
        return sum([word.text for word in own] == words for own, words in zip(outputs, truth[60:], strict=True))

    assert set(settings.order[-2:]) == {0, 2} and right(fused) > 1.5 * right(own[1] for own in heard[60:])


@pytest.mark.skipif(not shutil.which("sctk"), reason="needs NIST's SCTK")
def test_plain_voting_agrees_with_nists_rover_apart_from_ties(tmp_path):
    rng = rng_for("nist")
    heard = [[damaged([f"W{at}" for at in range(10)], 0.15, rng) for _ in range(3)] for _ in range(200)]
    command = ["sctk", "rover", "-o", tmp_path / "out.ctm", "-m", "meth1", "-a", "1", "-c", "0", "-s"]
    for system in range(3):
        lines = (
            f"u{number:03d} 1 {at * 0.1:.1f} 0.1 {word.text} 1\n"
            for number, own in enumerate(heard)
            for at, word in enumerate(own[system])
        )
        (tmp_path / f"{system}.ctm").write_text("".join(lines))
        command += ["-h", tmp_path / f"{system}.ctm", "ctm"]
    subprocess.run(command, check=True, capture_output=True)
    lines = [line.split() for line in (tmp_path / "out.ctm").read_text().splitlines()]
    compared = 0
    for number, systems in enumerate(heard):
        # With two systems wrong close together, votes or alignments of equal cost can fall either way.
        wrong = [{at for at in range(10) if [w.text for w in own if w.start == at] != [f"W{at}"]} for own in systems]
        if not any(abs(a - b) <= 1 for one in range(3) for a in wrong[one] for b in wrong[one - 1]):
            theirs = " ".join(line[4] for line in lines if line[0] == f"u{number:03d}")
            assert voted(systems, vote_share=1) == theirs.upper()
            compared += 1
    assert compared > 50


def test_systems_with_other_units_and_formats_fuse_and_score(tmp_path):
    turn = Supervision("u1", "u1", 0, 3, speaker="Li Wei", custom={"session": "car", "session_start": 10.0})
    write_decode_dir(tmp_path / "ours", [(turn, [Piece(timed("打 开 车 床 OK", 0.6), [])])])
    (tmp_path / "text").write_text("u1 打开，车窗 ok\n")
    (tmp_path / "a.ctm").write_text("u1 1 0 1 大开 0.9\nu1 1 1 1 车窗 0.9\nu1 1 2 1 OK\n")
    (tmp_path / "recogs").write_text("u1:\tref=['打', '开', '车', '窗', 'OK']\nu1:\thyp=['打', '车', '窗']\n")
    run_script("steps/fuse.py", "--tune", "recogs", "ours", "text", "a.ctm", "recogs", "dev", cwd=tmp_path)
    run_script("steps/fuse.py", "--like", "dev", "ours", "text", "a.ctm", "recogs", "out", cwd=tmp_path)
    assert read_kaldi_text(tmp_path / "out" / "text") == {"u1": "打开车窗OK"}
    assert (tmp_path / "out" / "hyp.stm").read_text() == "car 1 Li_Wei 10.000 13.000 打开车窗OK\n"
    assert "".join(word.text for word in read_ctm(tmp_path / "out" / "hyp.ctm")["car"]) == "打开车窗OK"
    for hypothesis, errors in ("recogs", 2), ("a.ctm", 1):
        assert (
            json.loads(run_script("steps/score.py", "cer", "recogs", hypothesis, cwd=tmp_path).stdout)["errors"]
            == errors
        )
    (tmp_path / "text").write_text("u2 你好\n")
    assert "lacks 1 utterance" in run_script("steps/fuse.py", "ours", "text", "bad", cwd=tmp_path, fails=True).stderr
