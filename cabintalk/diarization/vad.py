"""Voice activity on any number of microphones: how far each point stands out of the noise, in level and direction.

The quietest frames give the noise's spatial covariance, so road noise and rumble count for nothing however loud they
are. What the loudspeakers played is predicted from their references and taken away, be it music or speech.
F counts bins, D microphones and T frames of FRAME seconds.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cabintalk.data.audio import RATE, fit_length, to_samples
from cabintalk.data.manifests import Recording
from cabintalk.frontend.arrays import chunks, pad, windows
from cabintalk.frontend.channels import live_channels
from cabintalk.frontend.hermitian import adjoint, loaded, pack_form, packed_outer_products, squared_magnitude, unpack
from cabintalk.frontend.stft import Stft

STFT = Stft(np.hanning(641)[:-1], 320)
FRAME = STFT.shift / RATE
BAND = slice(6, 150)  # bins of 25 Hz
BLOCK_FRAMES = 3000  # that share one noise estimate
MOST_CHANNELS = 8
TWIN_DB = 25  # a lossy codec makes the two channels of mono sound differ by less
QUIET_SHARE = 0.15
QUIET_FRAMES = 11
NOISE_FLOOR = 3e-4  # of a bin's mean power; without noise, the faintest echo of a word would count as speech
LEVEL_REACH = 60  # frames on either side in which the noise shows its present level
MOST_SWELL = 6.0  # by which that may exceed the quietest frames'
SPEECH_SNR = 4.5  # of a point that is as likely speech as noise, on four microphones
PAUSE_FRAMES, PAUSE_SHARE = 25, 0.08
PEAK_MARGIN = 1.15  # of the threshold over the peaks in those pauses
ECHO_LAGS = (1, 6)  # frames by which the echo may lead and follow its reference
ECHO_LEFT = 0.15  # share of the echo that is taken to survive


class Heard(NamedTuple):
    outer: np.ndarray  # (F, D*D, T): each point's packed outer product, over its power in units of the noise
    noise: np.ndarray  # (F, D*D): the noise's packed covariance
    snr: np.ndarray  # (F, T): 1 in noise
    presence: np.ndarray  # (F, T): how likely the point is not noise


@dataclass(frozen=True)
class Microphones:
    """A session's live channels, heard a block at a time so that memory does not grow with its length."""

    recording: Recording
    references: Recording | None
    channels: list[int]

    @classmethod
    def of(cls, recording: Recording, references: Recording | None = None) -> "Microphones":
        size = min(recording.length, to_samples(2))
        starts = np.unique(np.linspace(0, recording.length - size, 1 + min(30, recording.length // size), dtype=int))
        live = live_channels(np.hstack([recording.load(start, start + size) for start in starts.tolist()]), TWIN_DB)
        kept = np.unique(np.linspace(0, len(live) - 1, MOST_CHANNELS).round().astype(int))
        return cls(recording, references, [recording.channels[live[index]] for index in kept])

    @property
    def frames(self) -> int:
        return -(-self.recording.length // STFT.shift)

    def blocks(self, multiple: int = 1) -> list[tuple[int, int]]:
        """Frames of about equal blocks, which start at multiples."""
        size = -(-self.frames // max(1, round(self.frames / BLOCK_FRAMES)) // multiple) * multiple
        return [(first, min(first + size, self.frames)) for first in range(0, self.frames, size)]

    def load(self, first: int, last: int) -> np.ndarray:
        """The samples (D, samples) of these frames."""
        return self.recording.load(first * STFT.shift, min(last * STFT.shift, self.recording.length), self.channels)

    def played(self, first: int, last: int) -> np.ndarray | None:
        """What the loudspeakers played in them, if that is known."""
        start, end = first * STFT.shift, min(last * STFT.shift, self.recording.length)
        return fit_length(self.references.load_available(start, end), end - start) if self.references else None

    def hear(self, block: tuple[int, int]) -> Heard:
        return hear(self.load(*block), self.played(*block))


def hear(audio: np.ndarray, references: np.ndarray | None = None) -> Heard:
    spectra, echo = _spectra(audio), None
    if references is not None and references.any():
        echo = _echo(spectra, _spectra(references))
        spectra -= echo
    bins, channels, frames = spectra.shape
    outer = np.empty((bins, channels**2, frames), np.float32)
    for chunk in chunks(spectra, bins, outer[0].nbytes):
        outer[chunk] = packed_outer_products(spectra[chunk])
    noise = _noise(outer, channels)
    inverse = np.linalg.inv(loaded(unpack(noise), 1e-4)) / channels
    snr = (pack_form(inverse)[:, None] @ outer)[:, 0].clip(1e-10)
    outer *= 1 / snr[:, None]
    if echo is not None:
        snr /= 1 + ECHO_LEFT * (echo.conj() * (inverse.astype(np.complex64) @ echo)).real.sum(1)
    snr /= _swell(snr)
    odds = np.minimum(snr / _threshold(snr, channels), 10)
    for _ in range(3):  # the eighth power: in loud noise one point in a hundred is speech, so noise must seldom pass
        odds *= odds
    return Heard(outer, noise, snr, 1 - 1 / (1 + odds))


def _spectra(audio: np.ndarray) -> np.ndarray:
    """At a peak of 1, whatever the recording's level."""
    peak = max(audio.max(), -audio.min()) or np.float32(1)
    return STFT.forward(audio, BAND)[..., : -(-audio.shape[1] // STFT.shift)] / peak


def _noise(outer: np.ndarray, channels: int) -> np.ndarray:
    power = outer[:, :channels].sum(1)
    levels, audible = running_mean(np.log(power + np.float32(1e-20)).mean(0), QUIET_FRAMES), power.any(0)
    quiet = audible & (levels <= np.quantile(levels[audible], QUIET_SHARE)) if audible.any() else ~audible
    noise = outer @ (quiet / quiet.sum()).astype(np.float32)
    noise[:, :channels] += NOISE_FLOOR / channels * power.mean(1, keepdims=True) + 1e-18
    return noise


def _swell(snr: np.ndarray) -> np.ndarray:
    """(T,): the noise's level over the estimate's, from the lowest that the spectrum sinks to near each frame."""
    levels = running_mean(np.log(snr[::2]).mean(0), 5)
    lowest = running_mean(windows(np.pad(levels, LEVEL_REACH, "edge"), 2 * LEVEL_REACH + 1).min(1), LEVEL_REACH + 1)
    return np.exp(lowest - np.quantile(levels, QUIET_SHARE / 2)).clip(1, MOST_SWELL).astype(np.float32)


def _threshold(snr: np.ndarray, channels: int) -> np.float32:
    """The SNR of a point that is as likely speech as not. It rises if the pauses have peaks, as with music."""
    steady = 1 + (SPEECH_SNR - 1) * 2 / channels**0.5
    peaks = running_mean(np.log(snr / steady).clip(0).mean(0), PAUSE_FRAMES)
    pauses = running_mean(peaks <= np.quantile(peaks, PAUSE_SHARE), PAUSE_FRAMES) > 0.2
    found = PEAK_MARGIN * np.quantile(snr[:, pauses], 0.998) if pauses.any() else steady
    return np.float32(np.clip(found, steady, MOST_SWELL * steady))


def _echo(spectra: np.ndarray, played: np.ndarray) -> np.ndarray:
    """Least squares in each bin, from the references' neighbouring frames. Far quicker than the front end's AEC."""
    echo, (lead, lag) = np.empty_like(spectra), ECHO_LAGS
    for chunk in chunks(spectra, len(spectra), (lead + lag + 1) * played[0].nbytes):
        taps = windows(pad(played[chunk], lag, lead), spectra.shape[2]).reshape(len(echo[chunk]), -1, spectra.shape[2])
        power = squared_magnitude(spectra[chunk]).sum(1, keepdims=True)
        weighted = adjoint(taps / (power + power.mean(2, keepdims=True) + np.float32(1e-20)))  # talkers count less
        filters = spectra[chunk] @ weighted @ np.linalg.inv(loaded(taps @ weighted, 1e-4)).astype(np.complex64)
        echo[chunk] = filters @ taps
    return echo


def running_mean(values: np.ndarray, width: int) -> np.ndarray:
    """Centred, along the last axis, whose ends repeat."""
    padded = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(width // 2 + 1, (width - 1) // 2)], "edge")
    sums = padded.cumsum(-1, dtype=np.float64)
    return ((sums[..., width:] - sums[..., :-width]) / width).astype(np.float32)
