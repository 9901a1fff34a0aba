import re
import shutil

import numpy as np
import pytest
from helpers import run_script

from cabintalk.data.audio import read_audio, write_audio
from cabintalk.data.directory import DataDir, validate
from cabintalk.data.textgrid import Interval, Tier, read_textgrid, write_textgrid


@pytest.fixture
def corpus(stand_in, tmp_path):
    return shutil.copytree(stand_in, tmp_path / "corpus")


def prepare(corpus, *options, **run):
    result = run_script("local/prepare_icmc.py", corpus, corpus.parent / "data", *options, **run)
    return corpus.parent / "data", result.stderr


def turns(folder):
    return list(DataDir(folder).turns())


def test_a_session_has_four_microphones_and_every_talker(corpus):
    data, _ = prepare(corpus)
    splits = ["train", "dev", "eval_track1", "eval_track2"]
    expected = {f"{split}_{kind}" for split in splits for kind in ("far", "near")} | {"noise", "unlabelled_far"}
    assert {path.name for path in data.glob("[!.]*")} == expected
    for name in expected:
        validate(data / name)
    sessions = list(DataDir(data / "train_far").sessions())
    assert {len({turn.speaker for turn in session.turns}) for session in sessions} == {2, 4}
    assert {len(session.recording.channels) for session in sessions} == {4}
    assert {session.references and len(session.references.channels) for session in sessions} == {None, 2}
    assert {turn.text for turn in turns(data / "train_far")} == {"前面左转对吧", "打开车窗", "温度二十五度"}
    assert [len(recording.channels) for recording in DataDir(data / "noise").recordings()] == [4, 4]


def test_headset_turns_lie_on_their_own_seat_when_seats_are_empty(corpus):
    data, _ = prepare(corpus)
    pairs = [(s.recording, turn) for s in DataDir(data / "train_near").sessions() for turn in s.turns]
    assert all(recording.files[turn.channel].name == f"DA0{turn.custom['seat']}.wav" for recording, turn in pairs)
    assert any(turn.channel + 1 != turn.custom["seat"] for _, turn in pairs)
    assert [turn.id for _, turn in pairs] == [turn.id for turn in turns(data / "train_far")]


def test_aishell5_gives_the_same_turns_once(corpus, tmp_path):
    expected = turns(prepare(corpus)[0] / "eval_track1_far")
    other = tmp_path / "other" / "AISHELL-5"
    for ours, theirs in ("dev", "Dev"), ("eval_track1", "Eval1"), ("noise", "noise"):
        shutil.copytree(corpus / ours, other / theirs)
    for session in (other / "Eval1").iterdir():
        tiers = [tier for grid in sorted(session.glob("DA*.TextGrid")) for tier in read_textgrid(grid)]
        for microphone in range(1, 5):
            write_textgrid(session / f"DX0{microphone}C01.TextGrid", tiers, 60)
        for headset in session.glob("DA*.wav"):
            headset.unlink()
    for reference in "56":
        shutil.copy(other / "noise/001/noise_DX01C01.wav", other / f"noise/001/noise_DX0{reference}C01.wav")
    data, _ = prepare(other)
    assert {path.name for path in data.glob("[!.]*")} == {"dev_far", "dev_near", "eval_track1_far", "noise"}
    assert turns(data / "eval_track1_far") == expected
    noise = next(DataDir(data / "noise").sessions())
    assert (len(noise.recording.channels), len(noise.references.channels)) == (4, 2)


@pytest.mark.parametrize("placeholder", ["*", "speech"])
def test_the_challenges_evaluation_sets_have_no_text(corpus, placeholder):
    for grid in corpus.glob("eval_track1/*/*.TextGrid"):
        grid.write_text(re.sub(r'text = ".+"', f'text = "{placeholder}"', grid.read_text()))
    for file in [*corpus.glob("eval_track1/*/DA*.wav"), *corpus.glob("eval_track2/*/DA*")]:
        file.unlink()
    data, _ = prepare(corpus)
    assert [turn.text for turn in turns(data / "eval_track1_far")] == [None] * 12
    assert turns(data / "eval_track2_far") == [] != list(DataDir(data / "eval_track2_far").recordings())


def test_bad_turns_are_counted_and_ids_are_the_challenges(corpus):
    for name in ("DX01C01", "DX02C01", "DX03C01", "DX04C01", "DX05C01", "DX06C01"):
        write_audio(corpus / "solo" / "dev" / "001" / f"{name}.wav", np.full(31920, 0.1))
    intervals = [(0.1, 0.12, "嗯"), (0.2, 0.5, "*"), (1.001, 2.0, "你好"), (2.5, 3.0, "再见")]
    grid = corpus / "solo" / "dev" / "001" / "DA03.TextGrid"
    write_textgrid(grid, [Tier("P0007", [Interval(*interval) for interval in intervals])], 3)
    data, notice = prepare(corpus / "solo")
    (turn,) = turns(data / "dev_far")
    assert (turn.id, turn.duration, turn.custom) == ("dev-P0007_001_001000-002000", 0.994, {"seat": 3})
    assert "skipped 3 items" in notice and re.search(r"DA03.TextGrid:\d+: turn \S+ \(2.500-3.000 s\) lies", notice)


def test_damage_is_listed_at_once_and_nothing_is_written(corpus):
    (corpus / "train/001/DX02C01.wav").unlink()
    (corpus / "train/002/DA01.TextGrid").write_text("nonsense")
    (corpus / "train/003/DA01.TextGrid").unlink()
    write_audio(short := corpus / "dev/001/DX03C01.wav", read_audio(short)[:, :16000])
    data, error = prepare(corpus, fails=True)
    for part in "4 faults", "001/DX02C01.wav: no such", "002/DA01.TextGrid:1", "003/DA01.TextGrid: missing", str(short):
        assert part in error
    assert not [path for path in data.glob("[!.]*") if path.suffix != ".partial"]
    assert "1 fault" in prepare(corpus, "--skip-bad", "train", fails=True)[1]
    prepare(corpus, "--skip-bad", "train", "dev")
    assert len((data / "train_far" / "skipped.txt").read_text().splitlines()) == 3


def test_a_wrong_folder_says_what_is_expected(corpus):
    assert "has no folder named train" in prepare(corpus / "train", fails=True)[1]
