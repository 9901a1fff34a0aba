import filecmp
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np
import pytest
from cabin_talk import pronounce
from helpers import cabin, run_script
from hypothesis import given, strategies
from pyroomacoustics.experimental import measure_rt60
from scipy import signal
from stand_in_plan import CorpusSettings, plan_sessions

from cabintalk.data.audio import RATE, read_audio
from cabintalk.data.augment import power
from cabintalk.data.splits import divide_speakers
from cabintalk.data.table import Utterance, read_table
from cabintalk.errors import InputError
from cabintalk.seeding import rng_for
from cabintalk.simulation.conversation import converse
from cabintalk.simulation.rooms import draw_cabin, draw_room, impulse_responses
from cabintalk.simulation.session import SPEECH_RMS, simulate_noise
from cabintalk.simulation.settings import Scene


def utterances(speakers, split=lambda speaker: ""):
    return [Utterance(f"{s}-{n}", Path(), f"S{s}", "en", "GO", split(s)) for s in range(speakers) for n in range(11)]


@pytest.mark.parametrize(("draw", "rt60"), [(draw_cabin, 0.08), (draw_room, 0.5)])
def test_rooms_have_about_the_stated_rt60(draw, rt60):
    layout = draw(rng_for("room"))
    (responses,) = impulse_responses(layout.size, layout.microphones, layout.heads[:1], rt60)
    responses = signal.sosfilt(signal.butter(4, [300, 4000], "bandpass", fs=RATE, output="sos"), responses)
    assert np.mean([measure_rt60(response, RATE, decay_db=20) for response in responses]) == pytest.approx(
        rt60, rel=0.2
    )


def test_noise_has_the_stated_level_and_rumble():
    noise = simulate_noise(30 * RATE, Scene(snr_db=10, rumble_db=10, gain_spread_db=0), rng_for("noise"))
    hertz, density = signal.welch(noise, RATE, nperseg=RATE)
    above, below = density[:, hertz >= 110].sum(1).mean(), density[:, hertz < 100].sum(1).mean()
    assert 10 * np.log10(SPEECH_RMS**2 / above) == pytest.approx(10, abs=1.5)
    assert 10 * np.log10(below / above) == pytest.approx(10, abs=1.5)


def test_each_talker_is_loudest_at_their_own_door():
    session, turns, _ = cabin(4, 1, overlap=0, gain_spread_db=0)
    assert [np.square(session.far[:, turn.start : turn.end]).sum(1).argmax() for turn in turns] == [
        t.seat for t in turns
    ]


def test_the_usual_case_overlaps_about_a_tenth_of_the_speech():
    turns = converse(rng_for("lengths").integers(2 * RATE, 4 * RATE, (2, 500)).tolist(), Scene(), rng_for("talk"))
    talking = np.zeros(max(turn.end for turn in turns) // 160, int)
    for turn in turns:
        talking[turn.start // 160 : turn.end // 160] += 1
    assert (talking > 1).sum() / (talking > 0).sum() == pytest.approx(0.1, abs=0.025)


@given(strategies.lists(strategies.lists(strategies.integers(160, 9**5), min_size=1), min_size=1, max_size=4))
def test_everything_is_said_and_nobody_overlaps_themselves(lengths):
    turns = converse(lengths, Scene(overlap=0.9), rng_for(lengths))
    for talker, own in enumerate(lengths):
        placed = [turn for turn in turns if turn.talker == talker]
        assert [turn.end - turn.start for turn in placed] == own
        assert all(first.end < second.start for first, second in pairwise(placed))


def test_splits_share_no_speaker_and_use_each_utterance_once_a_scene():
    plans, said = plan_sessions(utterances(20), CorpusSettings(), Path()), {}
    for plan in plans:
        said.setdefault(plan.folder.split("/")[0], []).extend(u for own in plan.talkers for u in own)
    speakers = {split: {u.speaker for u in said[split]} for split in ("train", "dev", "eval_track1", "unlabelled")}
    assert [len(own) for own in speakers.values()] == [13, 3, 3, 1]
    assert not any(first & second for first, second in combinations(speakers.values(), 2))
    assert {own.count(u) for own in said.values() for u in own} == {2}


def test_a_split_column_is_followed():
    groups = divide_speakers(utterances(25, lambda s: "test" if s < 5 else "train"), Path(), 0, 0.1)
    assert set(groups["eval"]) == {f"S{s}" for s in range(5)} and len(groups["dev"]) == 3
    with pytest.raises(InputError, match="none for training"):
        divide_speakers(utterances(2), Path(), 0)


def test_accents_substitute_pinyin():
    assert pronounce("把车窗调到南京。", None) == "ba3 che1 chuang1 tiao2 dao4 nan2 jing1"
    assert pronounce("车窗南京", "southwestern") == "ce1 cuang1 lan2 jing1"


def test_synthesis_and_simulation_do_not_depend_on_the_jobs(tmp_path):
    (tmp_path / "speech.yaml").write_text("{speakers: 3, utterances: 2, accented: 0.5}")
    (tmp_path / "corpus.yaml").write_text("{train: [{music: 1}], test: [{}], noise_sessions: 0}")
    for nj in "12":
        speech, corpus = tmp_path / nj / "speech", tmp_path / nj / "corpus"
        run_script("local/synthesize_speech.py", "--nj", nj, "--conf", tmp_path / "speech.yaml", speech)
        run_script("local/simulate_corpus.py", "--nj", nj, "--conf", tmp_path / "corpus.yaml", speech, corpus)
    files = [path.relative_to(tmp_path / "1") for path in (tmp_path / "1").rglob("*.wav")]
    assert len(files) == 28 and filecmp.cmpfiles(tmp_path / "1", tmp_path / "2", files, shallow=False)[0] == files
    assert all(power(read_audio(utterance.audio)) > 1e-4 for utterance in read_table(speech))
    assert '"data": "synthetic"' in (corpus / "stand_in.json").read_text()
