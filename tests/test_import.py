import shutil

import numpy as np
import pytest
from helpers import run_script, spoken_cabin, talk

from cabintalk.data.audio import RATE, read_audio, write_audio
from cabintalk.data.directory import DataDir, validate
from cabintalk.data.textgrid import Interval, Tier, write_textgrid
from cabintalk.errors import InputError
from cabintalk.jobs.command import RunOptions
from cabintalk.pipelines.import_sessions import import_sessions
from cabintalk.seeding import rng_for

AUDIO = np.array([talk(4, rng_for(channel)) for channel in range(4)])


def imported(source, roles=(), complete=True):
    import_sessions(source, out := source.with_name("data"), roles, None, complete, False, RunOptions(nj=1))
    validate(out)
    return {session.recording.id: session for session in DataDir(out).sessions()}


def brief(session):
    return [(turn.speaker, turn.start, turn.duration, turn.text) for turn in session.turns]


def test_a_kaldi_directory_with_segments_and_relative_paths(tmp_path):
    write_audio(tmp_path / "wav" / "car 01.wav", AUDIO[:2])
    (folder := tmp_path / "data" / "train").mkdir(parents=True)
    (folder / "wav.scp").write_text("car wav/car 01.wav\r\n")
    (folder / "segments").write_text("b car 2.5 -1\na car 0 1.5\n")
    (folder / "text").write_text("a 温度25度。\n")
    (folder / "utt2spk").write_text("a\tli\nb\twang\n")
    run_script("utils/import_data.py", "kaldi", folder, tmp_path / "out")
    (session,) = DataDir(tmp_path / "out").sessions()
    assert (
        brief(session) == [("li", 0, 1.5, "温度二十五度"), ("wang", 2.5, 1.5, None)]
        and session.turns[0].language == "zh"
    )
    (folder / "segments").write_text("a car 9 10\nb bus 0 1\nc car x 1\n")
    error = run_script("utils/import_data.py", "kaldi", folder, tmp_path / "out", fails=True).stderr
    assert all(f"segments:{line}" in error for line in (1, 2, 3))


def test_a_pipe_runs_only_when_asked_for(tmp_path):
    write_audio(tmp_path / "a.flac", AUDIO[0])
    (tmp_path / "wav.scp").write_text("a touch ran && cat a.flac |\n")
    assert "--run-pipes" in run_script("utils/import_data.py", "kaldi", ".", "out", cwd=tmp_path, fails=True).stderr
    assert not (tmp_path / "ran").exists()
    run_script("utils/import_data.py", "kaldi", ".", "out", "--run-pipes", cwd=tmp_path)
    np.testing.assert_allclose(next(DataDir(tmp_path / "out").recordings()).load()[0], AUDIO[0], atol=1e-4)


def test_other_tools_kaldi_directories_list_every_missing_file(real_data, tmp_path):
    source = real_data / "kaldi-dirs" / "speechocean762" / "test"
    error = run_script("utils/import_data.py", "kaldi", source, tmp_path / "out", fails=True).stderr
    assert error.count("no such file") == len((source / "wav.scp").read_text().splitlines())


def test_sessions_find_their_files_and_annotations(tmp_path):
    source = tmp_path / "in"
    for name, channel in [
        ("car 1_mic10", 1),
        ("car 1_mic2", 0),
        ("car 1_ref", 2),
        ("car_10", 0),
        ("van/ch1", 0),
        ("van/ch2", 1),
    ]:
        write_audio(source / f"{name}.wav", AUDIO[channel])
    (source / "all.RTTM").write_text("SPEAKER car_1 1 0 1 <NA> <NA> A\nSPEAKER car_1 1 2 1.5 <NA> <NA> B\n")
    (source / "some.stm").write_text("car_1 1 A 0.1 1 <o,f0,male> Hello, there!\n")
    write_textgrid(source / "car_10.TextGrid", [Tier("Li Wei", [Interval(1, 2, "hi")])], 4)
    sessions = imported(source)
    assert brief(sessions["car_1"]) == [("A", 0.1, 0.9, "HELLO THERE"), ("B", 2, 1.5, None)]
    assert brief(sessions["car_10"]) == [("Li_Wei", 1, 1, "HI")] and not sessions["van"].turns
    for recording, channels in (
        (sessions["car_1"].recording, [0, 1]),
        (sessions["car_1"].references, [2]),
        (sessions["van"].recording, [0, 1]),
    ):
        np.testing.assert_allclose(recording.load(), AUDIO[channels], atol=1e-4)


def test_a_channel_map_splits_a_file_into_its_roles(tmp_path):
    write_audio(tmp_path / "in" / "car.wav", AUDIO)
    session, stored = (
        imported(tmp_path / "in", ["ref", "mic", "", "mic"])["car"],
        read_audio(tmp_path / "in" / "car.wav"),
    )
    assert np.array_equal(session.recording.load(), stored[[1, 3]]) and np.array_equal(
        session.references.load(), stored[:1]
    )
    with pytest.raises(InputError, match=r"has 4 channels.*names 2"):
        imported(tmp_path / "in", ["mic", "mic"])
    (tmp_path / "in" / "bus.stm").write_text("bus 1 A 0 1 hi")
    with pytest.raises(InputError, match="session bus has no audio"):
        imported(tmp_path / "in")


def test_speech_outside_a_partial_transcript_is_kept_under_its_speaker(tmp_path):
    session, turns, _ = spoken_cabin(2, overlap=0.0)
    write_audio(tmp_path / "in" / "car.wav", session.far)
    lines = [f"car 1 {turn.speaker} {turn.start / RATE} {turn.end / RATE} words\n" for turn in turns]
    (tmp_path / "in" / "car.stm").write_text("".join(lines[:4]))
    added = [turn for turn in imported(tmp_path / "in", complete=False)["car"].turns if turn.text is None]
    for turn in turns[4:]:
        middle = (turn.start + turn.end) / 2 / RATE
        assert [own.speaker for own in added if own.start < middle < own.start + own.duration] == [turn.speaker]
    shutil.rmtree(tmp_path / "data")
    (tmp_path / "in" / "car.stm").write_text("".join(lines))
    assert all(turn.text for turn in imported(tmp_path / "in", complete=False)["car"].turns)


def test_an_aligners_tiers_are_words_and_not_speakers(tmp_path):
    write_audio(tmp_path / "in" / "car.wav", talk(3, rng_for("aligned")))
    words = [Interval(0.1, 0.4, "turn"), Interval(0.5, 0.9, "left"), Interval(2, 2.5, "now")]
    tiers = [Tier("Li Wei - words", words), Tier("Li Wei - phones", [Interval(0.1, 0.2, "T")])]
    write_textgrid(tmp_path / "in" / "car.TextGrid", tiers, 3)
    run_script("utils/import_data.py", "rttm", "in", "out", "--complete", cwd=tmp_path)
    found = [(own.speaker, own.start, own.duration, own.text) for own in DataDir(tmp_path / "out").turns()]
    assert found == [("Li_Wei", 0.1, 0.8, "TURN LEFT"), ("Li_Wei", 2, 0.5, "NOW")]


@pytest.mark.parametrize("name", ["mini_librispeech", "mini_librispeech2", "speechocean762/train"])
def test_other_tools_kaldi_directories_keep_every_turn(real_data, tmp_path, name):
    """Their audio is not at hand, so one long file stands for all of it."""
    source = shutil.copytree(real_data / "kaldi-dirs" / name, tmp_path / "in")
    write_audio(tmp_path / "a.wav", np.zeros(40 * 16000))
    keys = [line.split()[0] for line in (source / "wav.scp").read_text().splitlines()]
    (source / "wav.scp").unlink()
    (source / "wav.scp").write_text("".join(f"{key} a.wav\n" for key in keys))
    run_script("utils/import_data.py", "kaldi", "in", "out", cwd=tmp_path)
    speakers = dict(line.split() for line in (source / "utt2spk").read_text().splitlines())
    assert {own.id: own.speaker for own in DataDir(tmp_path / "out").turns() if own.text} == speakers
