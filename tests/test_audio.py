import numpy as np
import pytest
import soundfile
import soxr
from helpers import talk

from cabintalk.data.audio import RATE, probe, read_audio, write_audio
from cabintalk.data.augment import power, scaled_below
from cabintalk.data.fbank import fbank
from cabintalk.data.manifests import probe_recording
from cabintalk.data.pauses import split_at_pauses
from cabintalk.errors import InputError
from cabintalk.seeding import rng_for

SPEECH = talk(2, rng_for("audio")) + 0.003 * rng_for("floor").standard_normal(2 * RATE, np.float32)


def channel_files(folder, lengths):
    files = [folder / f"{index}.wav" for index in range(len(lengths))]
    for file, length in zip(files, lengths, strict=True):
        write_audio(file, np.resize(SPEECH, length))
    return files


def test_a_small_gap_cuts_every_channel_to_the_shortest(tmp_path):
    recording = probe_recording("car", channel_files(tmp_path, [32000, 32000, 32000, 30634]))
    assert recording.load().shape == (4, 30634)


@pytest.mark.parametrize("lengths", [[80000, 32000, 80000, 80000], [32000, 80000, 32000, 32000]])
def test_a_large_gap_names_the_odd_file(tmp_path, lengths):
    with pytest.raises(InputError) as error:
        probe_recording("car", channel_files(tmp_path, lengths))
    (line,) = str(error.value).splitlines()
    assert line.startswith(str(tmp_path / "1.wav"))


def test_channels_must_share_a_rate(tmp_path):
    files = channel_files(tmp_path, [32000] * 3)
    write_audio(files[0], SPEECH[:16000], 8000)
    with pytest.raises(InputError, match=r"0\.wav.*8000 Hz"):
        probe_recording("car", files)


def test_wav_headers_that_lie_give_the_true_length(tmp_path):
    (file,) = channel_files(tmp_path, [32000])
    raw = file.read_bytes()
    file.write_bytes(raw[:4] + b"\xff" * 4 + raw[8:40] + b"\xff" * 4 + raw[44:])
    assert probe(file).samples == 32000
    file.write_bytes(raw[: 44 + 32000])
    assert probe(file).samples == read_audio(file).shape[1] == 16000
    with pytest.raises(InputError, match=r"0\.wav: ends before 2\.00 s"):
        read_audio(file, 0, 32000)


def test_a_flac_that_was_cut_off_is_refused(tmp_path):
    soundfile.write(file := tmp_path / "a.flac", SPEECH, RATE)
    file.write_bytes(file.read_bytes()[:20000])
    with pytest.raises(InputError, match=r"a\.flac"):
        probe(file)


def test_nan_samples_are_refused(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.r_[SPEECH, np.nan], RATE, "FLOAT")
    with pytest.raises(InputError, match=r"a\.wav: holds NaN"):
        read_audio(tmp_path / "a.wav")


@pytest.mark.parametrize("rate", [8000, 16000, 44100, 48000])
@pytest.mark.parametrize("form", ["wav PCM_16", "wav PCM_24", "wav FLOAT", "flac PCM_16"])
def test_features_match_in_any_format_and_rate(tmp_path, rate, form):
    suffix, subtype = form.split()
    soundfile.write(file := tmp_path / f"a.{suffix}", soxr.resample(SPEECH, RATE, rate), rate, subtype)
    shared = slice(2, 56 if rate == 8000 else 78)  # bin 56 lies at 3.4 kHz
    assert np.abs(fbank(read_audio(file)[0]) - fbank(SPEECH))[1:-1, shared].mean() < 0.02
    np.testing.assert_allclose(read_audio(file, 12345, 23456), read_audio(file)[:, 12345:23456], atol=1e-4)


def test_fbank_equals_lhotses():
    from lhotse import Fbank

    np.testing.assert_allclose(fbank(SPEECH), Fbank().extract(SPEECH, RATE), atol=5e-3)


def test_written_audio_never_clips(tmp_path):
    write_audio(tmp_path / "a.wav", 10 * SPEECH)
    written = read_audio(tmp_path / "a.wav")[0]
    np.testing.assert_allclose(written, SPEECH * 0.99 / np.abs(SPEECH).max(), atol=1e-4)


def test_mixing_sets_the_snr_and_takes_silence():
    noise, silence = rng_for("noise").standard_normal(len(SPEECH)), np.zeros(len(SPEECH))
    assert power(SPEECH) / power(scaled_below(noise, power(SPEECH), 10)) == pytest.approx(10)
    assert np.array_equal(SPEECH + scaled_below(silence, power(SPEECH), 10), SPEECH)
    assert np.array_equal(silence + scaled_below(noise, power(silence), 10), noise)


def test_long_audio_is_cut_in_its_pauses():
    samples = np.ones(50 * RATE, np.float32)
    samples[22 * RATE : 23 * RATE] = 0
    (start, cut), (again, end) = split_at_pauses(samples, 30 * RATE)
    assert (start, again, end) == (0, cut, len(samples)) and samples[cut] == 0
