"""Signal-to-distortion ratio, as BSS Eval defines it."""

import numpy as np
from scipy import fft, linalg


def sdr(reference: np.ndarray, estimate: np.ndarray, taps: int = 512) -> float:
    """In dB. Whatever a filter of `taps` can make of the reference counts as signal, the rest as distortion."""
    size = fft.next_fast_len(max(len(reference), len(estimate)) + taps)
    wanted, heard = (fft.rfft(signal.astype(np.float64), size) for signal in (reference, estimate))
    auto, cross = (fft.irfft(spectrum * wanted.conj(), size)[:taps] for spectrum in (wanted, heard))
    auto[0] *= 1 + 1e-10
    signal = max(float(cross @ linalg.solve_toeplitz(auto, cross)), 1e-30)
    distortion = max(float(np.square(estimate, dtype=np.float64).sum()) - signal, 1e-20)
    return float(10 * np.log10(signal / distortion))
