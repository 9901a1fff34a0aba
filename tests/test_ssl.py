import pytest
import torch

from cabintalk.errors import InputError
from cabintalk.nn.settings import SslSettings
from cabintalk.nn.ssl import SslEncoder
from cabintalk.nn.ssl_files import ssl_folder
from cabintalk.pipelines.masked_prediction import TINY

LARGE = {"feat_extract_norm": "layer", "do_stable_layer_norm": True, "conv_bias": True}


@pytest.mark.parametrize("kind", ["wav2vec2", "hubert", "wavlm"])
@pytest.mark.parametrize("style", [{}, LARGE], ids=["base", "large"])
@torch.no_grad()
def test_a_padded_clip_gets_the_layers_that_transformers_gives_it_alone(kind, style):
    torch.manual_seed(0)
    encoder, samples = SslEncoder.untrained(TINY | style | {"model_type": kind}).eval(), torch.randn(2, 16000) * 0.1
    layers, lengths = encoder(samples, torch.tensor([8000, 16000]))
    alone = torch.nn.functional.layer_norm(samples[:1, :8000], [8000], eps=1e-7)
    expected = torch.stack(encoder.model(alone, output_hidden_states=True).hidden_states, dim=2)
    assert lengths[0] == expected.shape[1] and layers.shape[2] == 3
    torch.testing.assert_close(
        layers[:1, : lengths[0]], torch.nn.functional.layer_norm(expected, [64]), atol=2e-3, rtol=0
    )


def test_an_adapted_model_loads_with_fewer_layers_and_frozen(speaker_models):
    whole, first = (SslEncoder.pretrained(SslSettings(str(speaker_models / "tiny_ssl"), layers)) for layers in (0, 1))
    inputs = torch.randn(1, 8000), torch.tensor([8000])
    torch.testing.assert_close(first(*inputs)[0], whole(*inputs)[0][:, :, :2])
    assert not any(own.requires_grad for own in first.parameters())
    assert str(speaker_models) not in "".join(
        (speaker_models / "ssl" / own).read_text() for own in ("settings.yaml", "ssl.json")
    )


def test_what_is_no_ssl_model_is_refused(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "whisper"}')
    with pytest.raises(InputError, match="no SSL speech model"):
        ssl_folder(str(tmp_path))
