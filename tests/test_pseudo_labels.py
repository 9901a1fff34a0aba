import gzip
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from helpers import ROOT, beep_data, run_script, score_rows, write_clips
from hypothesis import given, strategies
from msgspec.structs import replace

from cabintalk.asr import survey
from cabintalk.asr.decode import find_model
from cabintalk.asr.settings import AsrSettings, SearchSettings
from cabintalk.data.batching import Source
from cabintalk.data.directory import DataDir, write_data_dir
from cabintalk.data.features import FeatureSettings, make_features
from cabintalk.data.tokens import Tokens
from cabintalk.errors import InputError
from cabintalk.files import read_jsonl
from cabintalk.jobs.command import RunOptions
from cabintalk.pipelines.pseudo.label import LABELS, Label, Teacher, filter_labels, label_batch
from cabintalk.pipelines.pseudo.rounds import Rounds, supervised_weight
from cabintalk.pipelines.pseudo.settings import FilterSettings, PseudoSettings
from cabintalk.pipelines.pseudo.split import split_pools
from cabintalk.scoring.metrics import score_files

STORED = ROOT / "tests" / "stored" / "format1"
TEACHER = Teacher([find_model(str(STORED / name)) for name in ("exp", "transducer")], SearchSettings())
OPTIONS = RunOptions(nj=1)
ROUNDS = """
batches: [1, 1]
fbank:
  first: &first
    model:
      encoder: {front_channels: 4, width: 16, layers: 1, heads: 2, feed_forward: 16, gating_units: 16, dropout: 0}
      ctc_weight: 1
      spec_augment: {frequency_masks: 0, time_masks_per_second: 0}
    training: {epochs: 20, batch_seconds: 5, learning_rate: 0.012}
  later: &later {training: {epochs: 3, batch_seconds: 5, learning_rate: 0.003}}
ssl: {first: {base: *first, model: {stored_ssl: true}}, later: *later}
filter: {agreement: 0, confidence: 0.2}
"""


def with_secrets(folder):
    """Every place that could hold a transcript holds a word that no model knows."""
    sessions = DataDir(folder).sessions()
    secret = {"text": "SECRET", "custom": {"normalized": "SECRET"}}
    write_data_dir(folder, [replace(own, turns=[replace(own.turns[0], **secret)]) for own in sessions])
    return folder


def test_batches_divide_the_pools_whatever_ids_they_share(tmp_path):
    pool = with_secrets(beep_data(tmp_path / "pool", 90))
    batches = split_pools([pool, pool], tmp_path / "out", (1, 2), OPTIONS)
    first, second = ([turn for _, turn in DataDir(own).recorded_turns()] for own in batches)
    assert len({turn.id for turn in first + second}) == 180 and 40 < len(first) < 80
    assert all(turn.text is None and not turn.custom for turn in first + second)
    with pytest.raises(InputError, match="too few turns for 3 rounds"):
        split_pools([beep_data(tmp_path / "small", 2)], tmp_path / "out", (1, 1, 1), OPTIONS)


def test_a_corrupt_file_is_listed_and_the_rest_labelled(tmp_path):
    pool = beep_data(tmp_path / "pool", 8)
    (pool / "audio" / "pool003.wav").write_bytes(b"not audio")
    label_batch(TEACHER, pool, tmp_path / "labels", OPTIONS)
    assert "pool003.wav: unreadable" in (tmp_path / "labels" / "skipped.txt").read_text()
    filter_labels(pool, tmp_path / "labels", tmp_path / "kept", FilterSettings(0, 0), OPTIONS)
    said, kept = ({own.id: own.text.replace(" ", "") for own in DataDir(f).turns()} for f in (pool, tmp_path / "kept"))
    assert kept == {name: text for name, text in said.items() if name != "pool003"}
    with pytest.raises(InputError, match=r"no label of 8 turns is kept; dropped 7 for `rate`, 1 for unreadable audio"):
        filter_labels(pool, tmp_path / "labels", tmp_path / "none", FilterSettings(rate=(50, 60)), OPTIONS)


def test_each_measure_can_drop_a_label():
    good = Label("u", "GO", 0.9, 1.0, 2.0)
    changes = {
        "no words": {"text": ""},
        "`rate`": {"rate": 30.0},
        "`agreement`": {"agreement": 0.1},
        "`confidence`": {"confidence": 0.1},
    }
    assert good.objection(FilterSettings()) is None
    assert all(replace(good, **own).objection(FilterSettings()) == reason for reason, own in changes.items())


@given(strategies.floats(1, 1e6), strategies.floats(0, 1e8), strategies.floats(0, 0.9))
def test_supervised_audio_keeps_its_share(supervised, pseudo, share):
    shown = supervised * supervised_weight(supervised, pseudo, share)
    assert shown >= supervised and shown / (shown + pseudo) >= share - 0.005


def test_a_killed_round_labels_nothing_twice(tmp_path):
    pool = beep_data(tmp_path / "pool", 4)
    many = [
        replace(own, turns=[replace(own.turns[0], id=f"{own.recording.id}-{at}") for at in range(700)])
        for own in DataDir(pool).sessions()
    ]
    write_data_dir(pool, many)
    (tmp_path / "rounds.yaml").write_text("{batches: [1], filter: {rate: [50, 60]}}")  # it stops after the labels
    arguments = "--nj", "1", "--conf", "rounds.yaml", "--teacher", STORED / "exp", "pool", "out"
    command = [sys.executable, ROOT / "steps/pseudo_label.py", *arguments]
    jobs = tmp_path / "out" / "labels_B1_by_PLG0.partial" / "scratch" / "jobs" / "label_turns"
    with subprocess.Popen(command, cwd=tmp_path, start_new_session=True, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not any(
            file.read_bytes().count(b"\n") > 1 for file in jobs.glob("1/*.results")
        ):
            time.sleep(0.005)
        os.killpg(process.pid, signal.SIGKILL)
    journal = next(jobs.glob("1/*.results"))
    done = journal.read_text().count('"confidence"')
    journal.write_text(journal.read_text().replace('"text":"', '"text":"FIRST '))  # marks what must not be redone
    assert (
        "no label of 2800 turns is kept"
        in run_script("steps/pseudo_label.py", *arguments, fails=True, cwd=tmp_path).stderr
    )
    labels = list(read_jsonl(tmp_path / "out" / "labels_B1_by_PLG0" / LABELS, Label))
    assert len({own.id for own in labels}) == 2800 > done > 0 and sum("FIRST" in own.text for own in labels) == done


def test_a_large_source_is_sampled_and_loses_no_unit(tmp_path, monkeypatch):
    data = beep_data(tmp_path / "train", 40, ("GO",))
    sessions = list(DataDir(data).sessions())
    write_data_dir(
        data, [replace(own, turns=[replace(own.turns[0], text=f"W{at}")]) for at, own in enumerate(sessions)]
    )
    make_features(data, tmp_path / "fbank", FeatureSettings(), OPTIONS)
    monkeypatch.setattr(survey, "SAMPLED_CUTS", 10)
    found = survey.survey([Source(tmp_path / "fbank")], AsrSettings(), {}, Tokens([]))
    assert len(found.units["en"]) == len({cut.id for batch in found.stream.epoch(0) for cut in batch}) == 40


@pytest.mark.slow
@pytest.mark.parametrize("first", ["supervised", "teacher"])
def test_the_rounds_learn_and_no_hidden_transcript_reaches_them(tmp_path, speaker_models, first):
    for name, count in ("train", 40), ("dev", 12), ("pool", 80):
        beep_data(tmp_path / name, count)
    with_secrets(tmp_path / "pool")
    (tmp_path / "rounds.yaml").write_text(ROUNDS if first == "supervised" else ROUNDS.replace("[1, 1]", "[1]"))
    start = ("--train", "train") if first == "supervised" else ("--teacher", STORED / "exp")
    options = "--conf", "rounds.yaml", "--ssl", speaker_models / "tiny_ssl", "--dev", "dev", *start
    printed = run_script("steps/pseudo_label.py", *options, "pool", "out", cwd=tmp_path).stdout.split()
    rows = [score_rows(folder)[0] for folder in sorted(tmp_path.glob("out/dev_PLG?"))]
    assert [row["system"] for row in rows] == [f"PLG{number}" for number in range(len(printed) + 1)]
    last = tmp_path / "out" / f"dev_PLG{len(printed)}" / "score"  # in characters, as some of the tones are Chinese
    assert score_files("cer", last / "ref", last / "hyp").summary()["percent"] < 10
    assert (np.diff([row["training_hours"] for row in rows]) > 0).all()
    files = [file for file in (tmp_path / "out").rglob("*") if file.is_file()]
    assert not any(b"SECRET" in (gzip.decompress if own.suffix == ".gz" else bytes)(own.read_bytes()) for own in files)
    assert all((tmp_path / name / "cuts.jsonl.gz").exists() for name in printed)
    Rounds(tmp_path / "out", PseudoSettings(), OPTIONS)._forget_scores_after(0)
    assert {folder.parent.name[:8] for folder in tmp_path.glob("out/*/score")} == {"dev_PLG0"}


def test_recorded_noise_keeps_its_channels_apart(tmp_path):
    time = np.arange(48000) / 16000
    tones = 0.1 * np.sin(2 * np.pi * np.outer([300, 700], time))
    write_clips(
        tmp_path / "far", {"car": (speech := 0.1 * np.sin(2 * np.pi * np.outer([2000, 2000], time)), "GO", "A")}
    )
    write_clips(tmp_path / "noise", {"road": (tones * [[1], [2]], None, None), "mono": (tones[0], None, None)})
    (tmp_path / "noise.yaml").write_text("{copies: 2, snr_db: [6, 6]}")
    run_script("steps/add_noise.py", "--conf", "noise.yaml", "far", "noise", "out", cwd=tmp_path)
    for session in (sessions := list(DataDir(tmp_path / "out").sessions())):
        added = session.recording.load() - speech
        assert (np.abs(np.fft.rfft(added)).argmax(1) / 3).tolist() == [300, 700]
        assert added[1].std() / added[0].std() == pytest.approx(2, abs=0.01)
        assert 20 * np.log10(speech.std() / added.std()) == pytest.approx(6, abs=0.2)
    assert [own.turns[0].text for own in sessions] == ["GO", "GO"]
