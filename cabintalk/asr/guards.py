"""Guards against what attention decoders invent: text for noise, and loops."""

from collections.abc import Sequence

import numpy as np

from cabintalk.data.audio import RATE
from cabintalk.frontend.arrays import windows

FRAME = 512  # samples
BAND_EDGES = (8, 24, 48, 96, 192)  # bins: octaves or so from 250 Hz to 6 kHz
SPEECH_SWING_DB = 4.0
SHORTEST_JUDGED = 0.5  # seconds; a shorter clip may be one steady vowel
LONGEST_PHRASE = 40  # tokens
LOOP_TOKENS = 24  # a phrase repeated over fewer, such as a digit said four times, may be real


def is_steady(samples: np.ndarray) -> bool:
    """Whether no band's level moves as speech does, from one tenth of a second to another."""
    if len(samples) < SHORTEST_JUDGED * RATE:
        return False
    power = np.abs(np.fft.rfft(windows(samples, FRAME, FRAME // 2) * np.hanning(FRAME))) ** 2
    bands = np.add.reduceat(power, BAND_EDGES, axis=1)[:, :-1]
    levels = 10 * np.log10(windows(bands.T, 8).mean(-1) + 1e-20)
    return bool((levels.max(1) - np.percentile(levels, 20, axis=1)).max() < SPEECH_SWING_DB)


def without_loop(tokens: Sequence[int], ran_out: bool) -> list[int]:
    """The tokens with any loop cut to one repeat. A decoder that `ran_out` of length needs less proof of one."""
    for start in range(len(tokens)):
        for period in range(1, min(LONGEST_PHRASE, (len(tokens) - start) // 2) + 1):
            end = start + period
            while end < len(tokens) and tokens[end] == tokens[end - period]:
                end += 1
            repeats = (end - start) // period
            if ran_out and end == len(tokens) and repeats >= 2:
                return list(tokens[: start + period])
            if repeats >= 4 and end - start >= LOOP_TOKENS:
                return [*tokens[: start + period], *without_loop(tokens[start + repeats * period :], ran_out)]
    return list(tokens)
