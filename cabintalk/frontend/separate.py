"""From a session's microphones to the samples of each turn, by any method."""

from collections.abc import Callable, Sequence

import numpy as np

from cabintalk.data.audio import fit_length
from cabintalk.frontend.aec import cancel_echo
from cabintalk.frontend.arrays import to_device, to_numpy
from cabintalk.frontend.beamform import delay_and_sum
from cabintalk.frontend.blocks import Block, Group, Turn, join_pieces, plan_groups
from cabintalk.frontend.channels import live_channels, working_channels
from cabintalk.frontend.gss import find_targets, gss
from cabintalk.frontend.hermitian import squared_magnitude
from cabintalk.frontend.one_talker import one_talker
from cabintalk.frontend.settings import EnhanceSettings, IvaSettings
from cabintalk.frontend.stft import GSS_STFT, IVA_STFT

Read = Callable[[int, int], np.ndarray]  # from sample, to sample


def separate(
    audio: np.ndarray,
    turns: Sequence[Turn],
    settings: EnhanceSettings | None = None,
    references: np.ndarray | None = None,
) -> list[np.ndarray]:
    """The samples of each turn, from a session (D, samples) at 16 kHz and what its loudspeakers played."""
    settings = settings or EnhanceSettings()
    for turn in turns:
        if not 0 <= turn.start < turn.end <= audio.shape[1]:
            raise ValueError(f"{turn} lies outside audio of shape {audio.shape}")
    read_references = None if references is None else lambda start, end: references[:, start:end]
    separated: dict[int, np.ndarray] = {}
    for group in plan_groups(turns, audio.shape[1], settings.block, settings.context):
        outputs = separate_group(lambda start, end: audio[:, start:end], read_references, group, settings)
        separated.update(zip(group.turns, outputs, strict=True))
    return [separated[index] for index in range(len(turns))]


def separate_group(
    read: Read, read_references: Read | None, group: Group, settings: EnhanceSettings
) -> list[np.ndarray]:
    outputs = []
    for block in group.blocks:
        if settings.method == "seat-mic":
            outputs.append([_at_seat(read, block, turn) for turn in block.targets])
            continue
        audio = read(block.start, block.end).astype(np.float32, copy=False)
        live = live_channels(audio)
        if settings.is_for_one_talker if settings.drop_failed is None else settings.drop_failed:
            live = [live[row] for row in working_channels(audio[live])]
        audio = audio[live]
        audio -= audio.mean(1, keepdims=True)
        if read_references and settings.aec.enabled:
            audio = cancel_echo(
                audio, fit_length(read_references(block.start, block.end), audio.shape[1]), settings.aec
            )
        level = max(float(audio.max()), -float(audio.min())) or 1.0  # the methods' floors assume a peak of 1
        audio /= level
        outputs.append([level * samples for samples in _separate_block(audio, live, block, settings)])
    return outputs[0] if len(outputs) == 1 else [join_pieces([piece for (piece,) in outputs])]


def _separate_block(audio: np.ndarray, live: list[int], block: Block, settings: EnhanceSettings) -> list[np.ndarray]:
    if settings.method == "iva":
        return _iva(audio, live, block, settings.iva)
    on_device = to_device(audio, settings.device)
    if settings.method == "gss":
        return [to_numpy(samples) for samples in gss(on_device, block, settings.gss)]
    if settings.is_for_one_talker:
        return [to_numpy(one_talker(on_device, turn, block, settings)) for turn in block.targets]
    # The masks serve only to localise; the output is made from the microphones as they are.
    places = [(target.turn, target.location) for target in find_targets(on_device, block, settings.gss)]
    if settings.method == "select":
        return [audio[location.nearest, turn.start : turn.end] for turn, location in places]
    spectra = GSS_STFT.forward(audio)
    return [
        GSS_STFT.inverse(delay_and_sum(spectra[..., GSS_STFT.frames(start, end)], location.delays), start, end)
        for (_, start, end, *_), location in places
    ]


def _iva(audio: np.ndarray, live: list[int], block: Block, settings: IvaSettings) -> list[np.ndarray]:
    """A turn takes the output at its seat. With no seat known, it takes the one that follows its talker best."""
    from cabintalk.frontend.iva import auxiva  # SciPy's optimiser is slow to import

    sources = auxiva(IVA_STFT.forward(audio), settings.iterations, settings.stride)
    power = squared_magnitude(sources[len(sources) // 32 :]).sum(0)  # (D, T), above the rumble
    speakers, activity = block.activity(IVA_STFT, power.shape[1])
    # How far each output's power rises in a talker's turns. The 0.9 lets power decide if they never pause.
    follows = (activity - 0.9 * activity.mean(1, keepdims=True)) @ power.T
    outputs = []
    for speaker, start, end, seat, _ in block.targets:
        output = live.index(seat) if seat in live else follows[speakers.index(speaker)].argmax()
        outputs.append(IVA_STFT.inverse(sources[:, output, IVA_STFT.frames(start, end)], start, end))
    return outputs


def _at_seat(read: Read, block: Block, turn: Turn) -> np.ndarray:
    if turn.seat is None:
        raise ValueError(f"{turn} has no seat")
    return read(block.start + turn.start, block.start + turn.end)[turn.seat].astype(np.float32)
