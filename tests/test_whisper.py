import numpy as np
import pytest
from helpers import talk

from cabintalk.asr.decode import find_model
from cabintalk.asr.guards import is_steady, without_loop
from cabintalk.asr.recogniser import Clip
from cabintalk.asr.settings import SearchSettings
from cabintalk.asr.transcript import text_of
from cabintalk.asr.whisper import log_mel
from cabintalk.data.audio import RATE, read_audio
from cabintalk.data.table import read_table
from cabintalk.errors import InputError
from cabintalk.scoring.error_rate import score
from cabintalk.seeding import rng_for
from cabintalk.simulation.session import simulate_noise
from cabintalk.simulation.settings import Scene

ROAD = simulate_noise(5 * RATE, Scene(snr_db=0), rng_for("road"))[0]


@pytest.fixture(scope="module")
def whisper():
    try:
        return find_model("whisper-tiny").load(SearchSettings())
    except InputError as error:
        pytest.skip(f"needs whisper-tiny: {error}")


@pytest.mark.parametrize("bins", [80, 128])
def test_features_equal_those_of_transformers(bins):
    from transformers import WhisperFeatureExtractor

    samples = talk(2, rng_for("mel")) + ROAD[: 2 * RATE]
    theirs = WhisperFeatureExtractor(feature_size=bins)(samples, sampling_rate=RATE).input_features[0]
    np.testing.assert_allclose(log_mel(samples, bins)[:, 2:], theirs[:, 2:], atol=2e-3)


def test_loops_are_cut_and_honest_repeats_stay():
    assert without_loop([9, *[1, 2, 3] * 10, 1], ran_out=True) == [9, 1, 2, 3]
    assert without_loop([9, *[1, 2, 3] * 10, 8], ran_out=False) == [9, 1, 2, 3, 8]
    assert without_loop([9, 5, 5, 5, 5, 5], ran_out=False) == [9, 5, 5, 5, 5, 5]
    assert without_loop([1, 2, 3, 4], ran_out=True) == [1, 2, 3, 4]


def test_speech_under_noise_is_not_steady():
    speech = talk(5, rng_for("faint"))
    assert is_steady(ROAD) and not is_steady(ROAD + 0.03 * speech / speech.std())


def test_english_with_word_times_in_any_batch(whisper, real_data):
    utterances = read_table(real_data / "librispeech-mini")[:2]
    clips = [
        Clip(np.pad(read_audio(u.audio)[0], (3 * RATE, 0)), language)
        for u, language in zip(utterances, ["en", None], strict=True)
    ]
    decoded = whisper(clips)
    total = score(
        "wer", {u.id: u.text for u in utterances}, {u.id: text_of(d) for u, d in zip(utterances, decoded, strict=True)}
    ).total
    assert total.errors / total.length < 0.25
    words = decoded[0][0].words
    assert [word.start for word in words] == sorted(word.start for word in words)
    assert 2.5 < words[0].start < 3.6 and 14.5 < words[-1].end <= len(clips[0].samples) / RATE
    assert 0.5 < np.median([word.confidence for word in words]) <= 1
    assert text_of(whisper(clips[:1])[0]) == text_of(decoded[0])


def test_mandarin_comes_in_simplified_characters(whisper, real_data):
    utterances = read_table(real_data / "aishell3-sample")[:4]
    texts = [text_of(pieces) for pieces in whisper([Clip(read_audio(u.audio)[0], "zh-CN") for u in utterances])]
    total = score(
        "cer", {u.id: u.text for u in utterances}, dict(zip([u.id for u in utterances], texts, strict=True))
    ).total
    assert total.errors / total.length < 0.6 and all("".join(texts).encode("gb2312"))
    assert whisper._simplified(["車", "頭髮"]) == ["车", "头发"]


def test_nothing_is_invented_for_silence_noise_or_a_click(whisper):
    clips = [np.zeros(5 * RATE), ROAD, 0.01 * ROAD, ROAD[: RATE // 4], ROAD[:1], ROAD[:1920]]
    assert [text_of(pieces) for pieces in whisper([Clip(clip.astype(np.float32), "en") for clip in clips])] == [""] * 6


def test_an_unknown_language_or_a_broken_folder_is_named(whisper, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="no language `xx`"):
        whisper([Clip(talk(1, rng_for("xx")), "xx")])
    monkeypatch.setenv("CABINTALK_CACHE", str(tmp_path / "cache"))
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "config.json").write_text('{"model_type": "whisper"}')
    with pytest.raises(InputError, match="could not load"):
        find_model(str(tmp_path / "model"))
