import numpy as np
import pytest
import torch
from helpers import ROOT, beeps, run_script, talk, write_clips
from msgspec.structs import replace
from start_anchored import SYSTEMS, RecipeSettings, system_settings

from cabintalk.asr.anchor import vic_loss
from cabintalk.asr.frame_search import transducer_search
from cabintalk.asr.mixtures import Mixer
from cabintalk.asr.model import AsrModel
from cabintalk.asr.prefixes import PrefixTree
from cabintalk.asr.settings import AnchorSettings, MixingSettings, ModelSettings, TransducerSettings
from cabintalk.asr.streaming import EncoderStream
from cabintalk.asr.transcript import read_decode_dir
from cabintalk.config import load_settings
from cabintalk.data.anchors import read_anchor
from cabintalk.data.audio import read_audio, write_audio
from cabintalk.data.augment import power
from cabintalk.data.batching import Source
from cabintalk.data.directory import DataDir
from cabintalk.data.features import FeatureSettings, make_features
from cabintalk.errors import InputError
from cabintalk.jobs.command import RunOptions
from cabintalk.nn.encoder import Encoded
from cabintalk.nn.padding import pad_targets
from cabintalk.nn.settings import EncoderSettings, SpecAugmentSettings
from cabintalk.seeding import rng_for
from cabintalk.simulation.mixtures import MixtureSettings, mix_talkers

ENCODER = EncoderSettings(front_channels=4, width=16, layers=2, heads=2, feed_forward=16, gating_units=16, kernel=5)
ANCHORED = ModelSettings(
    encoder=replace(ENCODER, chunk=3, causal=True),
    anchor=AnchorSettings(8, 2, 6, bias=True, gate=True),
    transducer=TransducerSettings(8),
    ctc_weight=0.3,
    transducer_weight=0.7,
    spec_augment=SpecAugmentSettings(0, 0, 0),
    mixing=MixingSettings(1.0, (6.0, 6.0), 0.0, 0.0, "clip", 0.5),
)


def anchored_model(settings=ANCHORED):
    torch.manual_seed(0)
    model = AsrModel(7, settings).eval()
    torch.nn.init.normal_(model.anchor.bias.weight)
    return model


@pytest.fixture(scope="module")
def features(tmp_path_factory):
    folder = tmp_path_factory.mktemp("anchored")
    clips = {f"u{at}": (0.05 * rng_for(at).standard_normal(8000 + 900 * at), "GO", f"S{at % 4}") for at in range(12)}
    make_features(write_clips(folder / "train", clips), folder / "fbank", FeatureSettings(), RunOptions(nj=1))
    return Source(folder / "fbank")


@pytest.mark.parametrize("backbone", ["conformer", "ebranchformer"])
@pytest.mark.parametrize("fed", [1, 7, 200])
def test_streaming_equals_the_chunk_masked_whole(backbone, fed):
    model = anchored_model(replace(ANCHORED, encoder=replace(ANCHORED.encoder, backbone=backbone)))
    frames, context = torch.randn(107, 80), model.context(torch.randn(1, 50, 80), torch.tensor([50])).detach()
    whole, stream = model.encode(frames[None], torch.tensor([107]), context=context), EncoderStream(model, context)
    chunks = [chunk for part in frames.split(fed) for chunk in stream.feed(part)] + stream.feed(frames[:0], True)
    assert len(chunks) == 9
    torch.testing.assert_close(torch.cat([own.states for own in chunks], 1), whole.states, atol=1e-4, rtol=0)
    torch.testing.assert_close(torch.cat([own.blank_boost for own in chunks], 1), whole.blank_boost, atol=1e-4, rtol=0)


def test_a_model_that_looks_ahead_cannot_stream():
    with pytest.raises(InputError, match="streaming needs"):
        EncoderStream(AsrModel(7, ModelSettings(encoder=ENCODER)))


def test_the_anchor_steers_and_padding_does_not():
    model, frames, anchors = anchored_model(), torch.randn(2, 64, 80), torch.randn(2, 48, 80)
    contexts = model.context(anchors, torch.tensor([48, 20]))
    torch.testing.assert_close(contexts[1:], model.context(anchors[1:, :20], torch.tensor([20])))
    first, second = (model.encode(frames, torch.tensor([64, 64]), context=own) for own in (contexts, contexts.flip(0)))
    assert (first.states - second.states).abs().max() > 0.01 < (first.blank_boost - second.blank_boost).abs().max()
    assert model.context(torch.full((2, 16, 80), -16.0), torch.tensor([0, 1])).isfinite().all()


def test_the_gate_is_a_blank_bias_in_the_search_and_in_both_passes_of_the_loss():
    head, states, lengths = anchored_model().transducer, torch.randn(2, 12, 16), torch.tensor([12, 9])
    targets, boost = pad_targets([[3, 4, 5, 6, 3, 4, 5], [5]]), torch.full((2, 12), 3.0)
    with torch.no_grad():
        gated = head(Encoded(states, lengths, [], boost), *targets)
        found = transducer_search(head, states, lengths, 2, PrefixTree(7), boost)
        assert abs(gated - head(Encoded(states, lengths, []), *targets)) > 1
        head.acoustic.bias[0] += 3
        head.joiner.output.bias[0] += 3
        torch.testing.assert_close(gated, head(Encoded(states, lengths, []), *targets))
        plain = transducer_search(head, states, lengths, 2, PrefixTree(7))
    assert [own[0].score for own in found] == pytest.approx([own[0].score for own in plain], abs=1e-4)


def test_vic_is_least_for_equal_spread_and_unrelated_views():
    white = torch.linalg.qr(torch.cat([torch.ones(40, 1), torch.randn(40, 5)], 1))[0][:, 1:] * 39**0.5
    assert vic_loss(white, white) < 1e-4 and vic_loss(white, white + 0.5) == pytest.approx(0.25, abs=1e-3)
    assert vic_loss(0 * white, 0 * white) == pytest.approx(0.99) and vic_loss(white[:1], white[1:2]).isfinite()
    twins = white[:, [0, 0]]
    assert vic_loss(twins, twins) == pytest.approx(2 / 25, abs=1e-3)


def test_training_mixtures_have_their_level_and_depend_on_the_batch_alone(features):
    cuts = list(features.cuts())
    batch = Mixer(ANCHORED, [features], features)(cuts)
    baseline = Mixer(replace(ANCHORED, anchor=AnchorSettings()), [features], features)(cuts)
    assert torch.equal(batch["features"], baseline["features"])
    for cut, mixed, alone, length, (start, end) in zip(
        cuts, *map(batch.get, ("features", "primary", "lengths", "spans")), strict=True
    ):
        np.testing.assert_allclose(alone[start:end], cut.load_features(), atol=0.01)
        added = mixed[:length].exp() - alone[:length].exp()
        heard = (mixed[:length] - alone[:length]).amax(1) > 0.001
        assert 10 * (alone[start:end].exp().mean() / added[heard].mean()).log10() == pytest.approx(6, abs=0.3)


@pytest.mark.parametrize("name", SYSTEMS)
def test_each_system_trains_every_weight(features, name):
    settings = system_settings(name, replace(RecipeSettings().systems, model=ANCHORED)).model
    model, cuts = AsrModel(7, settings), list(features.cuts())[:3]
    targets, lengths = pad_targets([[3, 4], [5], []])
    model(targets=targets, target_lengths=lengths, **Mixer(settings, [features], features)(cuts))["loss"].backward()
    assert all(own.grad is not None and own.grad.isfinite().all() for own in model.parameters())
    assert (model.anchor is None) == (name == "baseline")


def test_the_full_auxiliary_network_is_a_hundredth_of_the_model():
    settings = load_settings(ROOT / "egs/anchored/conf/full.yaml", RecipeSettings).systems
    model = AsrModel(30, system_settings("bias+gate+fr", settings).model)
    sizes = [sum(own.numel() for own in part.parameters()) for part in (model.anchor.network, model)]
    assert 0.005 < sizes[0] / sizes[1] < 0.015
    frames, lengths, (targets, counts) = torch.randn(2, 50, 80), torch.tensor([50, 40]), pad_targets([[3], [4]])
    more = {"primary": frames, "spans": torch.tensor([[0, 50], [8, 40]]), "anchors": frames, "anchor_lengths": lengths}
    model(frames, lengths, targets, counts, **more)["loss"].backward()
    assert model.anchor.gate.grad.isfinite().all()


@pytest.mark.parametrize("anchor", ["start", "clip"])
def test_test_mixtures_hold_both_talkers_as_asked(tmp_path, anchor):
    clips = {f"{who}{at}": (talk(1 + at / 5, rng_for(who, at)), f"{who} {at}", who) for who in "AB" for at in range(2)}
    settings = MixtureSettings(snr_db=(5,), shifts=(1,), anchor=anchor, anchor_seconds=0.5, both=True)
    mix_talkers(write_clips(tmp_path / "in", clips), tmp_path / "out", settings, RunOptions(nj=2))
    for session in (sessions := list(DataDir(tmp_path / "out").sessions())):
        primary, other = (clips[turn.text.replace(" ", "")][0] for turn in session.turns)
        mixed = session.recording.load()[0]
        is_first = np.allclose(mixed[: len(primary)], primary, atol=1e-4)
        assert (is_first or anchor == "clip") and len(mixed) == len(primary) + len(other)
        background = mixed[len(primary) :] if is_first else mixed[: len(other)]
        assert 10 * np.log10(power(primary) / power(background)) == pytest.approx(5, abs=0.01)
        for turn in session.turns:
            source = f"{turn.speaker}{int(turn.text[-1]) ^ (anchor == 'clip')}"
            np.testing.assert_allclose(read_audio(ROOT / turn.custom["anchor"])[0], clips[source][0][:8000], atol=1e-4)
    assert len(sessions) == 4 and all(own.turns[0].speaker != own.turns[1].speaker for own in sessions)


@pytest.mark.parametrize(
    ("samples", "message"), [(None, "no such file"), (np.zeros(9000), "is silent"), (np.ones(900) / 4, "lasts 0.06 s")]
)
def test_a_useless_anchor_is_named(tmp_path, samples, message):
    if samples is not None:
        write_audio(tmp_path / "wake.wav", samples)
    with pytest.raises(InputError, match=f"wake.wav: .*{message}"):
        read_anchor(tmp_path / "wake.wav")


def test_decoding_takes_the_anchor_from_the_option_the_table_or_the_turns_start(tmp_path):
    model = ROOT / "tests" / "stored" / "format1" / "anchored"
    for name, samples in {
        "turn": beeps(["GO", "STOP"]),
        "other": beeps(["左"], 1.2),
        "brief": beeps(["GO"])[:1700],
    }.items():
        write_audio(tmp_path / f"{name}.wav", samples)
    rows = [
        "own\tturn.wav\tA\ten\t\t",
        "same\tturn.wav\tA\ten\t\tturn.wav",
        "other\tturn.wav\tA\ten\t\tother.wav",
        "brief\tbrief.wav\tA\ten\t\t",
    ]
    (tmp_path / "utterances.tsv").write_text("\n".join(["id\taudio\tspeaker\tlanguage\ttext\tanchor", *rows]))
    run_script("utils/import_data.py", "table", ".", "data", cwd=tmp_path)

    def scores(*options):
        run_script("steps/decode.py", "--nj", "1", model, "data", "out", *options, cwd=tmp_path)
        return {turn.id: pieces[0].nbest[0].score for turn, pieces in read_decode_dir(tmp_path / "out")}

    plain, given = scores(), scores("--anchor", "other.wav")
    assert plain["own"] == pytest.approx(plain["same"], abs=1e-3) and abs(plain["own"] - plain["other"]) > 0.004
    assert given["own"] == pytest.approx(plain["other"], abs=1e-3) and np.isfinite(plain["brief"])
    assert "needs an anchor" in run_script("steps/export.py", model, tmp_path / "onnx", fails=True).stderr
