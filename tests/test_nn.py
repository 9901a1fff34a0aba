import pytest
import torch

from cabintalk.nn.encoder import Encoder
from cabintalk.nn.layers import Dropout
from cabintalk.nn.settings import EncoderSettings, SpecAugmentSettings
from cabintalk.nn.spec_augment import spec_augment, warp

SIZES = {"front_channels": 4, "width": 16, "layers": 2, "heads": 2, "feed_forward": 16, "gating_units": 16, "kernel": 7}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("streaming", [{}, {"chunk": 4, "causal": True}])
@pytest.mark.parametrize("backbone", ["conformer", "ebranchformer"])
@pytest.mark.parametrize(
    ("front", "lengths"), [("conv2d", [11, 199, 0]), ("gated", [11, 199, 0]), ("vgg", [13, 200, 1])]
)
def test_a_clip_has_the_same_states_alone_and_in_a_batch(streaming, backbone, front, lengths):
    encoder, features = (
        Encoder(80, EncoderSettings(front, backbone, **SIZES, **streaming)).eval(),
        torch.randn(3, 800, 80),
    )
    batched = encoder(features, torch.tensor([49, 800, 2]))
    with torch.no_grad():  # which also takes attention down its other path
        alone = encoder(features[:1, :49], torch.tensor([49]))
    assert batched.lengths.tolist() == lengths and len(batched.layers) == 2
    assert batched.states.isfinite().all()
    torch.testing.assert_close(batched.states[:1, : lengths[0]], alone.states, atol=1e-5, rtol=0)


def test_a_streaming_encoder_sees_nothing_after_its_chunk():
    encoder, features = Encoder(80, EncoderSettings(**SIZES, chunk=4, causal=True)).eval(), torch.randn(1, 99, 80)
    changed = features.clone()
    changed[:, 35:] += 1  # the first frame that output frame 7 does not cover
    before, after = (encoder(x, torch.tensor([99])).states[0] for x in (features, changed))
    assert torch.isclose(before, after, atol=1e-5).all(1).tolist() == [True] * 8 + [False] * 16


def test_dropout_has_its_rate_and_keeps_the_mean():
    kept = Dropout(0.2)(torch.ones(501, 401))
    assert float((kept == 0).float().mean()) == pytest.approx(0.2, abs=0.005)
    assert float(kept.mean()) == pytest.approx(1, abs=0.01)


def test_spec_augment_masks_within_each_clip_at_the_set_rate():
    lengths = torch.tensor([100, 1000] * 200)
    times = spec_augment(torch.ones(400, 1000, 1), lengths, SpecAugmentSettings(0, 0, 0.5, 10)) == 0
    assert not times[::2, 100:].any() and float(times.sum() / lengths.sum()) == pytest.approx(0.025, rel=0.1)
    bands = spec_augment(torch.ones(400, 1, 80), lengths, SpecAugmentSettings(1, 20, 0, 0)) == 0
    assert bands.sum((1, 2)).max() == 20 and float(bands.sum() / 400) == pytest.approx(10, rel=0.1)


def test_warps_move_a_peak_within_their_range():
    features = torch.zeros(200, 160, 80)
    features[:, 100:104, 60] = 1
    settings = SpecAugmentSettings(frequency_warp=0.1, time_warp=0.2)
    warped, lengths = warp(features, torch.full((200,), 150), settings, 16)
    assert warped.shape[1] % 16 == 0 and 125 <= lengths[0] <= min(187, warped.shape[1]) and lengths[0] != 150
    assert int(warped[0].sum(1).argmax()) == pytest.approx(101.5 * int(lengths[0]) / 150, abs=2.5)
    assert set(warped.sum(1).argmax(1).tolist()) == set(range(57, 64))
