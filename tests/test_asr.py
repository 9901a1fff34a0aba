import gzip
import itertools
import json
import math
import shutil
from collections import Counter

import numpy as np
import pytest
import torch
from helpers import ROOT, make_data_dir, run_script
from hypothesis import given, strategies

from cabintalk.asr.decode import find_model
from cabintalk.asr.model import AsrModel, can_align, pad_features, pad_targets
from cabintalk.asr.recogniser import Clip
from cabintalk.asr.search import prefix_beam_search
from cabintalk.asr.settings import AsrSettings, SearchSettings
from cabintalk.asr.transcript import text_of
from cabintalk.config import load_settings
from cabintalk.data.audio import RATE, write_audio
from cabintalk.data.tokens import Tokens, group_words, join_words, split_units
from cabintalk.data.transcripts import read_kaldi_text
from cabintalk.frontend.blocks import Turn
from cabintalk.seeding import rng_for

PITCHES = {"左": 400, "右": 900, "GO": 1800, "STOP": 3300}
TINY = """
model:
  encoder: {front_channels: 8, width: 32, layers: 1, heads: 2, feed_forward: 32, gating_units: 32,
    kernel: 7, dropout: 0}
  decoder: {layers: 1, feed_forward: 32, dropout: 0}
  spec_augment: {frequency_masks: 0, time_masks_per_second: 0}
  ctc_weight: 0.8
training: {epochs: 14, batch_seconds: 10, learning_rate: 0.01}
"""


def beeps(words):
    """A language of tones: word n sounds from 0.1 + 0.4 n to 0.3 + 0.4 n seconds."""
    time = np.arange(round(0.2 * RATE)) / RATE
    samples = np.concatenate([np.pad(0.2 * np.sin(2 * np.pi * PITCHES[word] * time), 1600) for word in words])
    return (samples + 0.003 * rng_for(words).standard_normal(len(samples))).astype(np.float32)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A folder with data directories `train` and `dev`, and the experiment `exp` that learned the tones."""
    folder, rng = tmp_path_factory.mktemp("asr"), rng_for("beeps")
    rows = ["id\taudio\tspeaker\tlanguage\ttext\tsplit"]
    for number in range(110):
        words = rng.choice(list(PITCHES), rng.integers(1, 5)).tolist()
        write_audio(folder / f"{number}.wav", beeps(words))
        rows.append(f"u{number}\t{number}.wav\tA\ten\t{' '.join(words)}\t{'dev' if number < 10 else 'train'}")
    write_audio(folder / "short.wav", np.resize(beeps(["左", "右"]), round(0.42 * RATE)))
    rows += [f"crowded\tshort.wav\tA\tzh\t{'左右' * 6}\ttrain", "bare\tshort.wav\tA\tzh\t\ttrain"]
    (folder / "utterances.tsv").write_text("\n".join(rows))
    (folder / "tiny.yaml").write_text(TINY)
    for split in ("train", "dev"):
        run_script("utils/import_data.py", "table", folder, folder / split, "--split", split)
    run_script("steps/train_asr.py", "--nj", "1", "--conf", "tiny.yaml", "train", "dev", "exp", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def exported(trained):
    run_script("steps/export.py", trained / "exp", trained / "onnx")
    return trained / "onnx"


@pytest.fixture(scope="module", params=["exp", "onnx"])
def recogniser(request, trained):
    folder = request.getfixturevalue("exported") if request.param == "onnx" else trained / "exp"
    return find_model(str(folder)).load(SearchSettings())


@given(
    strategies.lists(strategies.sampled_from(["你", "好", "GO", "DON'T", "A"])),
    strategies.sampled_from(["words", "letters"]),
)
def test_units_join_back_into_the_text(words, units):
    symbols = split_units(text := join_words(words), units)
    tokens = Tokens.of_units(symbols)
    assert [word.text for word in tokens.words(tokens.encode(text, units))] == words


def test_other_models_pieces_become_words():
    words = group_words([" Go", "od", ",", " 你好", "。", "OK", "▁", "x"])
    assert words == [("Good,", 0, 2), ("你", 3, 3), ("好。", 3, 4), ("OK", 5, 5), ("x", 7, 7)]


@given(strategies.integers(0, 4), strategies.integers(0, 99))
def test_a_wide_beam_gives_exact_sequence_probabilities(frames, seed):
    probs = np.full((frames, 5), 1e-30)
    probs[:, [0, 3, 4]] = rng_for(seed).dirichlet([3, 3, 3], frames)
    truth = Counter()
    for path in itertools.product([0, 3, 4], repeat=frames):
        truth[tuple(token for token, _ in itertools.groupby(path) if token)] += math.prod(probs[range(frames), path])
    found = prefix_beam_search(np.log(probs), 100)
    assert {hypothesis.tokens: math.exp(hypothesis.log_prob) for hypothesis in found} == pytest.approx(dict(truth))
    assert found[0].tokens == truth.most_common(1)[0][0]


def test_turns_too_short_for_ctc_are_known():
    assert not can_align(42, "一二三四五六七八九十百千") and can_align(42, "一二三四五六七八九")
    assert not can_align(23, "哈哈哈哈") and can_align(23, "哈哈好哈")  # 23 feature frames leave five
    assert not can_align(6, "")


@pytest.mark.parametrize("name", [path.name for path in sorted((ROOT / "conf" / "asr").glob("*.yaml"))])
@pytest.mark.parametrize("targets", [[[], []], [[], [3, 3, 4]]])
def test_every_configured_model_takes_a_step_even_on_empty_transcripts(name, targets):
    model = AsrModel(9, load_settings(ROOT / "conf" / "asr" / name, AsrSettings).model)
    features = [rng_for(frames).standard_normal((frames, 80)) for frames in (7, 60)]
    with torch.autocast("cpu", torch.bfloat16):
        loss = model(*pad_features(features), *pad_targets(targets))["loss"]
    loss.backward()
    assert loss.isfinite() and all(parameter.grad.isfinite().all() for parameter in model.parameters())


def test_a_batchs_losses_are_the_sum_of_its_examples(tmp_path):
    model = AsrModel(9, load_settings(ROOT / "conf" / "asr" / "mini.yaml", AsrSettings).model).eval()
    features, targets = [rng_for(frames).standard_normal((frames, 80)) for frames in (50, 800)], [[3], [4, 5, 5, 6, 7]]
    together = model(*pad_features(features), *pad_targets(targets))
    first, second = (model(*pad_features([f]), *pad_targets([t])) for f, t in zip(features, targets, strict=True))
    torch.testing.assert_close(together, {name: first[name] + second[name] for name in first}, rtol=1e-4, atol=0)


def test_training_counts_what_it_skips_and_is_not_repeated(trained):
    skipped = (trained / "exp" / "skipped.txt").read_text()
    assert "crowded is too short, at 0.42 s" in skipped and "bare has no transcript" in skipped
    assert (trained / "exp" / "tokens.txt").read_text().startswith("<blk> 0\n")
    again = run_script(
        "steps/train_asr.py", "--conf", trained / "tiny.yaml", *(trained / n for n in ("train", "dev", "exp"))
    )
    assert "exp is up to date" in again.stderr


def test_training_can_start_from_a_model(trained, tmp_path):
    (tmp_path / "idle.yaml").write_text(TINY.replace("epochs: 14", "epochs: 1").replace("0.01", "1e-9"))
    features = [trained / "exp.features" / name for name in ("train1", "dev")]
    run_script(
        "steps/train_asr.py", "--conf", tmp_path / "idle.yaml", "--init", trained / "exp", *features, tmp_path / "exp"
    )
    (pieces,) = find_model(str(tmp_path / "exp")).load(SearchSettings())([Clip(beeps(["GO", "左"]))])
    assert text_of(pieces) == "GO左"


def test_a_moved_model_decodes_in_session_times(trained, tmp_path):
    model = shutil.copytree(trained / "exp", tmp_path / "moved", ignore=shutil.ignore_patterns("log", "tensorboard"))
    audio = np.concatenate([beeps(["GO", "STOP"]), np.zeros(RATE), beeps(["左", "左", "右"])])
    make_data_dir(tmp_path / "in", audio[None], [Turn("A", 0, 12800), Turn("Li Wei", 28800, 48000)], "car 01", "左左右")
    run_script("steps/enhance.py", "in", "turns", "--method", "seat-mic", cwd=tmp_path)
    run_script("steps/decode.py", model, "turns", "out", cwd=tmp_path)
    out = tmp_path / "out"
    assert read_kaldi_text(out / "text") == {"car_01-000": "GO STOP", "car_01-001": "左左右"}
    assert (out / "hyp.stm").read_text().splitlines()[1] == "car_01 1 Li_Wei 1.800 3.000 左左右"
    starts = [float(line.split()[2]) for line in (out / "hyp.ctm").read_text().splitlines()]
    assert starts == pytest.approx([0.15, 0.55, 1.95, 2.35, 2.75], abs=0.2)
    nbest = json.loads(gzip.decompress((out / "nbest.jsonl.gz").read_bytes()).splitlines()[0])["pieces"][0]["nbest"]
    assert nbest[0]["text"] == "GO STOP" and nbest[0]["score"] > nbest[1]["score"]
    run_script("steps/score_decode.py", "turns", "out", cwd=tmp_path)
    (row,) = json.loads((out / "score" / "rows.json").read_text())
    assert (row["metric"], row["errors"], row["length"]) == ("cer", 3, 6)


def test_tiny_clips_each_get_a_hypothesis(recogniser):
    clips = [Clip(beeps(["GO"])[:length]) for length in (1, 160, 400, 800, 1600, 1920, 6400)]
    texts = [text_of(pieces) for pieces in recogniser(clips)]
    assert len(texts) == 7 and texts[:4] == [""] * 4 and texts[-1] == "GO"


def test_a_220_s_clip_is_decoded_in_pieces(recogniser):
    words = rng_for("long").choice(list(PITCHES), 550).tolist()
    (pieces,) = recogniser([Clip(beeps(words))])
    found = [word for piece in pieces for word in piece.words]
    assert len(pieces) >= 8 and found[-1].start == pytest.approx(219.7, abs=0.3)
    assert sum(word.text == words[int(word.start / 0.4 + 0.1)] for word in found) > 0.9 * len(words)


def test_a_clip_reads_the_same_alone_and_in_a_batch(recogniser):
    short, long = Clip(beeps(["右"])), Clip(beeps(["GO"] * 20))
    assert recogniser([short, long])[0][0].words == recogniser([short])[0][0].words != []


def test_sherpa_onnx_gives_our_text_from_the_export(trained, exported):
    for model in ("exp", "onnx"):
        run_script("steps/decode.py", trained / model, trained / "dev", trained / f"decode_{model}", "--nj", "1")
    ours, theirs = (read_kaldi_text(trained / f"decode_{model}" / "text") for model in ("exp", "onnx"))
    assert ours == theirs and all(ours.values())
    assert str(ROOT).encode() not in (exported / "model.onnx").read_bytes()


def test_what_is_no_model_is_refused(trained, tmp_path):
    broken = shutil.copytree(trained / "exp", tmp_path / "broken")
    (broken / "model.safetensors").write_bytes(b"cut off")
    for model, message in (trained / "dev", "is no model"), (broken, "unreadable as weights"):
        assert message in run_script("steps/decode.py", model, trained / "dev", tmp_path / "out", fails=True).stderr
