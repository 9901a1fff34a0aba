"""Guided source separation (GSS): WPE, a cACGMM guided by who spoke when, and an MVDR beamformer per turn."""

from collections.abc import Callable, Sequence

import numpy as np

from cabintalk.frontend.beamform import mvdr
from cabintalk.frontend.blocks import Block, Group, Turn, join_pieces, plan_groups
from cabintalk.frontend.cacgmm import guided_masks
from cabintalk.frontend.channels import live_channels
from cabintalk.frontend.settings import GssSettings
from cabintalk.frontend.stft import frames_touching, istft, stft
from cabintalk.frontend.wpe import predictable_share, wpe

FRAMES_PER_MICROPHONE = 15  # the fewest that thinning may leave of a talker who is to be separated


def separate(audio: np.ndarray, turns: Sequence[Turn], settings: GssSettings | None = None) -> list[np.ndarray]:
    """The samples of each turn, separated from a session (D, samples) at 16 kHz."""
    settings = settings or GssSettings()
    for turn in turns:
        if not 0 <= turn.start < turn.end <= audio.shape[1]:
            raise ValueError(f"{turn} lies outside audio of shape {audio.shape}")
    separated: dict[int, np.ndarray] = {}
    for group in plan_groups(turns, audio.shape[1], settings.block, settings.context):
        outputs = separate_group(lambda start, end: audio[:, start:end], group, settings)
        separated.update(zip(group.turns, outputs, strict=True))
    return [separated[index] for index in range(len(turns))]


def separate_group(read: Callable[[int, int], np.ndarray], group: Group, settings: GssSettings) -> list[np.ndarray]:
    """The samples of the group's turns; `read(start, end)` gives the session's audio."""
    outputs = [separate_block(read(block.start, block.end), block, settings) for block in group.blocks]
    return outputs[0] if len(outputs) == 1 else [join_pieces([piece for (piece,) in outputs])]


def separate_block(audio: np.ndarray, block: Block, settings: GssSettings) -> list[np.ndarray]:
    audio = audio[live_channels(audio)]
    level = max(float(audio.max()), -float(audio.min())) or 1.0  # floors below assume samples near full scale
    spectra = stft(audio / level)
    if settings.dereverberate:
        is_reverberant = predictable_share(spectra, settings.reverberant_wpe) > settings.reverberant_above
        wpe(spectra, settings.reverberant_wpe if is_reverberant else settings.dry_wpe, out=spectra)
    speakers = list(dict.fromkeys(turn.speaker for turn in block.guide))
    activity = np.zeros((len(speakers) + 1, spectra.shape[-1]), bool)
    activity[-1] = True  # noise
    for turn in block.guide:
        activity[speakers.index(turn.speaker), frames_touching(turn.start, turn.end)] = True
    classes = [speakers.index(turn.speaker) for turn in block.targets]
    masks = guided_masks(spectra, activity, settings.iterations, _frames_to_fit(spectra, activity, classes, settings))
    outputs = []
    for turn, talker in zip(block.targets, classes, strict=True):
        frames = frames_touching(turn.start, turn.end)
        outputs.append(level * istft(mvdr(spectra[..., frames], masks[:, talker, frames]), turn.start, turn.end))
    return outputs


def _frames_to_fit(spectra: np.ndarray, activity: np.ndarray, classes: list[int], settings: GssSettings) -> np.ndarray:
    """Every n-th frame and all those of a talker who says little, leaving out digital silence."""
    chosen = np.arange(activity.shape[1]) % settings.stride == 0
    for active in activity[classes]:
        if active.sum() < FRAMES_PER_MICROPHONE * spectra.shape[1] * settings.stride:
            chosen |= active
    audible = spectra[len(spectra) // 8].any(0)
    return np.flatnonzero(chosen & audible if audible.any() else chosen)
