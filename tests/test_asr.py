import gzip
import json
import shutil

import kaldialign
import lhotse.dataset
import numpy as np
import pytest
import torch
from helpers import PITCHES, ROOT, beeps, make_data_dir, run_script
from hypothesis import given, strategies

from cabintalk.asr.decode import find_model
from cabintalk.asr.experiment import Experiment
from cabintalk.asr.fine_units import fine_units
from cabintalk.asr.model import AsrModel, can_align, model_inputs
from cabintalk.asr.recogniser import Clip
from cabintalk.asr.settings import AsrSettings, ModelSettings, SearchSettings
from cabintalk.asr.transcript import text_of
from cabintalk.config import load_settings
from cabintalk.data.audio import RATE, write_audio
from cabintalk.data.directory import DataDir
from cabintalk.data.lexicon import read_lexicon
from cabintalk.data.tokens import Tokens, group_words, join_words, split_units
from cabintalk.data.transcripts import read_kaldi_text
from cabintalk.errors import InputError
from cabintalk.frontend.blocks import Turn
from cabintalk.nn.padding import pad_targets
from cabintalk.seeding import rng_for

TINY = """
model:
  encoder: {front_channels: 8, width: 32, layers: 1, heads: 2, feed_forward: 32, gating_units: 32,
    kernel: 7, dropout: 0}
  decoder: {layers: 1, feed_forward: 32, dropout: 0}
  spec_augment: {frequency_masks: 0, time_masks_per_second: 0}
  transducer: {width: 16}
  ctc_weight: 0.5
  transducer_weight: 0.3
training: {epochs: 14, batch_seconds: 10, learning_rate: 0.01}
"""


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
    run_script("steps/export.py", trained / "exp", trained / "onnx_ctc", "--head", "ctc")
    return trained / "onnx"


@pytest.fixture(scope="module", params=["ctc", "rescoring", "joint", "transducer", "onnx", "onnx_ctc"])
def recogniser(request, trained):
    if request.param.startswith("onnx"):
        return find_model(str(request.getfixturevalue("exported").with_name(request.param))).load(SearchSettings())
    return find_model(str(trained / "exp")).load(SearchSettings(search=request.param))


def batch(frames, targets):
    """For any model: the fine units are the units."""
    inputs = model_inputs([rng_for(count).standard_normal((count, 80)) for count in frames])
    names = "targets", "target_lengths", "fine_targets", "fine_lengths"
    return inputs | dict(zip(names, 2 * pad_targets(targets), strict=True))


def heard(model, words, **settings):
    return text_of(find_model(str(model)).load(SearchSettings(**settings))([Clip(beeps(words))])[0])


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


def test_turns_too_short_for_ctc_are_known():
    plain = ModelSettings()
    assert not can_align(42, "一二三四五六七八九十百千", plain) and can_align(42, "一二三四五六七八九", plain)
    assert not can_align(23, "哈哈哈哈", plain) and can_align(23, "哈哈好哈", plain)  # 23 feature frames leave five
    assert not can_align(6, "", plain)


def test_fine_units_are_pinyin_phones_or_letters(tmp_path):
    (tmp_path / "lexicon").write_text(";;; comment\ngo 1.0 G OW\nGO(2) G AH\n")
    found = fine_units("重庆 GO ON 安", read_lexicon(tmp_path / "lexicon"))
    assert found == ["ch", "ong2", "q", "ing4", "G", "OW", "o", "n", "an1"]


@pytest.mark.parametrize("name", [path.name for path in sorted((ROOT / "conf" / "asr").glob("*.yaml"))])
def test_every_configured_model_takes_a_step_even_on_empty_transcripts(name):
    model = AsrModel(9, load_settings(ROOT / "conf" / "asr" / name, AsrSettings).model, 9)
    with torch.autocast("cpu", torch.bfloat16):
        loss = sum(model(**batch((7, 60), targets))["loss"] for targets in ([[], []], [[], [3, 3, 4]]))
    loss.backward()
    assert loss.isfinite() and all(parameter.grad.isfinite().all() for parameter in model.parameters())


@pytest.mark.parametrize("name", ["mini", "small_m3", "small_m4", "small_transducer"])
def test_a_batchs_losses_are_the_sum_of_its_examples(name):
    torch.manual_seed(0)
    model = AsrModel(9, load_settings(ROOT / "conf" / "asr" / f"{name}.yaml", AsrSettings).model, 9).eval()
    for parameter in model.accent.parameters() if model.accent else ():
        torch.nn.init.normal_(parameter, std=0.1)
    frames, targets = (50, 800), ([3], [4, 5, 5, 6, 7])
    first, second = (model(**batch([count], [own])) for count, own in zip(frames, targets, strict=True))
    expected = {name: first[name] + second[name] for name in first}
    torch.testing.assert_close(model(**batch(frames, targets)), expected, rtol=1e-4, atol=0)


def test_training_counts_what_it_skips_and_is_not_repeated(trained):
    skipped = (trained / "exp" / "skipped.txt").read_text()
    assert "crowded is too short, at 0.42 s" in skipped and "bare has no transcript" in skipped
    assert (trained / "exp" / "tokens.txt").read_text().startswith("<blk> 0\n")
    again = run_script(
        "steps/train_asr.py", "--conf", trained / "tiny.yaml", *(trained / n for n in ("train", "dev", "exp"))
    )
    assert "exp is up to date" in again.stderr


def test_fine_tuning_keeps_what_was_learned_and_adds_new_words(trained, tmp_path):
    make_data_dir(tmp_path / "own", beeps(["GO", "GO"])[None], [Turn("A", 0, 12800)], text="BEEP 中")
    (tmp_path / "idle.yaml").write_text("training: {epochs: 1, learning_rate: 1e-9}")
    run_script(
        "steps/train_asr.py", "--conf", "idle.yaml", "--init", trained / "exp", "own", "own", "exp", cwd=tmp_path
    )
    assert Experiment(tmp_path / "exp").tokens.symbols == [*Experiment(trained / "exp").tokens.symbols, "▁BEEP", "中"]
    assert heard(tmp_path / "exp", ["GO", "左"]) == heard(tmp_path / "exp", ["GO", "左"], search="joint") == "GO左"


def test_accent_asr_on_a_tuned_ssl_model_needs_nothing_else_to_decode(trained, speaker_models, tmp_path):
    parts = [shutil.copytree(speaker_models / name, tmp_path / name) for name in ("ecapa", "tiny_ssl")]
    model = "model:\n  accent: {enabled: true}\n  ssl: {frozen: false}"
    (tmp_path / "conf.yaml").write_text(TINY.replace("model:", model).replace("epochs: 14", "epochs: 8"))
    options = (
        "--nj",
        "1",
        "--conf",
        "conf.yaml",
        "--ssl",
        "tiny_ssl",
        trained / "exp.features" / "train1",
        trained / "exp.features" / "dev",
    )
    assert (
        "window: povey"
        in run_script(
            "steps/train_asr.py", "--speaker", speaker_models / "ivector", *options, "exp", cwd=tmp_path, fails=True
        ).stderr
    )
    run_script("steps/train_asr.py", "--speaker", "ecapa", *options, "exp", cwd=tmp_path)
    for folder in parts:
        shutil.rmtree(folder)
    recogniser = find_model(str(tmp_path / "exp")).load(SearchSettings(search="ctc"))
    short, long = Clip(beeps(["右", "GO"])), Clip(beeps(["STOP"] * 20))
    assert (
        text_of(recogniser([short])[0]) == "右GO"
        and recogniser([short, long])[0][0].words == recogniser([short])[0][0].words
    )
    assert "uo3" in Experiment(tmp_path / "exp").fine_tokens.symbols and recogniser.model.accent.speaker


@pytest.mark.parametrize("search", ["rescoring", "joint", "transducer"])
def test_hot_words_and_a_language_model_steer_every_search(trained, tmp_path, search):
    (tmp_path / "hot").write_text("go, stop\n")
    (tmp_path / "lm").write_text("\\1-grams:\n-0.1 </s>\n-0.1 GO\n-9 STOP\n-1 左\n-1 右\n\\end\\\n")
    assert heard(trained / "exp", ["GO", "STOP"], search=search) == "GO STOP"
    assert "STOP" not in heard(trained / "exp", ["GO", "STOP"], search=search, lm=str(tmp_path / "lm"), lm_weight=0.6)
    both = {"lm": str(tmp_path / "lm"), "lm_weight": 0.6, "hot_words": str(tmp_path / "hot"), "hot_word_bonus": 7}
    assert heard(trained / "exp", ["GO", "STOP"], search=search, **both).startswith("GO STOP")


def test_guides_that_do_not_fit_the_model_are_reported(trained, tmp_path):
    (tmp_path / "hot").write_text("go\nBerlin\n")
    run_script("steps/decode.py", "--hot-words", "hot", trained / "exp", trained / "dev", "out", cwd=tmp_path)
    assert "hot:2: the model has no unit for BERLIN" in (tmp_path / "out" / "skipped.txt").read_text()
    (tmp_path / "lm").write_text("\\1-grams:\n-1 ▁\n-1 G\n\\end\\\n")
    with pytest.raises(InputError, match="--units words"):
        heard(trained / "exp", ["GO"], lm=str(tmp_path / "lm"))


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


def test_a_220_s_clip_is_decoded_in_pieces(recogniser, request, trained):
    words = rng_for("long").choice(list(PITCHES), 550).tolist()
    (pieces,) = recogniser([Clip(beeps(words))])
    found = [word for piece in pieces for word in piece.words]
    assert len(pieces) >= 8 and found[-1].start == pytest.approx(219.7, abs=0.3)
    texts, kind = [word.text for word in found], request.node.callspec.id
    if kind == "onnx":  # it learned on four words at most, and greedy search drops many of a long run
        (greedy,) = find_model(str(trained / "exp")).load(SearchSettings(beam=1))([Clip(beeps(words))])
        expected = [word.text for piece in greedy for word in piece.words]
        assert kaldialign.edit_distance(expected, texts)["total"] < 0.03 * len(expected)
    elif kind == "transducer":
        assert kaldialign.edit_distance(words, texts)["total"] < 0.3 * len(words)
    else:
        assert sum(word.text == words[int(word.start / 0.4 + 0.1)] for word in found) > 0.9 * len(words)


def test_a_clip_reads_the_same_alone_and_in_a_batch(recogniser):
    short, long = Clip(beeps(["右"])), Clip(beeps(["GO"] * 20))
    assert recogniser([short, long])[0][0].words == recogniser([short])[0][0].words != []


def test_sherpa_onnx_gives_our_text_from_the_export(trained, exported):
    quantised = shutil.copytree(exported, trained / "int8", ignore=shutil.ignore_patterns("*r.onnx"))
    clips = [Clip(recording.load_turn(turn)) for recording, turn in DataDir(trained / "dev").recorded_turns()]
    models = [find_model(str(own)).load(SearchSettings(beam=1)) for own in (trained / "exp", exported, quantised)]
    ours, *theirs = (list(map(text_of, model(clips))) for model in models)
    assert theirs == [ours, ours] and all(ours)
    assert not any(str(ROOT).encode() in file.read_bytes() for file in exported.glob("*.onnx"))


def test_exported_data_feeds_icefalls_dataset(trained, tmp_path):
    run_script("steps/export.py", trained / "dev", tmp_path / "out")
    cuts = lhotse.load_manifest_lazy(tmp_path / "out" / "cuts.jsonl.gz")
    found = lhotse.dataset.K2SpeechRecognitionDataset()[
        next(iter(lhotse.dataset.SimpleCutSampler(cuts, max_duration=99)))
    ]
    assert sorted(found["supervisions"]["text"]) == sorted(turn.text for turn in DataDir(trained / "dev").turns())
    assert found["inputs"].shape == (10, found["supervisions"]["num_frames"].max(), 80)


def test_what_is_no_model_is_refused(trained, tmp_path):
    broken = shutil.copytree(trained / "exp", tmp_path / "broken")
    (broken / "model.safetensors").write_bytes(b"cut off")
    for model, message in (trained / "dev", "is no model"), (broken, "unreadable as weights"):
        assert message in run_script("steps/decode.py", model, trained / "dev", tmp_path / "out", fails=True).stderr
