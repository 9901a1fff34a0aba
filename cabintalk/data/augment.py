"""Changes to waveforms."""

import numpy as np

from cabintalk.data.audio import RATE, resample


def power(audio: np.ndarray) -> float:
    return float(np.square(audio).mean(dtype=np.float64)) if audio.size else 0.0


def scaled_below(noise: np.ndarray, speech_power: float, snr_db: float) -> np.ndarray:
    """The noise, `snr_db` below the speech. If either is silent there is no ratio to set, and it is unchanged."""
    noise_power = power(noise)
    if noise_power == 0 or speech_power == 0:
        return noise
    return noise * (speech_power / noise_power / 10 ** (snr_db / 10)) ** 0.5


def change_speed(audio: np.ndarray, factor: float) -> np.ndarray:
    """Play `factor` times faster, pitch included."""
    return resample(audio, RATE * factor)
