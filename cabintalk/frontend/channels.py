"""Finding the microphones that add nothing."""

import numpy as np

DEAD_DB = 60  # below the loudest channel
TWIN_DB = 40  # what is left of a channel once the others are subtracted, below the channel itself


def live_channels(audio: np.ndarray, twin_db: float = TWIN_DB) -> list[int]:
    """The channels of (D, samples) that are neither silent nor a copy or mix of earlier ones; at least one.

    Such channels make every covariance singular. Differencing first discounts offsets and rumble, which
    neighbouring microphones share almost exactly.
    """
    change = np.subtract(audio[:, 1::3], audio[:, :-1:3], dtype=np.float64)
    gram = change @ change.T
    energy = gram.diagonal().copy()
    live = []
    for channel in range(len(audio)):
        left = gram[channel, channel]
        if energy[channel] > energy.max() / 10 ** (DEAD_DB / 10) and left > energy[channel] / 10 ** (twin_db / 10):
            live.append(channel)
            gram = gram - np.outer(gram[channel], gram[channel]) / left
    return live or [0]
