import json
import shutil

import numpy as np
import pytest
import soundfile
import soxr
import torch
from helpers import ROOT, make_data_dir, run_script, talk
from prepare_cnceleb import ReaderSettings, prepare
from start_cnceleb import RecipeSettings

from cabintalk.config import load_settings
from cabintalk.data.audio import RATE, read_audio
from cabintalk.data.directory import DataDir
from cabintalk.diarization.clustering import unit_length
from cabintalk.errors import InputError
from cabintalk.frontend.blocks import Turn
from cabintalk.jobs.command import RunOptions
from cabintalk.nn.ssl import SslEncoder
from cabintalk.pipelines.masked_prediction import TINY
from cabintalk.seeding import rng_for
from cabintalk.speaker.extract import Embeddings, extract_embeddings
from cabintalk.speaker.features import speaker_frames
from cabintalk.speaker.model import SpeakerModel
from cabintalk.speaker.networks import SpeakerClassifier, SpeakerNetwork

ONE_JOB = RunOptions(nj=1)
SYSTEMS = ["ivector", "ecapa", "ssl"]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory, speech_folder):
    folder = tmp_path_factory.mktemp("cnceleb")
    (folder / "conf.yaml").write_text("enrolment_utterances: 2")
    run_script(
        "egs/cnceleb/local/simulate_cnceleb.py", "--conf", folder / "conf.yaml", speech_folder, folder / "corpus"
    )
    return folder / "corpus"


def speakers(folder):
    return {turn.speaker for turn in DataDir(folder).turns()}


@pytest.mark.parametrize(("protocol", "members"), [("mean", 2), ("concatenated", 1)])
def test_the_reader_keeps_evaluation_speakers_out_of_training(corpus, tmp_path, protocol, members):
    prepare(corpus, tmp_path, ReaderSettings(protocol), ONE_JOB)
    train, dev, test = (speakers(tmp_path / name) for name in ("train", "dev", "eval"))
    assert (len(train), len(dev), len(test), len(train | dev | test)) == (8, 2, 2, 12)
    assert all((corpus / "CN-Celeb_flac" / "data" / name).is_dir() for name in test)
    assert all(file.suffix == ".flac" for file in DataDir(tmp_path / "eval").audio_files())
    assert {len(line.split()) - 1 for line in (tmp_path / "eval" / "enrolments").open()} == {members}
    assert [line.split()[2] for line in (tmp_path / "eval" / "trials").open()] == ["1", "0", "0", "1"]


def test_the_reader_lists_damaged_training_audio_and_refuses_a_leak(corpus, tmp_path):
    copy = shutil.copytree(corpus, tmp_path / "corpus")
    next(copy.glob("CN-Celeb2_flac/data/*/*.flac")).write_bytes(b"")
    prepare(copy, tmp_path / "data", ReaderSettings(), ONE_JOB)
    assert "zero bytes" in next((tmp_path / "data").glob("*/skipped.txt")).read_text()
    with (copy / "CN-Celeb_flac" / "dev" / "dev.lst").open("a") as listing:
        listing.write("id00011\n")
    with pytest.raises(InputError, match=r"dev.lst:\d+: id00011 is an evaluation speaker"):
        prepare(copy, tmp_path / "data", ReaderSettings(), ONE_JOB)


@pytest.mark.parametrize("name", ["xvector", "ecapa_fbank", "ecapa_pcen", "ecapa_attconv", "ecapa_ssl"])
def test_every_full_size_network_takes_a_step(name):
    settings = getattr(load_settings(ROOT / "egs" / "cnceleb" / "conf" / "full.yaml", RecipeSettings), name)
    ssl = SslEncoder.untrained(TINY).requires_grad_(False) if name == "ecapa_ssl" else None
    model = SpeakerClassifier(SpeakerNetwork(settings, ssl), 5)
    inputs = np.stack(
        [speaker_frames(talk(0.5, rng_for(at)), settings.features)[: 8000 if ssl else 20] for at in range(2)]
    )
    with torch.autocast("cpu", torch.bfloat16):
        model(torch.from_numpy(inputs), torch.tensor([0, 3]))["loss"].backward()
    assert all(own.grad.isfinite().all() for own in model.parameters() if own.requires_grad)


@pytest.mark.parametrize("system", SYSTEMS)
def test_a_clip_has_the_same_embedding_alone_and_in_a_batch(speaker_models, system):
    embed, short = SpeakerModel(speaker_models / system).embedder(), talk(0.5, rng_for("short"))
    clips = [short, talk(8, rng_for("long")), talk(0.6, rng_for("near")), short[:1], 0 * short, talk(40, rng_for(40))]
    together = embed(clips)
    assert np.isfinite(together).all()
    np.testing.assert_allclose(
        unit_length(together[0]), unit_length(embed([short])[0]), atol=2e-2 if system == "ssl" else 1e-4
    )


def test_embeddings_match_across_sample_formats_and_rates(speaker_models, tmp_path):

    speech = talk(2, rng_for("formats")) + 0.002 * rng_for("hiss").standard_normal(2 * RATE)
    forms = [("a.wav", RATE, "PCM_24"), ("b.wav", 44100, "FLOAT"), ("c.flac", 48000, "PCM_16")]
    for name, rate, subtype in forms:
        soundfile.write(tmp_path / name, soxr.resample(speech, RATE, rate), rate, subtype)
    clips = [read_audio(tmp_path / name)[0] for name, *_ in forms]
    found = unit_length(SpeakerModel(speaker_models / "ivector").embedder()([*clips, talk(2, rng_for("other"))]))
    assert (found[1:3] @ found[0] > 0.99).all() and found[3] @ found[0] < 0.95


def test_a_very_short_turn_gives_no_nan_and_moves_no_label(speaker_models, tmp_path):
    audio = talk(4.02, rng_for("turns"))
    spans = [(0, 32000), (32000, 32320), (32320, 64320)]
    make_data_dir(tmp_path / "data", audio[None], [Turn("A", *span) for span in spans])
    extract_embeddings(speaker_models / "ivector", tmp_path / "data", tmp_path / "out", None, "mean", "cpu", ONE_JOB)
    found, stored = Embeddings.load(tmp_path / "out"), read_audio(tmp_path / "data" / "car.wav")[0]
    expected = SpeakerModel(speaker_models / "ivector").embedder()([stored[slice(*span)] for span in spans])
    assert found.index.names == ["car-000", "car-001", "car-002"] and np.isfinite(found.vectors).all()
    np.testing.assert_allclose(found.vectors, expected, atol=1e-4)


@pytest.mark.parametrize("protocol", ["mean", "concatenated"])
def test_the_enrolment_protocol_is_a_setting_and_is_printed_with_the_score(speaker_models, tmp_path, protocol):
    audio = talk(13, rng_for("enrol"))
    make_data_dir(
        tmp_path / "data", audio[None], [Turn("A", a * RATE, b * RATE) for a, b in ((0, 1), (1, 11), (0, 11), (11, 13))]
    )
    (tmp_path / "map").write_text("anna car-000 car-001\n")
    (tmp_path / "trials").write_text("anna car-002 target\nanna car-003 nontarget\n")
    options = "--enrolments", "map", "--protocol", protocol
    run_script("steps/extract_embeddings.py", speaker_models / "ivector", "data", "out", *options, cwd=tmp_path)
    found = Embeddings.load(tmp_path / "out")
    vectors = dict(zip(found.index.names, found.vectors, strict=True))
    expected = (vectors["car-000"] + vectors["car-001"]) / 2 if protocol == "mean" else vectors["car-002"]
    np.testing.assert_allclose(vectors["anna"], expected, atol=1e-4)
    run_script("steps/score_trials.py", "out", "trials", "scores", cwd=tmp_path)
    said = run_script("steps/score_verification.py", "trials", "scores", "--system", "a", "--set", "b", cwd=tmp_path)
    assert f"enrolment: {protocol}" in said.stderr
    assert json.loads((tmp_path / "scores" / "score" / "rows.json").read_text())[0]["enrolment"] == protocol
    (tmp_path / "trials").write_text("anna car-002 target\nanna car-009 nontarget\n")
    error = run_script("steps/score_trials.py", "out", "trials", "scores", cwd=tmp_path, fails=True).stderr
    assert "no embedding, such as car-009" in error and "trials:2" in error


def test_one_speaker_is_too_few_to_train_on(tmp_path):
    audio = talk(2, rng_for(0))
    make_data_dir(tmp_path / "data", audio[None], [Turn("A", 0, RATE), Turn("A", RATE, 2 * RATE)])
    assert (
        "two speakers or more" in run_script("steps/train_speaker.py", "data", "exp", cwd=tmp_path, fails=True).stderr
    )


@pytest.mark.slow
def test_the_default_run_learns_and_fusion_helps(tmp_path):
    run_script("egs/cnceleb/run.sh", "--work", tmp_path)
    rows = {
        row["system"]: row
        for row in json.loads((tmp_path / "results.json").read_text())["results"]
        if row["set"] == "eval"
    }
    singles = [rows[name]["percent"] for name in ("ivector", "xvector", "ecapa-fbank", "ecapa-pcen", "ecapa-ssl")]
    assert len(rows) == 12 and max(singles) < 45 and rows["fusion-tuned"]["percent"] < np.median(singles)
    again = run_script("steps/score.py", "eer", tmp_path / rows["fusion"]["ref"], tmp_path / rows["fusion"]["hyp"])
    assert json.loads(again.stdout).items() <= rows["fusion"].items()
    assert "DET curves" in (tmp_path / "report.html").read_text()
