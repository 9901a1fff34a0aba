import shutil

import numpy as np
import pytest
import torch
from helpers import ROOT, beep_data, beeps, run_script, write_clips
from msgspec.structs import replace

from cabintalk.asr.rescore import rescore
from cabintalk.asr.settings import RescoreSettings
from cabintalk.asr.transcript import Alternative, Piece, read_decode_dir, text_of, write_decode_dir
from cabintalk.config import load_settings
from cabintalk.data.directory import DataDir, write_data_dir
from cabintalk.data.transcripts import TimedWord, read_kaldi_text
from cabintalk.errors import InputError
from cabintalk.hybrid.classifier import Classifier
from cabintalk.hybrid.recognise import HybridRecogniser
from cabintalk.hybrid.settings import HybridSearchSettings, NetworkSettings
from cabintalk.jobs.command import RunOptions
from cabintalk.lm.model import load_lm
from cabintalk.lm.settings import LmSettings
from cabintalk.lm.train import train_lm

GMM = "{monophone_gaussians: 30, pdfs: 24, gaussians: 40, iterations: 5, least_frames: 20}"
NETWORK = """
network: {kind: %s, width: 32, layers: 2, taps: 3, channels: [4]}
training: {epochs: 4, batch_seconds: 4, learning_rate: 0.01}
"""


@pytest.fixture(scope="module")
def hybrid(tmp_path_factory):
    """Tones, with a word that the lexicon lacks and a transcript that cannot fit; `gmm`, `graph`, `dnn` and `dcnn`."""
    folder = tmp_path_factory.mktemp("hybrid")
    odd = {"unknown": (beeps(["GO", "左"]), "GO ZEBRA", "S0"), "crowded": (beeps(["GO"]), "GO " * 20, "S0")}
    parts = beep_data(folder / "train", 80, speakers=2), write_clips(folder / "odd", odd)
    write_data_dir(parts[0], [own for part in parts for own in DataDir(part).sessions()])
    beep_data(folder / "dev", 12, speakers=1)
    (folder / "lexicon.txt").write_text("go g\nstop s\n左 l\n右 r\nUNHEARD x\n")
    (folder / "gmm.yaml").write_text(GMM)
    run_script(
        "steps/train_gmm.py", "--nj", "2", "--conf", "gmm.yaml", "--lexicon", "lexicon.txt", "train", "gmm", cwd=folder
    )
    run_script("steps/make_graph.py", "gmm", "graph", cwd=folder)
    run_script("steps/align.py", "--nj", "1", "gmm", "train", "aligned", cwd=folder)
    for kind in ("dnn", "dcnn"):
        (folder / "net.yaml").write_text(NETWORK % kind)
        run_script(
            "steps/train_hybrid.py", "--nj", "1", "--conf", "net.yaml", "gmm", "aligned", "aligned", kind, cwd=folder
        )
    return folder


def test_what_cannot_be_used_is_listed(hybrid):
    assert (hybrid / "gmm" / "missing_words.txt").read_text() == "ZEBRA 1\n"
    assert (hybrid / "graph" / "skipped.txt").read_text().startswith("ZEBRA is not in the lexicon")
    for name in ("gmm", "aligned"):
        (line,) = (hybrid / name / "skipped.txt").read_text().splitlines()
        assert "crowded could not be aligned" in line


@pytest.mark.parametrize("models", [["gmm"], ["dnn", "dcnn"]])
def test_the_words_and_their_times_are_found(hybrid, tmp_path, models):
    run_script("steps/decode_hybrid.py", "--nj", "1", "graph", *models, "dev", tmp_path / "out", cwd=hybrid)
    said = {turn.id: turn.text.split() for turn in DataDir(hybrid / "dev").turns()}
    for turn, (piece,) in read_decode_dir(tmp_path / "out"):
        assert [word.text for word in piece.words] == said[turn.id]
        middles = [(word.start + word.end) / 2 for word in piece.words]
        np.testing.assert_allclose(middles, 0.2 + 0.4 * np.arange(len(middles)), atol=0.12)
        assert [own.score for own in piece.nbest] == sorted((own.score for own in piece.nbest), reverse=True)
    assert (tmp_path / "out" / "lattices.txt").read_text().count("\n\n") == len(said)


def test_an_ensemble_averages_posteriors(hybrid):
    frames = np.random.default_rng(0).standard_normal((20, 40), np.float32)
    both = HybridRecogniser(hybrid / "graph", [hybrid / "dnn", hybrid / "dcnn"], HybridSearchSettings())
    priors = sum(own.log_priors.exp() for own in both.networks).numpy() / 2
    alone = [own.posteriors({"fmllr": frames, "logmel": frames}).numpy() for own in both.networks]
    np.testing.assert_allclose(np.exp(both.scores(frames, frames)) * priors, np.mean(alone, 0), atol=1e-5)
    with pytest.raises(InputError, match="cannot join an ensemble"):
        HybridRecogniser(hybrid / "graph", [hybrid / "dnn", hybrid / "gmm"], HybridSearchSettings())
    with pytest.raises(InputError, match="built for another model"):
        HybridRecogniser(hybrid / "graph", [ROOT / "tests/stored/format1/hybrid"], HybridSearchSettings())


def test_a_moved_model_decodes_any_length_and_reads_no_transcript(hybrid, tmp_path):
    words = ["GO", "STOP"] * 45
    clips = {f"n{size}": (beeps(words)[:size], "ZEBRA", "A") for size in (1, 160, 400, 800, 1920)}
    write_clips(
        tmp_path / "data",
        clips | {"long": (np.pad(beeps(words), 1600), None, "A"), "zeros": (np.zeros(9000), None, "B")},
    )
    run_script(
        "steps/decode.py", shutil.copytree(hybrid / "gmm", tmp_path / "moved"), tmp_path / "data", tmp_path / "out"
    )
    texts = read_kaldi_text(tmp_path / "out" / "text")
    assert len(texts) == 7 and texts["long"].split() == words and texts["zeros"] == texts["n1"] == ""


def test_threads_change_no_weight(hybrid, tmp_path):
    run_script(
        "steps/train_gmm.py",
        "--nj",
        "1",
        "--conf",
        "gmm.yaml",
        "--lexicon",
        "lexicon.txt",
        "train",
        tmp_path / "gmm",
        cwd=hybrid,
    )
    assert (tmp_path / "gmm" / "gmm.safetensors").read_bytes() == (hybrid / "gmm" / "gmm.safetensors").read_bytes()


@pytest.mark.parametrize(
    ("recipe", "names"), [("chime4", "dnn dcnn1 dcnn2 dcnn3 dcnn4 dcnn5 dcnn6"), ("mucs", "tdnn tdnn_lstm tdnn_f")]
)
def test_every_full_size_network_takes_a_step(recipe, names):
    settings = load_settings(ROOT / "egs" / recipe / "conf" / "full.yaml", __import__(f"start_{recipe}").RecipeSettings)
    for name in names.split():
        own: NetworkSettings = getattr(settings, name)
        model = Classifier(50, own)
        frames = torch.randn(1, 2 * model.network.context + 2, 40 * len(own.inputs))
        model(frames, torch.tensor([[3, 4]]))["loss"].backward()
        assert all(weight.grad.isfinite().all() for weight in model.parameters())


def test_rescoring_learns_to_trust_the_model_that_knows_the_order(tmp_path):
    data, options = DataDir(beep_data(tmp_path / "dev", 30, ("GO", "STOP"))), RunOptions(nj=1)
    sessions = [replace(own, turns=[replace(own.turns[0], text="GO STOP NOW")]) for own in data.sessions()]
    write_data_dir(data.path, sessions)
    nbest = [Alternative(text, score, {}) for text, score in (("STOP GO", -1.0), ("GO STOP NOW", -3.0), ("GO", -4.0))]
    piece = Piece([TimedWord("STOP", 0.1, 0.2, 0.5), TimedWord("GO", 0.2, 0.3, 0.5)], nbest)
    write_decode_dir(tmp_path / "first", [(own.turns[0], [piece]) for own in sessions])
    lstm = LmSettings("lstm", width=16, batch_tokens=20)
    train_lm([data.path], tmp_path / "backward", replace(lstm, backward=True), options)
    rescore(tmp_path / "first", tmp_path / "tuned", [tmp_path / "backward"], RescoreSettings(), data.path, options)
    (_, (found,)), *_ = read_decode_dir(tmp_path / "tuned")
    assert text_of([found]) == "GO STOP NOW" and all(0.1 <= own.start <= own.end <= 0.3 for own in found.words)
    assert load_settings(tmp_path / "tuned" / "rescoring.yaml", RescoreSettings).lm_weights[0] > 0
    model = load_lm(tmp_path / "backward")
    assert model.advance([None], [model.number("<s>")])[1].argmax() == model.number("NOW")
    assert model.log_probs([["GO"], ["GO", "STOP", "NOW"]])[0] == pytest.approx(model.log_prob(["GO"]), abs=1e-4)
