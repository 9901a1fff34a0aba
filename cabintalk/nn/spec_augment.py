"""SpecAugment's masks and warps, drawn for a whole batch at once."""

import torch
from torch import Tensor

from cabintalk.data.fbank import FRAME_SHIFT
from cabintalk.nn.settings import SpecAugmentSettings

MEL_SPAN = 2.47  # log(1 + f / 700) at the top bin


def spec_augment(features: Tensor, lengths: Tensor, settings: SpecAugmentSettings) -> Tensor:
    """Zero bands and stretches of normalised features (N, T, bins)."""
    _, frames, bins = features.shape
    rate = settings.time_masks_per_second * FRAME_SHIFT
    counts = (lengths * rate + torch.rand(len(lengths), device=lengths.device)).floor()
    times = _masked(frames, lengths, counts, int(frames * rate) + 1, settings.time_width)
    sizes, counts = torch.full_like(lengths, bins), torch.full_like(lengths, settings.frequency_masks)
    bands = _masked(bins, sizes, counts, settings.frequency_masks, settings.frequency_width)
    return features.masked_fill(times[:, :, None] | bands[:, None, :], 0)


def warp(features: Tensor, lengths: Tensor, settings: SpecAugmentSettings, multiple: int) -> tuple[Tensor, Tensor]:
    """Features (N, T, bins) as another speaker might give them, and their lengths. T stays a `multiple`."""
    count, frames, bins = features.shape
    if settings.frequency_warp:
        # Scaling hertz shifts the upper mel bins and scales the lower ones.
        mels = torch.linspace(0, 1, bins, device=features.device)
        draws = torch.empty(count, 1, device=features.device).uniform_(-1, 1) * settings.frequency_warp
        sources = torch.log1p(torch.expm1(mels * MEL_SPAN) * (1 + draws)) / MEL_SPAN * (bins - 1)
        features = features @ _interpolation(sources, bins)
    if settings.time_warp:
        speed = 1 + settings.time_warp * (2 * float(torch.rand(())) - 1)
        lengths = (lengths / speed).long()
        sources = torch.arange(-(-int(frames / speed) // multiple) * multiple, device=features.device) * speed
        before = sources.long().clamp(max=frames - 2)
        features = features[:, before].lerp(features[:, before + 1], (sources - before).clamp(max=1)[:, None])
    return features, lengths


def _interpolation(sources: Tensor, size: int) -> Tensor:
    """(N, size, size): column j reads position `sources[n, j]`."""
    positions = torch.arange(size, device=sources.device)[:, None]
    return (1 - (sources.clamp(0, size - 1)[:, None] - positions).abs()).clamp(min=0)


def _masked(axis: int, sizes: Tensor, counts: Tensor, most: int, widest: int) -> Tensor:
    """(N, axis): the union of `counts` random spans within the first `sizes` positions of each row."""
    device = sizes.device
    width_draw, start_draw = torch.rand(2, len(sizes), most, device=device)
    widths = (width_draw * (widest + 1)).floor() * (torch.arange(most, device=device) < counts[:, None])
    starts = (start_draw * (sizes[:, None] - widths + 1)).floor()
    offsets = torch.arange(axis, device=device) - starts[..., None]
    return ((offsets >= 0) & (offsets < widths[..., None])).any(1)
