import kaldi_native_fbank as knf
import numpy as np
import pytest
from helpers import talk

from cabintalk.data.audio import RATE, write_audio
from cabintalk.data.augment import power
from cabintalk.data.cepstra import voiced_frames, with_deltas, without_sliding_mean
from cabintalk.data.crops import CropStream
from cabintalk.data.distortion import DistortionSettings, distort
from cabintalk.data.fbank import fbank, mfcc
from cabintalk.errors import InputError
from cabintalk.seeding import rng_for

SPEECH = talk(6, rng_for("features")) + np.float32(0.001) * rng_for("hiss").standard_normal(6 * RATE, np.float32)


def kaldis(kind, options, samples, bands, window="povey"):
    options.frame_opts.dither, options.frame_opts.snip_edges, options.frame_opts.window_type = 0, False, window
    options.mel_opts.num_bins, options.mel_opts.high_freq = bands, -400
    computer = kind(options)
    computer.accept_waveform(RATE, samples.tolist())
    computer.input_finished()
    return np.array([computer.get_frame(index) for index in range(computer.num_frames_ready)])


@pytest.mark.parametrize("length", [80, 239, 240, 1000, len(SPEECH)])
@pytest.mark.parametrize("window", ["povey", "hamming"])
def test_fbank_equals_kaldis(length, window):
    expected = kaldis(knf.OnlineFbank, knf.FbankOptions(), SPEECH[:length], 80, window)
    np.testing.assert_allclose(fbank(SPEECH[:length], window), expected, atol=5e-3)


def test_less_than_half_a_frame_gives_none():
    assert fbank(SPEECH[:79]).shape == fbank(SPEECH[:0]).shape == (0, 80)


def test_mfcc_equals_kaldis():
    options = knf.MfccOptions()
    options.num_ceps = 24
    np.testing.assert_allclose(mfcc(SPEECH, 24, 30), kaldis(knf.OnlineMfcc, options, SPEECH * 32768, 30), atol=0.02)


def test_deltas_are_slope_and_curvature():
    times = np.arange(40, dtype=np.float32)
    expected = np.column_stack([times**2, 2 * times, np.full(40, 2)])
    np.testing.assert_allclose(with_deltas(times[:, None] ** 2)[6:-6], expected[6:-6], rtol=1e-4)


@pytest.mark.parametrize("frames", [1, 200, 700])
def test_the_sliding_mean_keeps_a_whole_window(frames):
    features = rng_for(frames).standard_normal((frames, 2), np.float32)
    starts = [max(0, min(frame - 150, frames - 300)) for frame in range(frames)]
    expected = [row - features[start : start + 300].mean(0) for row, start in zip(features, starts, strict=True)]
    np.testing.assert_allclose(without_sliding_mean(features), expected, atol=1e-5)


def test_energy_vad_drops_quiet_frames_but_never_all():
    assert voiced_frames(np.array([2.0, 20.0, 3.0, 19.0])).tolist() == [False, True, False, True]
    assert voiced_frames(np.array([-15.0, -15.0])).all()


def test_distortion_has_its_snr_and_keeps_length_and_level(tmp_path):
    write_audio(tmp_path / "hum.wav", 0.3 * np.sin(np.arange(4000)))
    for folders in (), (str(tmp_path),):
        noisy = distort(SPEECH, DistortionSettings(noise=1, snr_db=(10, 10), noise_folders=folders), rng_for(0))
        assert power(SPEECH) / power(noisy - SPEECH) == pytest.approx(10, rel=1e-3)
        heard = distort(SPEECH, DistortionSettings(1, 1, response_folders=folders), rng_for(0))
        assert heard.shape == SPEECH.shape and power(heard) == pytest.approx(power(SPEECH), rel=1e-3)
        assert power(heard - SPEECH) > 0.01 * power(SPEECH)
    assert np.isfinite(distort(0 * SPEECH, DistortionSettings(1, 1, 1), rng_for(0))).all()
    with pytest.raises(InputError, match="holds no audio"):
        DistortionSettings(noise_folders=(str(tmp_path / "absent"),)).files()


def test_crops_cover_each_clip_and_no_batch_is_alone():
    stream = CropStream([0.3, 2.0, 10.0], crop_seconds=2, batch_seconds=6)
    batches = list(stream.epoch(0))
    assert sorted(crop.clip for batch in batches for crop in batch) == [0, 1, 2, 2, 2, 2, 2]
    assert list(map(len, batches)) == [4, 3] and batches == list(stream.epoch(0)) != list(stream.epoch(1))
