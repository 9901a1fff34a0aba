import functools

import numpy as np
import pytest
import torch
from helpers import mean_sdr, run_script, talk, write_clips
from tablet_scenes import Place, fail, mixed

from cabintalk.asr.transcript import Alternative, Piece, write_decode_dir
from cabintalk.data.directory import DataDir
from cabintalk.data.transcripts import TimedWord
from cabintalk.frontend.beamform import Covariances, souden_mvdr
from cabintalk.frontend.blocks import Block, Turn
from cabintalk.frontend.channels import working_channels
from cabintalk.frontend.eigen import gev_weights, gsc_weights, transfer_functions
from cabintalk.frontend.one_talker import one_talker
from cabintalk.frontend.ratio_mask import ratio_mask
from cabintalk.frontend.separate import separate
from cabintalk.frontend.settings import CgmmSettings, EnhanceSettings
from cabintalk.frontend.stft import CGMM_STFT
from cabintalk.seeding import rng_for

METHODS = ("mvdr", "gev", "gsc", "gsc-postfilter")


@functools.cache
def tablet():
    """Clean clips with a pause at each end, and the same as six microphones hear them."""
    place, babble = Place("bus", rng := rng_for("tablet")), [talk(2, rng_for("babble"))]
    dry = [np.pad(talk(1.5, rng), 6000) for _ in range(3)]
    return dry, [mixed(place.speech(own, True), place.noise(len(own), babble), 3).astype(np.float32) for own in dry]


def enhanced(clips, method="mvdr"):
    return [separate(own, [Turn("A", 0, own.shape[1])], EnhanceSettings(method))[0] for own in clips]


def test_beamformers_against_a_planted_transfer_function():
    rng = rng_for("planted")
    transfer, spread = (rng.standard_normal((5, 4, size, 2)) @ [1, 1j] for size in (1, 9))
    statistics = Covariances(transfer @ transfer.conj().mT, spread @ spread.conj().mT)
    np.testing.assert_allclose(transfer_functions(statistics, 2), transfer[..., 0] / transfer[:, 2], rtol=1e-3)
    mvdr = souden_mvdr(statistics)[..., 2]
    np.testing.assert_allclose(gsc_weights(statistics, 2), mvdr, rtol=1e-3)
    ratios = gev_weights(statistics, 2) / mvdr  # the same direction and phase; only the gain differs
    np.testing.assert_allclose(ratios, np.abs(ratios[:, :1]).repeat(4, 1), atol=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_each_method_beats_delay_and_sum(method):
    dry, heard = tablet()
    assert mean_sdr(dry, enhanced(heard, method)) > mean_sdr(dry, enhanced(heard, "delay-sum")) + 3


@pytest.mark.parametrize("method", METHODS)
def test_torch_gives_what_numpy_does(method):
    audio = tablet()[1][0]
    block = Block(0, audio.shape[1], [turn := Turn("A", 0, audio.shape[1])], [turn])
    plain, other = (
        np.asarray(one_talker(own, turn, block, EnhanceSettings(method))) for own in (audio, torch.tensor(audio))
    )
    assert np.std(plain - other) < 0.02 * np.std(plain)


def test_a_failed_microphone_is_found_and_costs_little():
    (dry, heard), rng = tablet(), rng_for("failures")
    assert all(working_channels(own) == list(range(6)) for own in heard)
    broken = [np.vstack([own[:4], fail(own[4], rng), own[5]]) for own in heard * 3]
    assert all(working_channels(own) == [0, 1, 2, 3, 5] for own in broken)
    assert mean_sdr(dry, enhanced(broken[:3])) > mean_sdr(dry, enhanced(heard)) - 1.5


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("fault", ["zeros", "dead", "twins", "clipped", "single", "brief"])
def test_awkward_audio_gives_finite_audible_output(method, fault):
    audio = tablet()[1][0][:3]
    audio = {
        "zeros": np.where(np.arange(audio.shape[1]) // 8000 == 1, 0, audio),
        "dead": audio * [[1], [0], [1]],
        "twins": audio[[0, 0]],
        "clipped": (30 * audio / audio.std()).clip(-1, 1),
        "single": audio[:1],
        "brief": audio[:, 9000:9100],
    }[fault].astype(np.float32)
    (output,) = enhanced([audio], method)
    assert len(output) == audio.shape[1] and np.isfinite(output).all() and output.std() > 0.01 * audio.std()


def test_the_words_of_a_first_pass_keep_a_louder_intruder_out(tmp_path):
    (dry, heard), rng = tablet(), rng_for("intruder")
    intruder = Place("bus", rng).speech(talk(2, rng), True)[::-1] * 10
    audio = np.hstack([intruder + np.resize(heard[1][:, :5000], intruder.shape), heard[0]])
    data = DataDir(write_clips(tmp_path / "data", {"u": (audio / np.abs(audio).max(), "GO", "A")}))
    piece = Piece([TimedWord("GO", 2.35, 3.9, 1.0)], [Alternative("GO", 0.0, {})])
    write_decode_dir(tmp_path / "first", [(next(data.turns()), [piece])])
    scores = []
    for options in [], ["--vad", "first"]:
        run_script("steps/enhance.py", "--method", "mvdr", "data", "out", *options, cwd=tmp_path)
        scores.append(mean_sdr([np.pad(dry[0], (32000, 0))], [next(DataDir(tmp_path / "out").recordings()).load()[0]]))
    assert scores[1] > scores[0] + 20
    assert (
        "refine the masks of mvdr"
        in run_script("steps/enhance.py", "data", "out", *options, fails=True, cwd=tmp_path).stderr
    )


def test_the_ratio_mask_learns_speech_from_noise_and_serves_the_beamformer(tmp_path):
    clips = {f"u{at}": (np.pad(talk(0.6, rng_for(at)), 3200), None, "A") for at in range(40)}
    write_clips(tmp_path / "clean", clips)
    (tmp_path / "mask.yaml").write_text(
        "{network: {width: 32}, crop_seconds: 1, training: {epochs: 8, batch_seconds: 4, learning_rate: 0.01}}"
    )
    run_script("steps/train_mask.py", "--nj", "1", "--conf", "mask.yaml", "clean", "irm", cwd=tmp_path)
    dry, heard = tablet()
    mask = ratio_mask(str(tmp_path / "irm"), CGMM_STFT.forward(heard[0][4:5])[:, 0], "cpu")[10:100]
    assert mask[:, 55:225].mean() > 3 * mask[:, :35].mean()
    settings = EnhanceSettings("mvdr", cgmm=CgmmSettings(irm=str(tmp_path / "irm")))
    refined = [separate(own, [Turn("A", 0, own.shape[1])], settings)[0] for own in heard]
    assert mean_sdr(dry, refined) > mean_sdr(dry, enhanced(heard))
