"""Weights on disk, as safetensors: loading them runs no code."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import safetensors.torch
from torch import Tensor, nn

from cabintalk.errors import InputError
from cabintalk.files import replacing

Model = TypeVar("Model", bound=nn.Module)
log = logging.getLogger(__name__)


def save_weights(path: Path, weights: dict[str, Tensor]) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(safetensors.torch.save({name: value.cpu().contiguous() for name, value in weights.items()}))


def load_weights(path: Path) -> dict[str, Tensor]:
    try:
        return safetensors.torch.load_file(path)
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(f"{path}: unreadable as weights ({error}); copy the file again") from None


def load_into(model: Model, path: Path) -> Model:
    """The model with these weights, ready to run."""
    try:
        model.load_state_dict(load_weights(path))
    except RuntimeError:
        raise InputError(f"{path} does not fit the settings and units beside it; restore them") from None
    return model.eval()


def average_weights(paths: Sequence[Path]) -> dict[str, Tensor]:
    mean = load_weights(paths[0])
    for count, path in enumerate(paths[1:], 2):
        for name, value in load_weights(path).items():
            mean[name] = mean[name].lerp(value, 1 / count) if value.is_floating_point() else value
    return mean


def take_matching(model: nn.Module, weights: dict[str, Tensor]) -> None:
    """Start from those of `weights` whose name and shape the model has."""
    own = model.state_dict()
    matching = {name: value for name, value in weights.items() if name in own and own[name].shape == value.shape}
    if not matching.keys() & dict(model.named_parameters()):
        raise InputError("no initial weight fits this model; start from a model of the same sizes")
    model.load_state_dict(matching, strict=False)
    log.info("took %d of %d tensors from the initial weights", len(matching), len(own))
