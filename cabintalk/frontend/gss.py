"""Guided source separation (GSS): WPE, a cACGMM guided by who spoke when, and an MVDR beamformer per turn."""

from typing import NamedTuple

import numpy as np

from cabintalk.data.audio import to_samples
from cabintalk.frontend.arrays import Array, neighbour_mean, to_numpy
from cabintalk.frontend.beamform import (
    Covariances,
    covariances,
    max_snr_reference,
    mvdr,
    recursive_mvdr,
    weighted_statistics,
)
from cabintalk.frontend.blocks import Block, Turn
from cabintalk.frontend.cacgmm import guided_masks
from cabintalk.frontend.hermitian import squared_magnitude
from cabintalk.frontend.localise import Location, localise
from cabintalk.frontend.settings import GssSettings
from cabintalk.frontend.stft import GSS_STFT
from cabintalk.frontend.wpe import PROBE_BINS, predictable_share, wpe

LEAST_PAUSE = 0.02  # share of a block's frames
QUIET_SHARE = 0.15
FRAMES_PER_MICROPHONE = 15  # the fewest that thinning may leave of a talker who is to be separated


class Target(NamedTuple):
    """What the mixture model knows of one turn."""

    turn: Turn
    spectra: Array  # (F, D, T), of the turn's frames
    mask: Array  # (F, T)
    statistics: Covariances
    location: Location  # of its talker, from all their turns in the block


def gss(audio: Array, block: Block, settings: GssSettings) -> list[Array]:
    """The samples of each target in the block's audio (D, samples), whose peak is about 1."""
    return [_beamform(target, settings) for target in find_targets(audio, block, settings)]


def find_targets(audio: Array, block: Block, settings: GssSettings) -> list[Target]:
    spectra = GSS_STFT.forward(audio)
    if settings.dereverberate:
        is_reverberant = predictable_share(spectra, settings.reverberant_wpe) > settings.reverberant_above
        wpe(spectra, settings.reverberant_wpe if is_reverberant else settings.dry_wpe, out=spectra)
    speakers, activity = block.activity(GSS_STFT, spectra.shape[-1])
    activity = _with_noise_class(spectra, activity)
    classes = [speakers.index(turn.speaker) for turn in block.targets]
    masks = guided_masks(spectra, activity, settings.iterations, _frames_to_fit(spectra, activity[classes], settings))
    priors = masks.mean(-1)
    found, pooled = [], dict.fromkeys(classes, 0)
    for turn, talker in zip(block.targets, classes, strict=True):
        frames = GSS_STFT.frames(turn.start, turn.end)
        own, mask = spectra[..., frames], masks[:, talker, frames]
        mask = with_local_prior(mask, priors[:, talker, None]) if settings.local_prior else mask
        found.append((turn, own, mask, statistics := covariances(own, mask)))
        pooled[talker] += statistics.target * mask.sum(-1)[:, None, None]
    locations = {talker: localise(to_numpy(covariance)) for talker, covariance in pooled.items()}
    return [Target(*parts, locations[talker]) for parts, talker in zip(found, classes, strict=True)]


def with_local_prior(mask: Array, prior: Array) -> Array:
    """Reweigh a mask (F, T) by how far its mean over 9 bins and 3 frames departs from the talker's `prior` (F, 1).

    The mixture model judges each point alone, but speech comes in patches.
    """
    near = neighbour_mean(neighbour_mean(neighbour_mean(mask, axis=1), axis=0), axis=0, reach=3)
    target = mask * ((near + 1e-3) * (1.001 - prior)) ** 2
    return target / (target + (1 - mask) * ((1.001 - near) * (prior + 1e-3)) ** 2)


def _beamform(target: Target, settings: GssSettings) -> Array:
    turn, spectra, mask, statistics, location = target
    reference = location.nearest if settings.reference == "nearest" else max_snr_reference(statistics)
    if settings.beamformer == "wmpdr":
        statistics = weighted_statistics(spectra, mask, statistics)
    if settings.beamformer == "recursive-mvdr":
        step = to_samples(settings.recursive_step) // GSS_STFT.shift
        output = recursive_mvdr(spectra, mask, statistics, reference, step, settings.recursive_memory, settings.ban)
    else:
        output = mvdr(spectra, statistics, reference, settings.ban)
    if settings.mask_floor < 1:
        output *= mask.clip(settings.mask_floor)
    return GSS_STFT.inverse(output, turn.start, turn.end)


def _with_noise_class(spectra: Array, activity: np.ndarray) -> np.ndarray:
    """Add a last class that is always active.

    EM tells it from a talker only by frames that it has to itself. If the turns leave almost none, as in a
    clip of one utterance, the quietest frames become such.
    """
    if activity.any(0).mean() > 1 - LEAST_PAUSE:
        energy = to_numpy(squared_magnitude(spectra[PROBE_BINS]).sum((0, 1)))
        activity = activity & (energy >= np.quantile(energy, QUIET_SHARE))
    return np.vstack([activity, np.ones(activity.shape[1], bool)])


def _frames_to_fit(spectra: Array, wanted: np.ndarray, settings: GssSettings) -> np.ndarray:
    """Every n-th frame and all those of a wanted talker who says little, leaving out digital silence."""
    chosen = np.arange(wanted.shape[1]) % settings.stride == 0
    for active in wanted:
        if active.sum() < FRAMES_PER_MICROPHONE * spectra.shape[1] * settings.stride:
            chosen |= active
    audible = chosen & to_numpy(spectra[len(spectra) // 8]).any(0)
    return np.flatnonzero(audible if audible.any() else chosen)
