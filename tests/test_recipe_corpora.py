"""The readers of CHiME-4 and MUCS, and MUCS's text and channels."""

import shutil

import numpy as np
import pytest
from channels import Channel, denoised, odd_channel
from helpers import run_script, talk
from indic_text import foreign_letters, from_latin, normalise_indic, to_latin
from prepare_chime4 import normalise_dot
from synthesize_indic import SLOTS

from cabintalk.data.audio import write_audio
from cabintalk.data.augment import power
from cabintalk.data.directory import DataDir
from cabintalk.files import write_lines
from cabintalk.seeding import rng_for


def turns(folder):
    return {turn.id: (recording, turn) for recording, turn in DataDir(folder).recorded_turns()}


@pytest.fixture
def chime(tmp_path):
    """One utterance in each set and kind, with the names of the real corpus."""
    data, sound = tmp_path / "CHiME3" / "data", np.full(1600, 0.1)
    audio = data / "audio" / "16kHz"
    for part in (f"{name}_bus_{kind}" for name in ("tr05", "dt05", "et05") for kind in ("real", "simu")):
        for channel in range("simu" in part, 7):
            write_audio(audio / "isolated" / part / f"F01_050C0101_BUS.CH{channel}.wav", sound)
    for name in (
        "1ch_track/dt05_bus_real/F01_050C0101_BUS.wav",
        *(f"2ch_track/dt05_bus_real/F01_050C0101_BUS.CH{n}.wav" for n in (6, 3)),
    ):
        write_audio(audio / f"isolated_{name}", sound)
    write_audio(audio / "isolated/tr05_org/F01_050C0101_ORG.wav", sound)
    write_audio(audio / "backgrounds/BGD_150203_010_BUS.CH1.wav", sound)
    write_lines(data / "transcriptions/dt05_real.dot_all", ["Shares of A\\. B\\. [door_slam] rose (F01_050C0101_BUS)"])
    write_lines(data / "WSJ0/wsj0/transcrp/050c0100.dot", ["as it was read (050c0101)"])
    return tmp_path


def test_chime4_has_its_tracks_and_training_sets(chime):
    run_script("egs/chime4/local/prepare_chime4.py", chime, chime / "out")
    sets = {folder.name: turns(folder) for folder in (chime / "out").glob("[tde]*")}
    channels = {name: {len(own.channels) for own, _ in found.values()} for name, found in sets.items()}
    assert channels == {f"{name}_{n}ch": {n} for name in ("train", "dev", "eval") for n in (1, 2, 6)} | {
        "train_clean": {1}
    }
    assert [turn.text for _, turn in sets["dev_6ch"].values()] == ["SHARES OF A B ROSE", "AS IT WAS READ"]
    recording, turn = sets["dev_2ch"]["F01_050C0101_BUS_REAL"]
    assert [file.name[-7:-4] for file in recording.files] == ["CH3", "CH6"]
    assert (turn.speaker, turn.custom) == ("F01", {"environment": "bus", "kind": "real"})
    forward = [file.name for name in ("train_1ch", "train_2ch") for own, _ in sets[name].values() for file in own.files]
    assert len(sets["train_1ch"]) == 10 and not any("CH2" in name or "CH0" in name for name in forward)


def test_a_lost_chime4_channel_stops_a_test_set_and_is_listed_in_training(chime):
    for part in ("tr05_bus_real", "et05_bus_simu"):
        (chime / "CHiME3/data/audio/16kHz/isolated" / part / "F01_050C0101_BUS.CH4.wav").unlink()
    error = run_script("egs/chime4/local/prepare_chime4.py", chime, chime / "out", fails=True).stderr
    assert "et05_bus_simu/F01_050C0101_BUS.CH1.wav: the utterance has 5 channels, not 6" in error
    assert "tr05_bus_real" in (chime / "out/train_6ch/skipped.txt").read_text()


def test_wsj_transcripts():
    assert normalise_dot("[<pop] ten %PERCENT \\.POINT <of> ~ . *Smith*\\'s [x/]") == "TEN PERCENT POINT OF SMITH'S"


@pytest.fixture
def mucs(tmp_path):
    parts = {
        "Hindi/train/audio": (8000, "0001_007 आज  मौसम\u200d अच्छा है।\r"),
        "Hindi/test/audio": (8000, "0001_007 आज OK"),
        "microsoftspeechcorpusindianlanguages/ta-in-Train/Audios": (16000, "\ufeff0001_007\tவணக்கம்"),
        "microsoftspeechcorpusindianlanguages/ta-in-Test/Audios": (16000, "0001_007\tநன்றி"),
        "subtask1_blindtest/audio": (8000, None),
    }
    for name, (rate, line) in parts.items():
        write_audio(tmp_path / "corpus" / name / "0001_007.wav", talk(1, rng_for(name))[:rate], rate)
        if line:
            write_lines((tmp_path / "corpus" / name).parent / "transcription.txt", [line])
    return tmp_path


@pytest.mark.parametrize("rearranged", [False, True])
def test_mucs_in_either_layout(mucs, rearranged):
    for folder in sorted(mucs.glob("corpus/microsoft*/*")) if rearranged else ():
        (folder / "Audios").rename(folder / "audio")
        shutil.move(folder, mucs / "corpus" / "Tamil" / folder.name[6:].lower())
    warnings = run_script("egs/mucs/local/prepare_mucs.py", "--nj", "1", "corpus", "out", cwd=mucs).stderr
    found = {
        name: (own.sampling_rate, own.duration, turn.text) for name, (own, turn) in turns(mucs / "out/train").items()
    }
    assert found == {"hi_0001_007": (8000, 1, "आज मौसम अच्छा है"), "ta_0001_007": (8000, 1, "வணக்கம்")}
    assert (mucs / "out/dev/unexpected_script.txt").read_text() == "hi_0001_007 OK\n" and "another script" in warnings
    assert turns(mucs / "out/dev/languages/hi")["hi_0001_007"][1].text == "आज OK"
    ((_, blind),) = turns(mucs / "out/eval").values()
    assert (blind.id, blind.language, blind.text) == ("0001_007", None, None)


@pytest.mark.parametrize(
    ("written", "other"),
    [
        ("\u0958", "\u0915\u093c"),
        ("अाज", "आज"),
        ("கொ", "க\u0bc6\u200d\u0bbe"),
        ("वार्\u200dया", "वाऱ्या"),
        ("क्\u200cष", "क्ष"),
    ],
)
def test_other_spellings_become_one(written, other):
    assert written != other and normalise_indic(written) == normalise_indic(other)
    assert normalise_indic("किताब") != normalise_indic("कातिब") and foreign_letters("आज આ", "hi") == "આ"


@pytest.mark.parametrize("language", SLOTS)
def test_transliteration_is_latin_and_goes_back(language):
    text = normalise_indic(" ".join(SLOTS[language]))
    assert not any("\u0900" <= letter <= "\u0d7f" for letter in to_latin(text))
    assert from_latin(to_latin(text), language) == text


def test_a_measured_channel_can_be_laid_on_other_audio_and_its_noise_removed():
    rng = rng_for("channels")
    clean = [np.pad(talk(1.5, rng), 4000) + 1e-4 * rng.standard_normal(32000, np.float32) for _ in range(12)]
    odd = [odd_channel(own, rng) for own in clean]
    plain, target = Channel.measure(clean[:6]), Channel.measure(odd[:6])
    laid, truth = Channel.measure(target.laid_on(own, plain, rng) for own in clean[6:]), Channel.measure(odd[6:])
    gaps = [np.abs(10 * np.log10(sum(own) / sum(truth)))[2:120].mean() for own in (laid, plain)]
    assert gaps[0] < 2 < 4 < gaps[1]
    assert power(denoised(odd[0])[500:3500]) < 0.1 * power(odd[0][500:3500]) and power(denoised(odd[0])) > 0.8 * power(
        odd[0]
    )
