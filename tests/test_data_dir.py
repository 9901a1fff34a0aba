import gzip
import json
import os

import numpy as np
import pytest
from helpers import make_data_dir, run_script, talk
from hypothesis import given, strategies

from cabintalk.data.audio import RATE, write_audio
from cabintalk.data.batching import BatchStream, Source
from cabintalk.data.directory import DataDir
from cabintalk.data.fbank import fbank
from cabintalk.data.manifests import Supervision, as_file_name, fit_turn, probe_recording
from cabintalk.data.table import read_table
from cabintalk.data.transcripts import stm_line
from cabintalk.errors import InputError
from cabintalk.files import write_jsonl
from cabintalk.frontend.blocks import Turn
from cabintalk.seeding import rng_for

HEADER = ["id", "audio", "speaker", "language", "text", "split"]
SPEECH = talk(3, rng_for("data"))


def write_table(folder, rows):
    for row in rows:
        write_audio(folder / row[1], SPEECH)
    (folder / "utterances.tsv").write_text("\n".join("\t".join(row) for row in [HEADER, *rows]))
    return folder


def rewrite(manifest, change):
    with gzip.open(manifest) as lines:
        write_jsonl(manifest, change([json.loads(line) for line in lines]))


@pytest.mark.parametrize(
    "text",
    [
        "id\taudio\tspeaker\tlanguage\ttext\nu1\ta.wav\tLi\ten\tGo, now\n",
        "\ufeffMy recordings\r\n\r\nID\tAudio\tSpeaker\tLanguage\tText\r\n\t\t\r\nu1 \ta.wav\tLi\tEN\tGo, now\t\r\n",
        'id,audio,speaker,language,text\nu1,a.wav,Li,en,"Go, now"\n',
        "text;id;audio;speaker;language\nGo, now;u1;a.wav;Li;en\n",
        '"id"\t"audio"\t"speaker"\t"language"\t"text"\n"u1"\t"a.wav"\t"Li"\t"en"\t"Go, now"\n',
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    (tmp_path / "utterances.tsv").write_text(text, newline="")
    (row,) = read_table(tmp_path)
    assert (row.id, row.audio.name, row.speaker, row.language, row.text) == ("u1", "a.wav", "Li", "en", "Go, now")


def test_table_faults_are_listed_by_line(tmp_path):
    rows = ["id\taudio\tspeaker\tlanguage\ttext", "u 1\ta\tLi\ten\tA", "u_1\ta\tLi\ten\tA", "u2\ta\t\ten\tA", "u3 a Li"]
    (tmp_path / "utterances.tsv").write_text("\n".join(rows))
    with pytest.raises(InputError, match=r"(?s)3 faults.*:3: the id u_1.*:4: no speaker.*:5: 1 cells"):
        read_table(tmp_path)


def test_bad_audio_is_listed_in_one_pass_and_never_dropped_silently(tmp_path):
    write_table(tmp_path, [[f"u{n}", f"{n}.wav", "Li", "en", "go", "train"] for n in range(10)])
    (tmp_path / "3.wav").write_bytes((tmp_path / "3.wav").read_bytes()[:44])
    (tmp_path / "7.wav").write_bytes(b"")
    error = run_script("utils/import_data.py", "table", tmp_path, tmp_path / "data", fails=True).stderr
    assert "10 rows: 2 faults" in error and "3.wav: a header without" in error and "7.wav: the file has zero" in error
    assert not (tmp_path / "data").exists()
    notice = run_script("utils/import_data.py", "table", tmp_path, tmp_path / "data", "--skip-bad").stderr
    assert "skipped 2 items" in notice and "8 turns" in notice
    assert len((tmp_path / "data" / "skipped.txt").read_text().splitlines()) == 2


def test_ids_give_the_same_manifests_in_any_order_and_locale(tmp_path):
    rows = [[key, f"{key}.wav", key.split("_")[0], "en", "go", "test"] for key in ("1_2", "1_4", "13_1")]
    for name, order, locale in ("a", rows, "C"), ("b", rows[::-1], "en_US.UTF-8"):
        environment = os.environ | {"LC_ALL": locale}
        write_table(tmp_path, order)
        run_script("utils/import_data.py", "table", tmp_path, tmp_path / name, "--split", "TEST", env=environment)
    first, second = ([path.read_bytes() for path in DataDir(tmp_path / name).manifests] for name in "ab")
    assert first == second
    assert {turn.id: turn.speaker for turn in DataDir(tmp_path / "a").turns()} == {"1_2": "1", "1_4": "1", "13_1": "13"}


def test_names_with_spaces_stay_one_field(tmp_path):
    folder = write_table(tmp_path / "我的 录音", [["car 01", "car 01.wav", "Li Wei", "zh", "你好。", ""]])
    run_script("utils/import_data.py", "table", folder, folder / "数据 一")
    run_script("steps/enhance.py", folder / "数据 一", folder / "数据 二")
    (turn,) = DataDir(folder / "数据 二").turns()
    assert stm_line(turn, turn.text) == "car_01 1 Li_Wei 0.000 3.000 你好"


@given(strategies.text("a./% \\你\n", min_size=1), strategies.text("a./% \\你\n", min_size=1))
def test_file_names_are_harmless_and_distinct(first, second):
    name = as_file_name(first)
    assert "/" not in name and not name.startswith(".") and (name == as_file_name(second)) == (first == second)


def test_a_turn_just_past_the_end_is_clipped_and_one_outside_is_reported(tmp_path):
    write_audio(tmp_path / "a.wav", SPEECH[: round(1.995 * RATE)])
    recording = probe_recording("a", [tmp_path / "a.wav"])
    assert fit_turn(Supervision("first", "a", 1.0, 1.0), recording).duration == 0.995
    with pytest.raises(InputError, match=r"turn second .* lies outside"):
        fit_turn(Supervision("second", "a", 2.5, 0.5), recording)


def test_validation_lists_every_fault(tmp_path):
    data = make_data_dir(tmp_path, np.stack([SPEECH] * 2), [Turn("A", 0, RATE)] * 5)
    assert "5 turns" in run_script("utils/validate_data.py", data).stdout
    changes = [{}, {"id": "car-000"}, {"start": 9.0}, {"channel": 7}, {"recording_id": "bus"}]
    rewrite(data / "supervisions.jsonl.gz", lambda turns: [t | c for t, c in zip(turns, changes, strict=True)])
    write_audio(data / "car.wav", SPEECH)
    error = run_script("utils/validate_data.py", data, fails=True).stderr
    for part in "5 faults", "car-000 is used twice", "car-002 (9.000", "car-003 is on a channel", "bus", "1 channel of":
        assert part in error


def test_lhotse_reads_our_manifests_and_we_read_its_transforms(tmp_path):
    import lhotse

    data = make_data_dir(tmp_path, np.stack([SPEECH, -SPEECH]), [Turn("A", 0, RATE, 1)])
    recordings, turns = (lhotse.load_manifest(path) for path in DataDir(data).manifests)
    lhotse.validate_recordings_and_supervisions(recordings, turns, read_data=True)
    assert turns[0].seat == 2
    quieter = recordings[0].perturb_volume(0.5, affix_id=False)
    lhotse.RecordingSet([quieter]).to_file(data / "recordings.jsonl.gz")
    (session,) = DataDir(data).sessions()
    np.testing.assert_allclose(session.recording.load(100, 900, [1])[0], -0.5 * SPEECH[100:900], atol=1e-4)


@pytest.fixture(scope="module")
def features(tmp_path_factory):
    turns = [Turn("A", 0, 2 * RATE), Turn("B", 24000, 3 * RATE)] + [Turn("C", n, 900 * n) for n in range(10, 48)]
    data = make_data_dir(tmp_path_factory.mktemp("data"), SPEECH[None], turns)
    run_script("steps/make_features.py", data, data / "fbank", "--speeds", "0.9,1")
    return data / "fbank"


def test_overlapping_turns_become_cuts_with_one_transcript_each(features):
    import lhotse

    cuts = lhotse.load_manifest(features / "cuts.jsonl.gz")
    assert len(cuts) == 80
    for cut in cuts:
        lhotse.validate(cut, read_data=cut.id < "car-002")
        assert isinstance(cut, lhotse.MonoCut) and len(cut.supervisions) == 1
    second = cuts["car-001"]
    assert second.supervisions[0].speaker == "B" and cuts["car-001_sp0.9"].num_frames == 167
    np.testing.assert_allclose(second.load_features(), fbank(second.load_audio()[0]), atol=0.02)


@given(strategies.floats(0.1, 3), strategies.floats(2, 30), strategies.integers(0, 5))
def test_an_epoch_follows_the_weights_and_repeats_exactly(features, weight, seconds, epoch):
    stream = BatchStream([Source(features, weight)], [40], lambda cut: "_sp" not in cut.id, seconds)
    batches = list(stream.epoch(epoch))
    ids = [cut.id for batch in batches for cut in batch]
    assert len(ids) == stream.size == round(40 * weight)
    assert {ids.count(key) for key in ids} <= {len(ids) // 40, len(ids) // 40 + 1}
    assert all(len(batch) == 1 or len(batch) * max(cut.duration for cut in batch) <= seconds for batch in batches)
    assert batches == list(stream.epoch(epoch))


def test_small_buffers_lose_nothing(features, monkeypatch):
    monkeypatch.setattr("cabintalk.data.batching.BUFFER", 7)
    stream = BatchStream([Source(features), Source(features, 2)], [80, 80], lambda _: True, 10)
    ids = [cut.id for batch in stream.epoch(0) for cut in batch]
    assert len(set(ids)) == 80 and {ids.count(key) for key in ids} == {3}
