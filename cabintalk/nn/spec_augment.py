"""SpecAugment's frequency and time masks, drawn for a whole batch at once."""

import torch
from torch import Tensor

from cabintalk.data.fbank import FRAME_SHIFT
from cabintalk.nn.settings import SpecAugmentSettings


def spec_augment(features: Tensor, lengths: Tensor, settings: SpecAugmentSettings) -> Tensor:
    """Zero bands and stretches of normalised features (N, T, bins)."""
    _, frames, bins = features.shape
    rate = settings.time_masks_per_second * FRAME_SHIFT
    counts = (lengths * rate + torch.rand(len(lengths), device=lengths.device)).floor()
    times = _masked(frames, lengths, counts, int(frames * rate) + 1, settings.time_width)
    sizes, counts = torch.full_like(lengths, bins), torch.full_like(lengths, settings.frequency_masks)
    bands = _masked(bins, sizes, counts, settings.frequency_masks, settings.frequency_width)
    return features.masked_fill(times[:, :, None] | bands[:, None, :], 0)


def _masked(axis: int, sizes: Tensor, counts: Tensor, most: int, widest: int) -> Tensor:
    """(N, axis): the union of `counts` random spans within the first `sizes` positions of each row."""
    device = sizes.device
    width_draw, start_draw = torch.rand(2, len(sizes), most, device=device)
    widths = (width_draw * (widest + 1)).floor() * (torch.arange(most, device=device) < counts[:, None])
    starts = (start_draw * (sizes[:, None] - widths + 1)).floor()
    offsets = torch.arange(axis, device=device) - starts[..., None]
    return ((offsets >= 0) & (offsets < widths[..., None])).any(1)
