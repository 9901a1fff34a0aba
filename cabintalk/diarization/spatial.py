"""Diarization by space: stretches of speech are clustered by their spatial covariances, and a mixture model with one
class for each cluster then says who talks in each frame, overlap included.

S counts stretches, K talkers, F bins, D microphones and T frames.
"""

import math
from typing import NamedTuple

import numpy as np

from cabintalk.diarization.clustering import cosine_likeness, unit_length
from cabintalk.diarization.vad import BAND, STFT, Heard
from cabintalk.frontend.cacgmm import frame_priors
from cabintalk.frontend.hermitian import adjoint, diagonal, loaded, pack, trace, unpack
from cabintalk.frontend.localise import localise

STRETCH = 20  # frames
SPEECH_SHARE = 0.006  # of a stretch's points that stand out of the noise
SIGNATURE_BINS = 96  # the lowest, as a moving head blurs short waves first
NOISE_ODDS = 3.0
BANDS = 3  # of a talker's level
CUES = 2 + BANDS  # numbers that describe a talker in a frame


class Stretches(NamedTuple):
    """Those that hold speech, in units of the noise's power."""

    starts: np.ndarray  # (S,) frames
    scatter: np.ndarray  # (S, F, D*D): the sum of the directions of the points that stand out
    mass: np.ndarray  # (S, F): how many do
    noise: np.ndarray  # (blocks, F, D*D)


class Talkers(NamedTuple):
    scatter: np.ndarray  # (F, K, D*D), each of unit trace
    nearest: list[int]  # microphone


def stretches_in(heard: Heard, first: int) -> Stretches:
    """`first` is the block's first frame in the session."""
    bins, size, frames = heard.outer.shape
    count = frames // STRETCH
    weights = heard.presence[:, : count * STRETCH].reshape(bins, count, STRETCH)
    kept = np.flatnonzero(weights.mean((0, 2)) > SPEECH_SHARE)
    points = heard.outer[..., : count * STRETCH].reshape(bins, size, count, STRETCH)
    scale = heard.noise[:, : math.isqrt(size)].sum(1, keepdims=True)
    scatter = np.einsum("fdst,fst->sfd", points, weights)[kept] / scale
    return Stretches(first + STRETCH * kept, scatter, weights.sum(2).T[kept], (heard.noise / scale)[None])


def signatures(stretches: Stretches) -> np.ndarray:
    """Unit vectors, whose cosine is about 0 between two places: each bin's covariance as the noise whitens it."""
    whitener = np.linalg.inv(np.linalg.cholesky(loaded(unpack(stretches.noise.mean(0)[:SIGNATURE_BINS]), 1e-3)))
    channels = whitener.shape[1]
    white = whitener[:, None] @ unpack(np.eye(channels**2)) @ adjoint(whitener)[:, None]
    white -= trace(white)[..., None, None] / channels * np.eye(channels)
    transform = pack(white, 2**0.5)  # inner products are then those of the matrices
    vectors = stretches.scatter[:, :SIGNATURE_BINS].swapaxes(0, 1) @ transform
    vectors /= stretches.mass.T[:SIGNATURE_BINS, :, None] + 1
    return unit_length(vectors.swapaxes(0, 1).reshape(len(stretches.starts), -1))


def same_place(vectors: np.ndarray, members: np.ndarray, size: int) -> np.ndarray:
    """How alike clusters are, by the signatures of `size` numbers a bin with which their vectors begin.

    In loud noise a stretch shows only a few harmonics, so clusters are also compared in the bins that both have.
    """
    vectors = unit_length(vectors[:, : SIGNATURE_BINS * size])
    sums = (members @ vectors).reshape(len(members), SIGNATURE_BINS, size)
    norms, flat = np.linalg.norm(sums, axis=2), sums.reshape(len(members), -1)
    return np.maximum(cosine_likeness(vectors, members), flat @ flat.T / (norms @ norms.T + 1e-20))


def talkers_of(stretches: Stretches, labels: np.ndarray) -> Talkers:
    members = (np.unique(labels)[:, None] == labels).astype(np.float32)
    scatter = np.tensordot(members, stretches.scatter, 1).swapaxes(0, 1) + stretches.noise.mean(0)[:, None]
    covariances = np.zeros((STFT.size // 2 + 1, *(inner := unpack(scatter)).shape[1:]), complex)
    covariances[BAND] = inner
    nearest = [localise(own).nearest for own in covariances.swapaxes(0, 1)]
    return Talkers(scatter / diagonal(inner).sum(-1, keepdims=True).astype(np.float32), nearest)


def spatial_evidence(heard: Heard, talkers: Talkers) -> np.ndarray:
    """(K, CUES, T): the share of the frame's bins in which a talker stands out, their prior, and band levels."""
    odds = NOISE_ODDS * (1 - heard.presence) + np.float32(1e-4)
    priors, masks = frame_priors(heard.outer, talkers.scatter, heard.noise, odds)
    return np.concatenate(
        [
            np.einsum("fkt,ft->kt", masks, heard.presence)[:, None] / len(masks),
            priors[:, None],
            band_levels(heard, masks),
        ],
        axis=1,
    )


def band_levels(heard: Heard, masks: np.ndarray) -> np.ndarray:
    """(K, BANDS, T), from masks (F, K, T)."""
    bands = zip(np.array_split(masks, BANDS), np.array_split(heard.snr, BANDS), strict=True)
    return np.log1p(np.stack([np.einsum("fkt,ft->kt", mask, snr) / len(snr) for mask, snr in bands], axis=1))
