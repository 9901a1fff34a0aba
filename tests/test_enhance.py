"""The front end as a whole: the library's `separate`, and steps/enhance.py."""

import tracemalloc

import gss_reference
import numpy as np
import pytest
from helpers import at_seats, cabin, load_turns, make_data_dir, mean_sdr, run_script

from cabintalk.data.audio import RATE, read_audio, write_audio
from cabintalk.data.augment import power
from cabintalk.data.directory import DataDir, validate
from cabintalk.data.textgrid import Interval, Tier, write_textgrid
from cabintalk.frontend.blocks import Turn
from cabintalk.frontend.separate import separate
from cabintalk.frontend.settings import EnhanceSettings, GssSettings
from cabintalk.scoring.sdr import sdr

METHODS = {
    "gss": EnhanceSettings(),
    "recursive": EnhanceSettings(
        gss=GssSettings(beamformer="recursive-mvdr", ban=False, reference="max-snr", mask_floor=0.5)
    ),
    **{method: EnhanceSettings(method) for method in ("iva", "delay-sum", "select")},
}


def damaged(kind):
    """Two talkers, with the damage on a microphone at an empty seat where it is on one only."""
    session, turns, dry = cabin()
    audio, empty = session.far.copy(), next(seat for seat in range(4) if seat not in session.seats)
    if kind == "dropout":
        audio[:, 3 * RATE : 3 * RATE + 8000] = 0
    elif kind == "clipping":
        audio = audio.clip(-0.1, 0.1)
    elif kind == "quiet":
        audio *= 1e-5
    elif kind == "offset":
        audio += 0.2
    else:
        audio[empty] = {"dead": 0, "twin": audio[0], "near twin": audio[0] + 0.02 * audio[0, ::-1]}[kind]
    return audio, turns, dry


def test_gss_matches_the_reference():
    session, turns, dry = cabin()
    seconds = [(turn.speaker, turn.start / RATE, turn.end / RATE) for turn in turns]
    theirs = [gss_reference.enhance(session.far, seconds, turn) for turn in seconds[2:5]]
    plain = EnhanceSettings(gss=GssSettings(beamformer="mvdr", reference="max-snr", local_prior=False))
    for settings, margin in (EnhanceSettings(), 0.2), (plain, 1.0):
        assert mean_sdr(dry[2:5], separate(session.far, turns, settings)[2:5]) > mean_sdr(dry[2:5], theirs) - margin


@pytest.mark.parametrize("kind", ["dropout", "dead", "twin", "near twin", "clipping", "quiet", "offset"])
@pytest.mark.parametrize(("method", "gain"), [("gss", 4), ("recursive", 4), ("iva", 0.5)])
def test_damaged_audio_is_still_separated(kind, method, gain):
    audio, turns, dry = damaged(kind)
    before = mean_sdr(dry, [turn - turn.mean() for turn in at_seats(audio, turns)])
    assert mean_sdr(dry, separate(audio, turns, METHODS[method])) > before + gain


@pytest.mark.parametrize("method", METHODS)
def test_one_channel_and_silence(method):
    session, turns, _ = cabin()
    mono = [turn._replace(seat=None) for turn in turns]
    for turn, output in zip(turns, separate(session.far[:1], mono, METHODS[method]), strict=True):
        assert sdr(session.far[0, turn.start : turn.end], output) > 8
    assert not np.concatenate(separate(0 * session.far[:, : 2 * RATE], [Turn("A", 0, RATE)], METHODS[method])).any()


@pytest.mark.parametrize("method", METHODS)
def test_turns_at_the_very_edges_are_whole_and_audible(method):
    session, turns, _ = cabin()
    first, last = turns[0].start + 1500, max(turn.end for turn in turns) - 1500
    turns = [*(turn.within(first, last) for turn in turns), Turn("blip", 9000, 9001)]
    outputs = separate(session.far[:, first:last], turns, METHODS[method])
    assert [len(output) for output in outputs] == [turn.end - turn.start for turn in turns]
    ending = next(output for turn, output in zip(turns, outputs, strict=True) if turn.end == last - first)
    assert min(power(outputs[0][:256]), power(ending[-256:])) > 1e-5 and np.isfinite(outputs[-1]).all()


def test_a_clip_that_is_one_turn_from_end_to_end_is_still_improved():
    session, turns, dry = cabin(1, snr_db=5, overlap=0)
    outputs = [separate(session.far[:, t.start : t.end], [Turn("A", 0, t.end - t.start)])[0] for t in turns]
    assert mean_sdr(dry, outputs) > mean_sdr(dry, at_seats(session.far, turns)) + 1.5


def test_methods_without_seat_labels():
    session, turns, dry = cabin()
    unseated, seat = [turn._replace(seat=None) for turn in turns], at_seats(session.far, turns)
    outputs = {name: separate(session.far, unseated, METHODS[name]) for name in ("select", "delay-sum", "iva")}
    assert min(map(sdr, seat, outputs["select"])) > 40
    assert mean_sdr(dry, outputs["iva"]) == pytest.approx(mean_sdr(dry, separate(session.far, turns, METHODS["iva"])))
    assert (
        mean_sdr(dry, outputs["delay-sum"]) > mean_sdr(dry, [session.far.mean(0)[t.start : t.end] for t in turns]) + 1
    )


def test_the_beamformer_gets_the_dereverberated_signal():
    session, turns, dry = cabin(space="room", rt60=0.5)
    wet, dried = (
        separate(session.far, turns, EnhanceSettings(gss=GssSettings(dereverberate=on))) for on in (False, True)
    )
    assert mean_sdr(dry, dried) > mean_sdr(dry, wet) + 1.5


def test_eight_microphones_do_no_worse_than_four():
    session, turns, dry = cabin()
    delayed = np.roll(session.far, 3, axis=1) + 0.002 * np.random.default_rng(0).standard_normal(session.far.shape)
    assert (
        mean_sdr(dry, separate(np.vstack([session.far, delayed]), turns))
        > mean_sdr(dry, separate(session.far, turns)) - 1
    )


def test_chunk_size_changes_nothing(monkeypatch):
    session, turns, _ = cabin()
    whole = separate(session.far, turns)
    monkeypatch.setattr("cabintalk.frontend.arrays.CACHE_BYTES", 100_000)
    np.testing.assert_allclose(np.concatenate(separate(session.far, turns)), np.concatenate(whole), atol=1e-5)


def test_one_endless_turn_needs_no_more_memory_than_its_output():
    def peak(repeats):
        audio = np.tile(cabin()[0].far[:2], repeats)
        tracemalloc.start()
        (output,) = separate(audio, [Turn("A", 0, audio.shape[1])], EnhanceSettings(block=6, context=1))
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert len(output) == audio.shape[1]
        return used - 2 * output.nbytes

    assert peak(6) < 1.2 * peak(1)


def test_the_step_keeps_labels_and_any_nj_gives_the_same_audio(tmp_path):
    session, turns, dry = cabin()
    data = make_data_dir(tmp_path / "in", session.far, turns)
    (tmp_path / "conf.yaml").write_text("block: 6")
    for nj in "13":
        run_script("steps/enhance.py", data, tmp_path / nj, "--nj", nj, "--conf", tmp_path / "conf.yaml")
    assert np.array_equal(np.concatenate(load_turns(tmp_path / "1")), np.concatenate(load_turns(tmp_path / "3")))
    assert mean_sdr(dry, load_turns(tmp_path / "1")) > mean_sdr(dry, at_seats(session.far, turns)) + 4
    before, after = (
        {t.id: (t.speaker, t.text, t.session, t.session_start, t.duration) for t in DataDir(folder).turns()}
        for folder in (data, tmp_path / "1")
    )
    assert before == after and validate(tmp_path / "1").startswith("8 recordings")


def test_changed_audio_is_enhanced_again_and_unread_settings_are_not(tmp_path):
    session, turns, _ = cabin()
    command = (
        "steps/enhance.py",
        make_data_dir(tmp_path / "in", session.far, turns),
        tmp_path / "out",
        "--method",
        "seat-mic",
    )
    run_script(*command)
    (tmp_path / "conf.yaml").write_text("gss: {iterations: 3}")
    assert "up to date" in run_script(*command, "--conf", tmp_path / "conf.yaml").stderr
    write_audio(tmp_path / "in" / "car.wav", -session.far)
    run_script(*command)
    np.testing.assert_allclose(load_turns(tmp_path / "out")[1], -at_seats(session.far, turns)[1], atol=1e-4)


def test_bad_input_is_named_and_nothing_looks_finished(tmp_path):
    session, turns, _ = cabin()
    outside = make_data_dir(tmp_path / "outside", session.far, [*turns, Turn("A", 99 * RATE, 100 * RATE)])
    crowd = make_data_dir(tmp_path / "crowd", session.far, [Turn(str(n), n, RATE) for n in range(40)])
    lost = make_data_dir(tmp_path / "lost", session.far, turns)
    (lost / "car.wav").unlink()
    for data, options, message in [
        (outside, [], "turn car-008 (99.000-100.000 s) lies outside"),
        (crowd, [], "more than 32 speakers"),
        (crowd, ["--method", "seat-mic"], "no seat"),
        (lost, [], "car.wav: no such file"),
        (tmp_path, [], "is not a data directory"),
    ]:
        assert message in run_script("steps/enhance.py", data, tmp_path / "out", *options, fails=True).stderr
        assert not (tmp_path / "out").exists()


def test_echo_is_cancelled_with_both_references_or_one_and_sessions_are_counted(tmp_path):
    session, turns, _ = cabin(turns_each=12, music=1, echo_db=5)
    for count in range(3):
        folder = tmp_path / "corpus" / "dev" / f"00{count}"
        for number, channel in enumerate([*session.far, *session.references[:count, :-300]], 1):
            write_audio(folder / f"DX0{number}C01.wav", channel)
        for seat in session.seats:
            own = [Interval(turn.start / RATE, turn.end / RATE, "好") for turn in turns if turn.seat == seat]
            write_textgrid(folder / f"DA0{seat + 1}.TextGrid", [Tier(f"P{seat}", own)], 99)
    run_script("local/prepare_icmc.py", tmp_path / "corpus", tmp_path)
    notice = run_script("steps/enhance.py", tmp_path / "dev_far", tmp_path / "out", "--method", "select").stderr
    assert "cancelled echo in 2 of 3 sessions" in notice
    levels = [0, 0, 0]
    for own in DataDir(tmp_path / "out").sessions():
        levels[int(own.turns[0].session[-1])] += power(own.recording.load())
    assert levels[0] > 1.5 * levels[1] and levels[1] > 1.1 * levels[2]


def test_a_recorded_array(tmp_path, real_data):
    """No truth exists for it: the output must be the same speech, standing further above its pauses."""
    audio = read_audio(real_data / "array-kinect" / "U1001_array4.flac")
    data = make_data_dir(tmp_path / "in", audio, [Turn("A", 0, audio.shape[1])])
    run_script("steps/enhance.py", data, tmp_path / "whole")
    assert sdr(audio[1], np.roll(load_turns(tmp_path / "whole")[0], 64)) > 0
    start, end = round(1.4 * RATE), round(4.4 * RATE)  # the speech, with a little of the pause on each side
    (output,) = separate(audio, [Turn("A", start, end)])

    def contrast(samples):
        quiet, loud = np.percentile(np.square(samples[: len(samples) // 512 * 512]).reshape(-1, 512).mean(1), [10, 90])
        return 10 * np.log10(loud / quiet)

    assert contrast(output) > max(contrast(channel[start:end]) for channel in audio) + 1
