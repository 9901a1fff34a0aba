"""One talker in noise: CGMM masks, refined by a first pass's words and by a ratio-mask model, and a beamformer."""

import numpy as np

from cabintalk.data.audio import to_samples
from cabintalk.frontend.arrays import Array, like, namespace, neighbour_mean, to_numpy
from cabintalk.frontend.beamform import apply_weights, covariances, max_snr_reference, mvdr
from cabintalk.frontend.blocks import Block, Turn
from cabintalk.frontend.cacgmm import masks_with_priors
from cabintalk.frontend.eigen import gev_weights, gsc_weights, postfiltered
from cabintalk.frontend.hermitian import squared_magnitude
from cabintalk.frontend.settings import EnhanceSettings
from cabintalk.frontend.stft import CGMM_STFT

CONTEXT = to_samples(2.0)
WORD_MARGIN = to_samples(0.05)
NOISE_QUANTILE, START_SNR = 0.25, 4.0  # a point this far above its bin's quiet frames starts as half speech
DOUBT = 0.01  # the least prior of either class, as words may be missed and the model may err


def one_talker(audio: Array, turn: Turn, block: Block, settings: EnhanceSettings) -> Array:
    """The samples of one of the block's turns, from its audio (D, samples). Other talkers count as noise."""
    if len(audio) == 1:
        return audio[0, turn.start : turn.end]
    first, last = max(0, turn.start - CONTEXT), min(audio.shape[1], turn.end + CONTEXT)
    spectra, cgmm = CGMM_STFT.forward(audio[:, first:last]), settings.cgmm
    turns = [own.within(first, last) for own in block.guide if own.speaker == turn.speaker and own.end > first]
    may_speak = like(_may_speak(turns, spectra.shape[2]), spectra, "float32")
    start = _by_level(spectra)
    mask = _mask(spectra, start * may_speak, 0 * start + may_speak / 2, cgmm.iterations)
    for _ in range(cgmm.irm_passes if cgmm.irm else 0):
        from cabintalk.frontend.ratio_mask import ratio_mask

        ratio = like(ratio_mask(cgmm.irm, _beam(spectra, mask, "mvdr", 1.0), settings.device), spectra) * may_speak
        mask = _mask(spectra, (mask * ratio) ** 0.5, ratio, cgmm.iterations)
    start, end = turn.start - first, turn.end - first
    output = _beam(spectra, mask, settings.method, cgmm.postfilter_floor)
    return CGMM_STFT.inverse(output[:, CGMM_STFT.frames(start, end)], start, end)


def _may_speak(turns: list[Turn], frames: int) -> np.ndarray:
    allowed = np.zeros(frames, bool)
    for turn in turns:
        for start, end in turn.words or [(turn.start, turn.end)]:
            allowed[CGMM_STFT.frames(start - WORD_MARGIN, end + WORD_MARGIN)] = True
    return allowed


def _by_level(spectra: Array) -> Array:
    """A first mask (F, T), which also settles that the first class is the talker's in every bin."""
    power = neighbour_mean(neighbour_mean(squared_magnitude(spectra).mean(1), axis=1), axis=0)
    quiet = like(np.quantile(to_numpy(power), NOISE_QUANTILE, axis=1, keepdims=True), power, "float32")
    share = power / (power + START_SNR * quiet + 1e-30)
    return share**2 / (share**2 + (1 - share) ** 2)


def _mask(spectra: Array, start: Array, prior: Array, iterations: int) -> Array:
    start, prior = (
        namespace(own).stack([own, 1 - own], 1) for own in (start.clip(1e-4, 1 - DOUBT), prior.clip(DOUBT, 1 - DOUBT))
    )
    return masks_with_priors(spectra, start, prior, iterations)[:, 0]


def _beam(spectra: Array, mask: Array, method: str, floor: float) -> Array:
    statistics = covariances(spectra, mask)
    reference = max_snr_reference(statistics)
    if method == "mvdr":
        return mvdr(spectra, statistics, reference)
    weights = (gev_weights if method == "gev" else gsc_weights)(statistics, reference)
    return (
        postfiltered(spectra, weights, statistics, floor)
        if method == "gsc-postfilter"
        else apply_weights(weights, spectra)
    )
