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
    if settings.frequency_warp:
        draws = torch.empty(len(features), device=features.device).uniform_(-1, 1)
        features = warp_mels(features, 1 + draws * settings.frequency_warp)
    if settings.time_warp:
        return warp_time(features, lengths, 1 + settings.time_warp * (2 * float(torch.rand(())) - 1), multiple)
    return features, lengths


def warp_mels(features: Tensor, factors: Tensor) -> Tensor:
    """Each clip read at its factor times each frequency, which shifts the upper mel bins and scales the lower ones."""
    bins = features.shape[2]
    mels = torch.linspace(0, 1, bins, device=features.device)
    sources = torch.log1p(torch.expm1(mels * MEL_SPAN) * factors[:, None]) / MEL_SPAN * (bins - 1)
    return features @ _interpolation(sources, bins)


def warp_time(features: Tensor, lengths: Tensor, speed: float, multiple: int) -> tuple[Tensor, Tensor]:
    frames = features.shape[1]
    sources = torch.arange(-(-int(frames / speed) // multiple) * multiple, device=features.device) * speed
    before = sources.long().clamp(max=frames - 2)
    warped = features[:, before].lerp(features[:, before + 1], (sources - before).clamp(max=1)[:, None])
    return warped, (lengths / speed).long()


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
