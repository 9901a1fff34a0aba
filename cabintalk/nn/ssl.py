"""Self-supervised (SSL) speech models of transformers: wav2vec 2.0, HuBERT and WavLM."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from cabintalk.errors import InputError
from cabintalk.files import read_json, write_json
from cabintalk.nn.layers import length_mask
from cabintalk.nn.settings import SslSettings
from cabintalk.nn.ssl_files import SSL_CONFIG, SSL_KINDS, ssl_folder

# Skipped layers and the model's own masks would leave parameters without gradients, which DDP refuses.
PLAIN = {"layerdrop": 0.0, "mask_time_prob": 0.0, "mask_feature_prob": 0.0}


class SslEncoder(nn.Module):
    """Waveforms to the input of the first Transformer layer and the output of each, 50 times a second."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        self.width: int = model.config.hidden_size
        self.depth: int = model.config.num_hidden_layers + 1
        if model.config.do_stable_layer_norm:
            model.encoder.layer_norm.requires_grad_(False)  # it follows the last layer, whose own output is taken

    @classmethod
    def pretrained(cls, settings: SslSettings) -> "SslEncoder":
        folder, library = ssl_folder(settings.model), _transformers()
        config = library.AutoConfig.from_pretrained(folder, **PLAIN)
        config.num_hidden_layers = min(settings.layers or config.num_hidden_layers, config.num_hidden_layers)
        try:
            encoder = cls(library.AutoModel.from_pretrained(folder, config=config, dtype=torch.float32))
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(f"{folder}: unreadable weights ({str(error).splitlines()[0]}); fetch it again") from None
        return encoder.requires_grad_(False) if settings.frozen else encoder.train()

    @classmethod
    def untrained(cls, config: dict[str, Any]) -> "SslEncoder":
        if config.get("model_type") not in SSL_KINDS:
            raise InputError(f"an SSL configuration needs a `model_type` among {', '.join(SSL_KINDS)}")
        library = _transformers()
        return cls(library.AutoModel.from_config(library.AutoConfig.for_model(**config | PLAIN)))

    @classmethod
    def stored_in(cls, experiment: Path) -> "SslEncoder":
        """The shape alone: its weights are among the experiment's."""
        return cls.untrained(read_json(experiment / SSL_CONFIG, dict[str, Any]))

    def store_in(self, experiment: Path) -> None:
        config = json.loads(self.model.config.to_json_string(use_diff=False))
        write_json(experiment / SSL_CONFIG, {key: value for key, value in config.items() if key[0] != "_"})

    def output_length(self, samples: Any) -> Any:
        for kernel, stride in zip(self.model.config.conv_kernel, self.model.config.conv_stride, strict=True):
            samples = (samples - kernel) // stride + 1
        return samples

    def forward(self, samples: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """(N, samples) to (N, T, depth, width), and lengths. Padding changes no clip's states."""
        frames, lengths = self.local_frames(samples, lengths)
        return torch.stack(self.contextual(frames, lengths), dim=2), lengths

    def local_frames(self, samples: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """The convolutions, as matrix products on (N, T, C). transformers' own would let padding into a norm."""
        valid = length_mask(lengths, samples.shape[1])[..., None]
        x = _standardised(samples[..., None], valid)
        for number, layer in enumerate(self.model.feature_extractor.conv_layers):
            (kernel,), (stride,) = layer.conv.kernel_size, layer.conv.stride
            windows, weight = x.unfold(1, kernel, stride).transpose(2, 3).flatten(2), layer.conv.weight.mT.flatten(1)
            lengths, norm = (lengths - kernel) // stride + 1, getattr(layer, "layer_norm", None)
            if number == 0 and isinstance(norm, nn.GroupNorm):
                x = _group_normed(windows, weight, length_mask(lengths, windows.shape[1])[..., None], norm)
            else:
                x = functional.linear(windows, weight, layer.conv.bias)
                x = norm(x) if norm else x
            x = layer.activation(x)
        projected = self.model.feature_projection(x)
        return projected[0] if isinstance(projected, tuple) else projected, lengths.clamp(min=0)

    def contextual(self, frames: Tensor, lengths: Tensor) -> list[Tensor]:
        with self._recorded() as states:
            self.model.encoder(frames.clone(), attention_mask=length_mask(lengths.clamp(min=1), frames.shape[1]))
        return [functional.layer_norm(own.float(), own.shape[-1:]) for own in states]

    @contextmanager
    def _recorded(self) -> Iterator[list[Tensor]]:
        states: list[Tensor] = []
        layers = self.model.encoder.layers
        with ExitStack() as hooks:
            hooks.enter_context(layers[0].register_forward_pre_hook(lambda _, inputs: states.append(inputs[0])))
            for layer in layers:
                hook = layer.register_forward_hook(lambda _, __, y: states.append(y[0] if isinstance(y, tuple) else y))
                hooks.enter_context(hook)
            yield states


class LayerMix(nn.Module):
    """A learned mean of (N, T, depth, width) over the depth."""

    def __init__(self, depth: int) -> None:
        super().__init__()
        self.logits = nn.Parameter(torch.zeros(depth))

    def forward(self, layers: Tensor) -> Tensor:
        weights = self.logits.softmax(0).to(layers.dtype)
        return cast(Tensor, sum(layer * weight for layer, weight in zip(layers.unbind(2), weights, strict=True)))


def _standardised(x: Tensor, valid: Tensor) -> Tensor:
    count = valid.sum(1, keepdim=True).clamp(min=1)
    x = (x - (x * valid).sum(1, keepdim=True) / count) * valid
    return x * (x.square().sum(1, keepdim=True) / count + 1e-7).rsqrt()


def _group_normed(windows: Tensor, weight: Tensor, valid: Tensor, norm: nn.GroupNorm) -> Tensor:
    """Each channel standardised over a clip's frames. The few inputs' covariance gives every output's variance."""
    with torch.autocast(windows.device.type, enabled=False):
        count = valid.sum(1, keepdim=True).clamp(min=1)
        windows = (windows - (windows * valid).sum(1, keepdim=True) / count) * valid
        variance = ((weight @ (windows.mT @ windows / count)) * weight).sum(-1)
        scaled = weight.T * (norm.weight * (variance + norm.eps).rsqrt())[:, None]
        return torch.baddbmm(norm.bias, windows, scaled)


def _transformers() -> Any:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers
