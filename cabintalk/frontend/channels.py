"""Finding the microphones that add nothing."""

import numpy as np

from cabintalk.frontend.hermitian import adjoint, diagonal, squared_magnitude
from cabintalk.frontend.stft import IVA_STFT

DEAD_DB = 60  # below the loudest channel
TWIN_DB = 40  # what is left of a channel once the others are subtracted, below the channel itself
WEAK_DB = 20  # below the typical channel, over the clip or in a dropout
DROPOUT_SHARE = 0.03  # of the frames
LEAST_COHERENCE = 0.3  # of the typical channel's
BAND = slice(4, 64)  # 125 Hz to 2 kHz, where neighbouring microphones hear much the same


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


def working_channels(audio: np.ndarray) -> list[int]:
    """Those of a compact array that are not far too weak, do not drop out, and hear what another does; at least one."""
    spectra = IVA_STFT.forward(audio, BAND)
    levels = 10 * np.log10(squared_magnitude(spectra).sum(0) + 1e-20)
    below = np.quantile(levels, 0.5, axis=0, method="higher") - levels
    covariance = (spectra @ adjoint(spectra)).astype(complex)
    power = diagonal(covariance) + 1e-30
    coherence = (squared_magnitude(covariance) / (power[:, :, None] * power[:, None])).mean(0)
    closest = (coherence - np.eye(len(audio))).max(1).clip(0)
    is_working = ((below > WEAK_DB).mean(1) < DROPOUT_SHARE) & (closest >= LEAST_COHERENCE * np.median(closest))
    return np.flatnonzero(is_working).tolist() or [int(below.mean(1).argmin())]
