"""Each corpus as a tiny tree in its own layout."""

import gzip
import json

import numpy as np
import pytest
from helpers import SENTENCES, run_script

from cabintalk.data.audio import RATE, write_audio
from cabintalk.data.directory import DataDir
from cabintalk.data.textgrid import Interval, Tier, write_textgrid
from cabintalk.errors import InputError
from cabintalk.files import write_lines
from cabintalk.jobs.command import RunOptions
from cabintalk.pipelines.pseudo.sources import UnlabelledSettings, import_unlabelled
from cabintalk.simulation.espeak import Voice, speak

SECRET = "秘密"


def sound(path, channels=1):
    write_audio(path, np.full((channels, 2 * RATE), 0.1))


def grid(path, tier):
    write_textgrid(path, [Tier(tier, [Interval(0.5, 1.5, SECRET)])], 2.0)


def alimeeting(root):
    for number, part in enumerate(("Train_Ali", "Eval_Ali/Eval_Ali", "Test_Ali/Test_Ali")):
        sound(root / f"{part}_far/audio_dir/R000{number}_M0001_MS001.wav", 8)
        grid(root / f"{part}_far/textgrid_dir/R000{number}_M0001.TextGrid", "N_SPK0001")
        sound(root / f"{part}_near/audio_dir/R000{number}_M0001_F_SPK0001.wav")
        grid(root / f"{part}_near/textgrid_dir/R000{number}_M0001_F_SPK0001.TextGrid", "c1")
    return 6


def aishell4(root):
    for part in ("train_L", "train_M", "train_S", "test"):
        sound(root / part / "wav" / f"{part}_R001.flac", 8)
        grid(root / part / "TextGrid" / f"{part}_R001.TextGrid", "001-M")
    return 4


def aidatatang(root):
    for number, part in enumerate(("train", "dev", "test")):
        sound(root / f"aidatatang_200zh/corpus/{part}/G0001/T0055G0001S000{number}.wav")
    lines = (f"T0055G0001S000{number} {SECRET}" for number in range(3))
    write_lines(root / "aidatatang_200zh/transcript/aidatatang_200_zh_transcript.txt", lines)
    return 3


def magicdata(root):
    for number, part in enumerate(("train", "dev", "test")):
        sound(root / part / "14_3466" / f"14_3466_{number}.wav")
        write_lines(
            root / part / "TRANS.txt",
            ["UtteranceID\tSpeakerID\tTranscription", f"14_3466_{number}.wav\t14_3466\t{SECRET}"],
        )
    return 3


def kespeech(root):
    for phase in ("phase1", "phase2"):
        sound(root / (audio := f"Audio/1000001/{phase}/1000001_{phase}.wav"))
        for name, value in {
            "wav.scp": audio,
            "text": SECRET,
            "utt2subdialect": "Jiang-Huai",
            "utt2spk": "1000001",
        }.items():
            write_lines(root / "Tasks/ASR" / f"train_{phase}" / name, [f"1000001_{phase} {value}"])
    return 2


def wenetspeech(root):
    audios = []
    for tag in ("drama", "audiobook", "talk", "interview", "news"):
        sound(root / (path := f"audio/train/youtube/B00000/{tag}.flac"))
        segment = {"sid": f"{tag}_S00000", "begin_time": 0.5, "end_time": 1.5, "text": SECRET, "subsets": ["L"]}
        audios.append({"aid": tag, "path": path, "duration": 2.0, "tags": [tag], "segments": [segment]})
    (root / "WenetSpeech.json").write_text(json.dumps({"audios": audios}))
    return 3


def speaker3d(root):
    for speaker in ("3D_SPK_00001", "3D_SPK_00002"):
        sound(root / "train" / speaker / f"{speaker}_001_Device03_Distance08_Dialect00.wav")
    return 2


@pytest.mark.parametrize("write", [alimeeting, aishell4, aidatatang, magicdata, kespeech, wenetspeech, speaker3d])
def test_a_corpus_comes_in_without_its_words(tmp_path, write):
    count, settings = write(tmp_path / "corpus"), UnlabelledSettings(**{write.__name__: str(tmp_path / "corpus")})
    (out,) = import_unlabelled(settings, tmp_path / "out", RunOptions(nj=1))
    turns = list(DataDir(out).recorded_turns())
    assert len(turns) == count and all(
        turn.language == "zh" and len(own.load_turn(turn)) >= RATE for own, turn in turns
    )
    assert not any(SECRET in gzip.decompress(file.read_bytes()).decode() for file in out.glob("*.gz"))


def test_faults_of_corpora_are_named(tmp_path):
    with pytest.raises(InputError, match=r"(?s)2 faults.*Tasks/ASR is missing.*`wenetspeech`"):
        UnlabelledSettings(kespeech=str(tmp_path), wenetspeech="absent").folders()
    magicdata(tmp_path / "corpus")
    settings = UnlabelledSettings(magicdata=str(tmp_path / "corpus"))
    (tmp_path / "corpus/dev/14_3466/14_3466_1.wav").write_bytes(b"")
    with pytest.raises(InputError, match=r"14_3466_1.wav: the file has zero bytes"):
        import_unlabelled(settings, tmp_path / "out", RunOptions(nj=1))


def test_long_audio_is_cut_at_its_speech(tmp_path):
    spoken = speak(SENTENCES, Voice("en-us", "m3", 40, 60, 160))
    pause = np.zeros(2 * RATE)
    write_audio(tmp_path / "talks/day 1/a.flac", np.concatenate([pause, spoken[0], pause, *spoken * 4, pause]))
    write_audio(tmp_path / "talks/hum.wav", 0.1 * np.sin(np.arange(3 * RATE) / 20))
    (tmp_path / "talks/broken.wav").write_bytes(b"RIFF")
    assert (
        run_script("utils/import_unlabelled.py", "--audio", "talks", "--language", "en", "out", cwd=tmp_path).stdout
        == "out/audio\n"
    )
    first, *rest = DataDir(tmp_path / "out/audio").turns()
    assert first.start == pytest.approx(2, abs=0.3) and first.duration == pytest.approx(len(spoken[0]) / RATE, abs=0.5)
    assert max(own.duration for own in rest) <= 20 < sum(own.duration for own in rest) and first.language == "en"
    skipped = (tmp_path / "out/audio/skipped.txt").read_text()
    assert "broken.wav: unreadable" in skipped and "hum.wav: holds no speech" in skipped
