"""Clustering diarization: by space on an array, and by voice on one channel."""

import functools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

import numpy as np

from cabintalk.data.fbank import mfcc
from cabintalk.diarization import spatial
from cabintalk.diarization.clustering import cluster, cosine_likeness, unit_length
from cabintalk.diarization.settings import DiarizeSettings
from cabintalk.diarization.silero import speech_probability
from cabintalk.diarization.turns import decide, runs_of
from cabintalk.diarization.vad import Heard, Microphones, running_mean
from cabintalk.diarization.voices import Voices

KEPT_BYTES = 1 << 30  # of a session's analysis that wait for the second pass; the rest is heard again
VOICE_WEIGHT = 0.1  # of the embedding beside the spatial signature
WINDOW, HOP = 75, 25  # frames of the stretches that are clustered by voice
CEPSTRA = 20
SPEECH_ABOVE, NEVER_SPEECH = 0.3, 0.04  # Silero's probabilities
FAINT_SHARE = 0.02  # of a cluster's points that stand out of the noise
LEAST_ALONE = 0.2  # share of a talker's time
JUDGED_STRETCHES = 24  # of each cluster

Result = TypeVar("Result")


class Evidence(NamedTuple):
    cues: np.ndarray  # (speakers, spatial.CUES, T); the first of them scores the speaker's activity
    nearest: list[int]  # each speaker's microphone, among those that are heard


def first_pass(
    microphones: Microphones, settings: DiarizeSettings, voices: Voices | None, threads: int = 1
) -> Evidence:
    method = _by_space if len(microphones.channels) > 1 else _by_voice
    return method(microphones, settings, voices, threads)


def _by_space(microphones: Microphones, settings: DiarizeSettings, voices: Voices | None, threads: int) -> Evidence:
    blocks, kept = microphones.blocks(spatial.STRETCH), dict[tuple[int, int], Heard]()

    def survey(block: tuple[int, int]) -> spatial.Stretches:
        heard = microphones.hear(block)
        if heard.outer[..., 0].nbytes * block[1] < KEPT_BYTES:
            kept[block] = heard
        return spatial.stretches_in(heard, block[0])

    stretches = spatial.Stretches(*map(np.concatenate, zip(*_each(survey, blocks, threads), strict=True)))
    if not len(stretches.starts):
        return _nobody(microphones)
    vectors = spatial.signatures(stretches)
    if voices:
        spans = [(start, start + spatial.STRETCH) for start in stretches.starts.tolist()]
        embeddings = _embedded(microphones, spans, functools.partial(voices, quick=True))
        embeddings = unit_length(embeddings - embeddings.mean(0))  # what they share is the noise and the cabin
        vectors = np.hstack([(1 - VOICE_WEIGHT) ** 0.5 * vectors, VOICE_WEIGHT**0.5 * embeddings])
    alike = functools.partial(spatial.same_place, size=stretches.scatter.shape[2])
    labels = cluster(vectors, alike, settings.same_place, settings.speakers, rounds=2)
    talkers = spatial.talkers_of(stretches, labels)
    people = np.unique(labels) if settings.speakers else _people(microphones, stretches, labels, talkers)

    def attribute(block: tuple[int, int]) -> np.ndarray:
        return spatial.spatial_evidence(kept.pop(block) if block in kept else microphones.hear(block), talkers)[people]

    cues = np.concatenate(_each(attribute, blocks, threads), axis=2)
    own = list(range(len(cues))) if settings.speakers else _without_shadows(decide(cues[:, 0], settings.clustering))
    return Evidence(cues[own], [talkers.nearest[people[at]] for at in own])


def _without_shadows(activity: np.ndarray) -> list[int]:
    """Overlaps, or a turn of the head, can make a cluster that only ever talks while somebody else does."""
    kept = list(range(len(activity)))
    while len(kept) > 1:
        alone = (activity[kept] & (activity[kept].sum(0) == 1)).sum(1) / np.maximum(1, activity[kept].sum(1))
        if alone.min() >= LEAST_ALONE:
            break
        del kept[alone.argmin()]
    return kept


def _people(
    microphones: Microphones, stretches: spatial.Stretches, labels: np.ndarray, talkers: spatial.Talkers
) -> np.ndarray:
    """The clusters that get turns. Music and rattles also come from one place, and stay in the mixture model.

    Loud noise lowers Silero's probability for everybody, so a faint cluster is judged beside the best.
    """

    def probability(start: int, microphone: int) -> float:
        samples = microphones.load(max(0, start - spatial.STRETCH), start + spatial.STRETCH)[microphone]
        return float(speech_probability(samples)[-spatial.STRETCH :].mean())

    found = np.zeros(len(talkers.nearest))
    for label, microphone in enumerate(talkers.nearest):
        starts = stretches.starts[labels == label].tolist()
        found[label] = np.mean([probability(own, microphone) for own in starts[:: -(-len(starts) // JUDGED_STRETCHES)]])
    shares = np.bincount(labels, stretches.mass.mean(1)) / np.bincount(labels) / spatial.STRETCH
    is_outdone = (shares < FAINT_SHARE) & (found < found.max() - SPEECH_ABOVE)
    return np.flatnonzero((found > NEVER_SPEECH) & ~is_outdone)


def _by_voice(microphones: Microphones, settings: DiarizeSettings, voices: Voices | None, threads: int) -> Evidence:
    """Each frame goes to one speaker, so overlap is not found."""

    def spoken(block: tuple[int, int]) -> np.ndarray:
        return speech_cues(microphones.hear(block)) * (speech_probability(microphones.load(*block)[0]) > SPEECH_ABOVE)

    speech = np.concatenate(_each(spoken, microphones.blocks(), threads), axis=1)
    spans = list(_windows(runs_of(decide(speech[:1], settings.clustering)[0]).tolist()))
    if not spans:
        return _nobody(microphones)
    if voices:
        labels = cluster(_embedded(microphones, spans, voices), cosine_likeness, settings.same_voice, settings.speakers)
    else:
        labels = cluster(_cepstra(microphones, spans), _closeness, -settings.same_cepstra, settings.speakers)
    votes = np.zeros((labels.max() + 1, speech.shape[1]), np.float32)
    for (first, last), label in zip(spans, labels, strict=True):
        votes[label, first:last] += np.hamming(last - first)
    owners = running_mean(votes, HOP).argmax(0) == np.arange(len(votes))[:, None]
    return Evidence(speech * owners[:, None], [0] * len(votes))


def speech_cues(heard: Heard) -> np.ndarray:
    """(spatial.CUES, T), of whoever talks."""
    return np.vstack([share := heard.presence.mean(0), share, spatial.band_levels(heard, heard.presence[:, None])[0]])


def _nobody(microphones: Microphones) -> Evidence:
    return Evidence(np.zeros((0, spatial.CUES, microphones.frames), np.float32), [])


def _each(work: Callable[[tuple[int, int]], Result], blocks: list[tuple[int, int]], threads: int) -> list[Result]:
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, blocks))


def _windows(runs: Iterable[list[int]]) -> Iterator[tuple[int, int]]:
    for first, last in runs:
        starts = np.linspace(first, max(first, last - WINDOW), 1 + max(0, round((last - first - WINDOW) / HOP)))
        yield from ((start, min(last, start + WINDOW)) for start in starts.round().astype(int).tolist())


def _loudest(microphones: Microphones, span: tuple[int, int]) -> np.ndarray:
    audio = microphones.load(*span)
    return audio[np.diff(audio).var(1).argmax()]


def _embedded(
    microphones: Microphones, spans: list[tuple[int, int]], embed: Callable[[list[np.ndarray]], np.ndarray]
) -> np.ndarray:
    parts = (spans[first : first + 128] for first in range(0, len(spans), 128))
    return unit_length(np.vstack([embed([_loudest(microphones, span) for span in part]) for part in parts]))


def _cepstra(microphones: Microphones, spans: list[tuple[int, int]]) -> np.ndarray:
    """Each span's mean cepstrum over its louder half, centred, in units of how frames vary within a span."""
    means, scatter, count = [], np.eye(CEPSTRA - 1), 1
    for span in spans:
        cepstra = mfcc(_loudest(microphones, span), CEPSTRA, 30)
        loud = cepstra[cepstra[:, 0] >= np.median(cepstra[:, 0]), 1:]
        means.append(mean := loud.mean(0))
        scatter, count = scatter + (loud - mean).T @ (loud - mean), count + len(loud)
    return (means - np.mean(means, axis=0)) @ np.linalg.cholesky(np.linalg.inv(scatter / count))


def _closeness(vectors: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Minus the distance between clusters' means, less what chance adds to it in small clusters."""
    sizes = members.sum(1)
    means = members @ vectors / sizes[:, None]
    spread = np.square(vectors - members.T @ means).sum(1).mean() * WINDOW / HOP
    squares = np.square(means[:, None] - means).sum(2) - 2 * spread * (1 / sizes + 1 / sizes[:, None])
    return -np.sqrt(squares.clip(0))
