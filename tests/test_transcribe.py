import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import soundfile
import soxr
from helpers import ROOT, run_script, spoken_cabin

import cabintalk
from cabintalk.data.audio import RATE, read_audio, write_audio
from cabintalk.data.directory import DataDir
from cabintalk.data.manifests import probe_recording
from cabintalk.data.seglst import Segment, WordTime, srt_lines
from cabintalk.data.transcripts import read_stm
from cabintalk.errors import InputError
from cabintalk.pipelines.transcribe import write_transcripts

COMMAND = str(Path(sys.executable).with_name("cabintalk"))
MODEL = ROOT / "tests" / "stored" / "format1" / "exp"
HOSTILE = "<script>document.title='owned'</script>"


@pytest.fixture(scope="module")
def transcribed(tmp_path_factory):
    """A folder with one 44.1 kHz MP3 or Ogg file for each microphone, and their transcript in `out`."""
    folder, files = (
        tmp_path_factory.mktemp("transcribe"),
        [f"my car_mic{at}.{'ogg' if at else 'mp3'}" for at in range(4)],
    )
    for name, channel in zip(files, spoken_cabin(2)[0].far, strict=True):
        with soundfile.SoundFile(folder / name, "w", 44100, 1) as file:
            for first in range(0, len(resampled := soxr.resample(channel, RATE, 44100)), 44100):
                file.write(resampled[first : first + 44100])
    run_script(COMMAND, "transcribe", *files, "--out", "out", "--model", MODEL, cwd=folder)
    return folder, files


def test_every_format_tells_the_same_turns(transcribed):
    out = transcribed[0] / "out"
    segments = json.loads((out / "transcript.json").read_text())
    assert {(own["session_id"], own["speaker"]) for own in segments} == {("my_car", "S1"), ("my_car", "S2")}
    told = [(own.speaker, own.start, own.text) for own in read_stm(out / "transcript.stm")]
    assert told == [(own["speaker"], own["start_time"], own["words"]) for own in segments]
    assert (out / "transcript.srt").read_text().count(" --> ") >= sum(bool(own["words"]) for own in segments) > 0
    for own in segments:
        assert read_audio(out / own["audio"]).shape[1] / RATE == pytest.approx(
            own["end_time"] - own["start_time"], abs=0.01
        )
        assert all(
            own["start_time"] <= word["start_time"] <= word["end_time"] <= own["end_time"] for word in own["word_times"]
        )


def test_output_is_never_overwritten_unasked_and_corrections_can_be_imported(transcribed, tmp_path):
    folder, files = transcribed
    out = shutil.copytree(folder / "out", tmp_path / "out")
    (out / "transcript.stm").write_text(corrected := "my_car 1 Anna 0.5 2.5 Open the window.\n")
    command = COMMAND, "transcribe", *files, "--out", out, "--model", MODEL
    assert "up to date" in run_script(*command, cwd=folder).stderr
    assert "--overwrite" in run_script(*command, "--speakers", "1", cwd=folder, fails=True).stderr
    run_script("utils/import_data.py", "rttm", out, tmp_path / "data", "--complete")
    (session,) = DataDir(tmp_path / "data").sessions()
    assert [(turn.speaker, turn.text) for turn in session.turns] == [("Anna", "OPEN THE WINDOW")]
    assert len(session.recording.channels) == 4
    run_script(*command, "--speakers", "1", "--overwrite", cwd=folder)
    assert (tmp_path / "out.old-1" / "transcript.stm").read_text() == corrected


def test_the_library_takes_mono_with_known_turns_and_silence(tmp_path):
    write_audio(tmp_path / "a.wav", spoken_cabin(2)[0].far[0])
    (tmp_path / "rttm").write_text("SPEAKER other 1 0.5 2 <NA> <NA> Li Wei <NA> <NA>\n")
    (segment,) = cabintalk.transcribe(tmp_path / "a.wav", tmp_path / "out", str(MODEL), turns=tmp_path / "rttm")
    assert (segment.speaker, segment.start_time, segment.end_time) == ("Li_Wei", 0.5, 2.5)
    write_audio(tmp_path / "b.wav", 0 * spoken_cabin(2)[0].far)
    assert cabintalk.transcribe(tmp_path / "b.wav", tmp_path / "silence", str(MODEL)) == []


def test_bad_input_is_explained_before_anything_is_written(tmp_path):
    (tmp_path / "notes.wav").write_text("not audio")
    for name, seconds in ("a", 5), ("b", 2):
        write_audio(tmp_path / f"{name}.wav", spoken_cabin(2)[0].far[0, : seconds * RATE])
    for files, message in (["notes"], "unreadable as audio"), (["a", "b"], "lengths within"), (["a", "a"], "once"):
        with pytest.raises(InputError, match=message):
            cabintalk.transcribe([tmp_path / f"{name}.wav" for name in files], tmp_path / "out", str(MODEL))
    offline = os.environ | {
        "HF_HUB_OFFLINE": "1",
        "HF_HOME": str(tmp_path / "hub"),
        "CABINTALK_CACHE": str(tmp_path / "cache"),
    }
    error = run_script(COMMAND, "transcribe", "a.wav", "--out", "out", cwd=tmp_path, env=offline, fails=True).stderr
    assert "could not load openai/whisper-base" in error and not (tmp_path / "out").exists()


def test_help_loads_no_numerical_library():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", COMMAND, "transcribe", "--help"], capture_output=True, text=True
    )
    assert "--speakers" in result.stdout and "numpy" not in result.stderr


def test_subtitles_have_their_times_and_no_tags():
    lines = list(srt_lines([Segment("a", "S1", 3599.9996, 3661.5, "<b>{\\an8}\n\nhi")]))
    assert lines == ["1", "01:00:00,000 --> 01:01:01,500", "S1: ‹b›｛\\an8｝ hi", ""]


def test_a_long_turn_becomes_several_subtitles():
    words = [WordTime(f"w{at}", 10 + 3 * at, 11 + 3 * at, 1) for at in range(6)]
    lines = list(srt_lines([Segment("a", "S1", 10, 28, "all", word_times=words), Segment("a", "S2", 15, 16, "yes")]))
    assert (
        lines[2::4] == ["S1: w0 w1", "S2: yes", "S1: w2 w3", "S1: w4 w5"]
        and lines[9] == "00:00:16,000 --> 00:00:20,000"
    )


def plays(page):
    """The duration of the first sound, once some of it has played."""
    page.evaluate("document.querySelector('audio').play()")
    page.wait_for_function("document.querySelector('audio').currentTime > 0")
    return page.evaluate("document.querySelector('audio').duration")


@pytest.mark.slow
def test_the_transcript_page_plays_and_keeps_text_as_text(browser, tmp_path):
    write_audio(tmp_path / "a b#.wav", spoken_cabin(2)[0].far[0, : 2 * RATE])
    segment = Segment("a", f'">{HOSTILE}', 0, 2, HOSTILE, 1, "a b#.wav", [WordTime(HOSTILE, 0, 1, 0.2)])
    write_transcripts(tmp_path, probe_recording("car", [tmp_path / "a b#.wav"]), [segment])
    page, problems = browser(tmp_path / "transcript.html")
    assert plays(page) == pytest.approx(2) and page.title() == "car" and page.inner_text(".unsure") == HOSTILE
    page.click(".track a")
    assert page.locator(".turn:target").count() == 1 and not problems


@pytest.mark.slow
def test_the_report_stands_alone_sorts_and_plays(browser, tiny_run, tmp_path):
    work = shutil.copytree(tiny_run[1], tmp_path / "work")
    (work / "results.json").write_text((work / "results.json").read_text().replace('"iva"', json.dumps(HOSTILE)))
    run_script("steps/make_report.py", "--paper", ROOT / "conf" / "paper.yaml", work)
    page, problems = browser(Path(shutil.copy(work / "report.html", tmp_path)))
    table = page.locator("table").first
    for order in (False, True):
        table.get_by_role("button", name="system").click()
        names = [name for name in table.locator("td:nth-child(2)").all_inner_texts() if name != HOSTILE]
        assert names == sorted(names, key=str.lower, reverse=order)
    text = page.inner_text("body")
    assert all(
        own in text
        for own in (HOSTILE, "26.24", "By seat", "By overlap", "before enhancement", "Who spoke", "Training")
    )
    assert plays(page) > 0.5 and page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.title() == "Results of work" and not problems


@pytest.mark.slow
def test_the_tutorials_commands_run(tmp_path):
    """On three synthetic drives. The one edit that it asks of its reader is made here from the true text."""
    for number, (name, split) in enumerate({"monday": "test", "tuesday": "dev", "wednesday": "train"}.items()):
        session, turns, texts = spoken_cabin(2, seed=number)
        write_audio(tmp_path / "recordings" / f"{name}.wav", session.far)
        lines = (
            f"{name} 1 {own.speaker} {own.start / RATE} {own.end / RATE} {text}\n"
            for own, text in zip(turns, texts, strict=True)
        )
        (tmp_path / f"{split}.stm").write_text("".join(lines))
    setting_up, *blocks = re.findall(r"```bash\n(.*?)```", (ROOT / "docs" / "tutorial.md").read_text(), re.DOTALL)
    assert "cabintalk init" in setting_up
    editor = 'edit() { cp "$(basename "$(dirname "$1")").stm" "$1"; }; EDITOR=edit'
    start = (
        f". '{ROOT}/path.sh'; PATH='{ROOT}/steps':$PATH; ln -s '{ROOT}/conf' conf; base='{MODEL}'; teacher=whisper-tiny"
    )
    result = run_script("/bin/bash", "-euc", "\n".join([start, editor, *blocks]), cwd=tmp_path)
    before, after = (json.loads(line) for line in result.stdout.splitlines()[-2:])
    assert after["length"] == before["length"] > 20 and (tmp_path / "device" / "model.int8.onnx").exists()
    assert after["errors"] <= before["errors"] and "▁WINDOW" in (tmp_path / "device" / "tokens.txt").read_text()
