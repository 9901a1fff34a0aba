import itertools
import shutil

import numpy as np
import pytest
import torch
from helpers import make_data_dir, run_script, spoken_cabin
from msgspec.structs import replace

from cabintalk.data.audio import RATE, write_audio
from cabintalk.data.directory import DataDir, Session, write_data_dir
from cabintalk.data.manifests import probe_recording
from cabintalk.data.transcripts import read_rttm
from cabintalk.diarization import first_pass, vad
from cabintalk.diarization.clustering import cluster, cosine_likeness, unit_length
from cabintalk.diarization.diarize import find_turns
from cabintalk.diarization.network import TsVad
from cabintalk.diarization.settings import Decision, DiarizeSettings, TsVadSettings
from cabintalk.diarization.turns import as_activity, decide, runs_of
from cabintalk.scoring.diarization import score_der
from cabintalk.seeding import rng_for


def diarized(folder, audio, turns, references=None, **settings):
    """The found turns, and their DER."""
    (session,) = DataDir(make_data_dir(folder, audio, turns)).sessions()
    if references is not None:
        write_audio(folder / "played.wav", references)
    played = None if references is None else probe_recording("car", [folder / "played.wav"])
    found = find_turns(session.recording, played, DiarizeSettings(**settings))
    return found, score_der(session.turns, found, 0.25).summary()["percent"]


def count(turns):
    return len({turn.speaker for turn in turns})


@pytest.mark.parametrize("talkers", [1, 2, 4])
def test_talkers_are_counted_placed_and_found_in_overlap(tmp_path, talkers):
    session, turns, _ = spoken_cabin(talkers)
    found, der = diarized(tmp_path, session.far, turns)
    assert count(found) == talkers and der < 5
    assert {turn.custom["seat"] - 1 for turn in found} == set(session.seats)


def test_dead_and_doubled_microphones_and_a_low_level_cost_nothing(tmp_path):
    session, turns, _ = spoken_cabin(2)
    found, der = diarized(tmp_path, 0.05 * session.far[[0, 1, 2, 3, 3]] * [[1], [0], [1], [1], [1]], turns)
    assert count(found) == 2 and der < 5


def test_neither_music_nor_the_loudspeakers_own_speech_is_a_talker(tmp_path):
    session, turns, _ = spoken_cabin(2, music=1.0)
    found, der = diarized(tmp_path / "music", session.far, turns, session.references)
    assert count(found) == 2 and der < 5
    session, turns, _ = spoken_cabin(2)
    played = np.resize(spoken_cabin(1)[0].dry[0], session.far.shape[1])
    paths = rng_for("loudspeaker").standard_normal((4, 200)) * np.logspace(-0.7, -3, 200)
    heard = session.far + [np.convolve(played, path)[: len(played)] for path in paths]
    found, der = diarized(tmp_path / "known", heard, turns, played[None])
    assert count(found) == 2 and der < 8 and diarized(tmp_path / "unknown", heard, turns)[1] > 30


def test_a_given_count_holds_and_blocks_change_little(tmp_path, monkeypatch):
    session, turns, _ = spoken_cabin(4)
    assert count(diarized(tmp_path, session.far, turns, speakers=3)[0]) == 3
    monkeypatch.setattr(vad, "BLOCK_FRAMES", 700)
    kept, der = diarized(tmp_path, session.far, turns)
    monkeypatch.setattr(first_pass, "KEPT_BYTES", 0)
    assert der < 6 and diarized(tmp_path, session.far, turns)[0] == kept


@pytest.mark.parametrize("sizes", [[40], [30, 30], [600, 300, 200, 8]])
def test_planted_clusters_are_counted_however_uneven(sizes):
    rng, truth = rng_for(sizes), np.repeat(range(len(sizes)), sizes)
    vectors = unit_length(rng.standard_normal((len(sizes), 100))[truth] + rng.standard_normal((len(truth), 100)))
    labels = cluster(vectors, cosine_likeness, 0.5, None, rounds=2)
    assert len(set(zip(truth, labels, strict=True))) == len(set(labels)) == len(sizes)


def test_turns_bridge_pauses_and_need_a_sure_frame():
    scores = np.zeros((2, 200), np.float32)
    scores[0, 10:30], scores[0, 40:60], scores[0, 100:130], scores[0, 170:173], scores[1, 10:30] = (
        0.9,
        0.2,
        0.2,
        0.9,
        0.4,
    )
    found = decide(
        scores, Decision(0, onset=0.3, offset=0.1, rival=0.5, shortest_pause=0.3, shortest_turn=0.1, margin=0)
    )
    assert [runs_of(own).tolist() for own in found] == [[[10, 60]], []]


def test_silence_noise_and_one_word_give_output_that_later_steps_accept(tmp_path):
    word, sessions = spoken_cabin(1)[0].far[:, (start := spoken_cabin(1)[1][0].start + 1600) : start + 6400], []
    sounds = {"zeros": np.zeros((4, 5 * RATE)), "noise": 0.1 * rng_for(0).standard_normal((4, 5 * RATE)), "word": word}
    for name, audio in [
        *sounds.items(),
        *((f"{name} mono", own[:1]) for name, own in sounds.items()),
        ("dot", word[:, :1]),
    ]:
        write_audio(tmp_path / f"{name}.wav", audio)
        sessions.append(Session(probe_recording(name, [tmp_path / f"{name}.wav"]), []))
    write_data_dir(tmp_path / "in", sessions)
    assert "cepstral statistics" in run_script("steps/diarize.py", "in", "out", cwd=tmp_path).stderr
    assert {turn.session for turn in read_rttm(tmp_path / "out" / "rttm")} <= {"word", "word_mono"}
    run_script("utils/validate_data.py", tmp_path / "out")
    run_script("steps/enhance.py", "out", "turns", cwd=tmp_path)


def test_two_voices_on_one_channel_are_told_apart(tmp_path):
    session, turns, _ = spoken_cabin(2, overlap=0.0)
    found, der = diarized(tmp_path, session.dry.sum(0)[None], turns)
    spans = sorted((turn.start, turn.start + turn.duration) for turn in found)
    assert count(found) == 2 and der < 10 and all(a[1] <= b[0] + 1e-6 for a, b in itertools.pairwise(spans))


def test_the_sources_own_turns_and_seats_are_not_read(tmp_path):
    session, turns, _ = spoken_cabin(2)
    (own,) = DataDir(make_data_dir(tmp_path / "a", session.far, turns)).sessions()
    write_data_dir(tmp_path / "b", [replace(own, turns=[replace(own.turns[0], start=1e4)])])
    for name in "ab":
        run_script("steps/diarize.py", name, f"{name}.out", cwd=tmp_path)
    assert (tmp_path / "a.out" / "rttm").read_text() == (tmp_path / "b.out" / "rttm").read_text() != ""


@torch.no_grad()
def test_ts_vad_takes_any_number_of_speakers_and_microphones_in_any_order():
    torch.manual_seed(0)
    network = TsVad(5, TsVadSettings(width=8)).eval()
    sound, voices, cues, nearest = (
        torch.randn(1, 3, 20, 24),
        torch.randn(1, 4, 5),
        torch.rand(1, 4, 8, 20),
        torch.tensor([[0, 1, 2, 0]]),
    )
    turned = network.logits(sound.flip(1), voices.flip(1), cues.flip(1), 2 - nearest.flip(1))
    torch.testing.assert_close(turned.flip(1), network.logits(sound, voices, cues, nearest))
    assert network.logits(sound[:, :1], voices[:, :1], cues[:, :1], nearest[:, :1]).shape == (1, 1, 20)


def test_a_trained_diarizer_learns_its_references_and_can_be_moved(tmp_path, speaker_models):
    """The references run 0.4 s past the speech, which clustering cannot know."""
    session, turns, _ = spoken_cabin(2)
    late = [turn._replace(end=turn.end + 6400) for turn in turns]
    truth = list(DataDir(make_data_dir(tmp_path / "data", session.far, late)).turns())
    (tmp_path / "conf.yaml").write_text(
        "{width: 16, batch_crops: 4, crop_seconds: 6, training: {epochs: 120, learning_rate: 0.02}}"
    )
    given = [word for name in ("ivector", "ecapa") for word in ("--speaker", speaker_models / name)]
    run_script(
        "steps/train_diarizer.py", "--nj", "1", "--conf", "conf.yaml", *given, "data", "data", "exp", cwd=tmp_path
    )
    shutil.move(tmp_path / "exp", tmp_path / "moved")
    (tmp_path / "conf.yaml").write_text("enrol_from: gss")
    rates = {}
    for method in ("clustering", "ts-vad", "iva"):
        run_script(
            "steps/diarize.py",
            "--conf",
            "conf.yaml",
            "--model",
            "moved",
            "--method",
            method,
            "data",
            method,
            cwd=tmp_path,
        )
        rates[method] = score_der(truth, read_rttm(tmp_path / method / "rttm")).summary()["percent"]
    assert rates["ts-vad"] < 0.7 * rates["clustering"] < rates["iva"] < 100


def test_embeddings_that_all_sound_alike_merge_no_talkers(tmp_path):
    session, turns, _ = spoken_cabin(4, snr_db=3)
    microphones = vad.Microphones.of(next(DataDir(make_data_dir(tmp_path, session.far, turns)).recordings()))

    def deaf(clips, quick):
        return 1 + 0.01 * rng_for(len(clips)).standard_normal((len(clips), 8))

    assert len(first_pass.first_pass(microphones, DiarizeSettings(), deaf).nearest) == 4


def test_a_cluster_that_never_talks_alone_is_no_talker():
    spans = [[(0, 50)], [(40, 90)], [(20, 25), (42, 48), (95, 96)]]
    assert first_pass._without_shadows(np.array([as_activity(own, 100) for own in spans])) == [0, 1]
