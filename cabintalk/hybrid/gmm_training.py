"""Viterbi training of a GMM-HMM: monophones, tied triphones, LDA+MLLT, and speaker adaptive training by fMLLR."""

import functools
import itertools
import logging
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple, TypeVar, get_args

import numpy as np

from cabintalk.errors import InputError
from cabintalk.hybrid.features import projected, spliced
from cabintalk.hybrid.gmm import Mixtures, accumulate, update
from cabintalk.hybrid.graph import sentence_graph
from cabintalk.hybrid.model import GmmHmm, align
from cabintalk.hybrid.search import Acoustics
from cabintalk.hybrid.settings import GmmSettings, Stage
from cabintalk.hybrid.transforms import lda, mllt
from cabintalk.hybrid.tree import SILENCE, STATES, Tree, contexts_of, grow_tree, pdfs_of
from cabintalk.hybrid.vocabulary import Vocabulary
from cabintalk.seeding import rng_for
from cabintalk.speaker.gmm import Statistics

GROWING = 0.75  # share of a stage's iterations over which the Gaussians multiply
TRANSFORM_ITERATIONS = (2, 4, 6, 12)  # that estimate MLLT or fMLLR anew
BLOCK_FRAMES = 1 << 18  # whose statistics one thread gathers; fixed, so that no sum depends on the threads
LDA_FRAMES = 1 << 21

Item = TypeVar("Item")
Result = TypeVar("Result")

log = logging.getLogger(__name__)


class Example(NamedTuple):
    id: str
    speaker: str
    words: list[str]
    cepstra: np.ndarray


def realigns(stage: Stage, iteration: int) -> bool:
    """A flat start needs new alignments much more often."""
    return iteration > 0 and (iteration % 7 == 0 if stage != "monophone" else iteration <= 10 or iteration % 3 == 0)


class GmmTraining:
    """Holds all frames in one array. A turn that fails to align sits out until it aligns again."""

    def __init__(self, examples: Sequence[Example], vocabulary: Vocabulary, settings: GmmSettings, threads: int):
        self.examples, self.settings, self.pool = examples, settings, ThreadPoolExecutor(threads)
        self.edges = np.cumsum([len(own.cepstra) for own in examples])[:-1]
        self.phones, self.rng = len(vocabulary.phones), rng_for("gaussians")
        self.model = GmmHmm(vocabulary, Tree.monophone(self.phones), _flat(self.phones * STATES))
        self.phone_graphs = [sentence_graph(own.words, vocabulary) for own in examples]
        self.plain = self.frames = self._projected()
        self.alignments: list[np.ndarray | None] = [_evenly(own, vocabulary) for own in examples]

    def run(self) -> GmmHmm:
        stages: Sequence[Stage] = get_args(Stage)
        for stage in stages[: stages.index(self.settings.until) + 1]:
            if stage == "lda-mllt":
                self._start_lda()
            if stage == "fmllr":
                self._adapt()
            if stage != "monophone":
                self._grow_tree()
            self._train(stage)
        if self.settings.until == "fmllr":
            unadapted = update(self.model.acoustics.mixtures, self._statistics(self.plain), 0, 1, self.rng)
            self.model = replace(self.model, unadapted=unadapted)
        return self.model

    @property
    def failed(self) -> list[str]:
        return [own.id for own, found in zip(self.examples, self.alignments, strict=True) if found is None]

    def _train(self, stage: Stage) -> None:
        settings, pdfs = self.settings, len(self.model.tree.roots)
        graphs = [own.in_context(self.model.tree) for own in self.phone_graphs]
        most = settings.monophone_gaussians if stage == "monophone" else settings.gaussians
        most = max(pdfs, min(most, len(self.frames) // settings.frames_per_gaussian))

        def realign() -> None:
            acoustics, pairs = self.model.acoustics, zip(graphs, np.split(self.frames, self.edges), strict=True)
            self.alignments = self._each(lambda pair: align(pair[0], acoustics, pair[1]), pairs)

        for iteration in range(settings.iterations):
            if realigns(stage, iteration):
                realign()
            if iteration in TRANSFORM_ITERATIONS and stage in ("lda-mllt", "fmllr"):
                self._rotate() if stage == "lda-mllt" else self._adapt()
            share = min(1, (iteration + 1) / (GROWING * settings.iterations))
            self._update(round(pdfs + share * (most - pdfs)) if iteration + 2 < settings.iterations else 0)
        realign()
        gaussians = len(self.model.acoustics.mixtures.means)
        log.info("%s: %d pdfs, %d Gaussians, %d turns not aligned", stage, pdfs, gaussians, len(self.failed))

    def _update(self, gaussians: int) -> None:
        statistics, size = self._statistics(self.frames), len(self.model.tree.roots)
        mixtures = update(
            self.model.acoustics.mixtures, statistics, gaussians, self.settings.frames_per_gaussian, self.rng
        )
        pdfs = self._aligned()[0]
        leaving = (np.bincount(pdfs[np.diff(pdfs, append=-1) != 0], minlength=size) + 1) / (
            np.bincount(pdfs, minlength=size) + 4
        )
        self.model = replace(self.model, acoustics=Acoustics(mixtures, np.log([1 - leaving, leaving]).T.copy()))

    def _statistics(self, counted: np.ndarray) -> Statistics:
        (pdfs, frames, counted), mixtures = self._aligned(self.frames, counted), self.model.acoustics.mixtures
        blocks = [slice(first, first + BLOCK_FRAMES) for first in range(0, len(pdfs), BLOCK_FRAMES)]
        parts = self.pool.map(lambda own: accumulate(mixtures, frames[own], pdfs[own], counted[own]), blocks)
        return functools.reduce(lambda total, part: Statistics(*map(np.add, total, part)), parts)

    def _grow_tree(self) -> None:
        roots, settings = self.model.tree.roots, self.settings
        ways = (list(map(self.model.vocabulary.for_training, own.words)) for own in self.examples)
        pairs = zip(self.alignments, ways, strict=True)
        contexts = [None if own is None else contexts_of(roots[own], words) for own, words in pairs]
        known = np.vstack([own for own in contexts if own is not None])
        tree = grow_tree(self._aligned(self.frames)[1], known, self.phones, settings.pdfs, settings.least_frames)
        self.alignments = [None if own is None else pdfs_of(tree, own) for own in contexts]
        self.model = replace(self.model, tree=tree, acoustics=_flat(len(tree.roots)))

    def _start_lda(self) -> None:
        both, step = zip(self.examples, self.alignments, strict=True), -(-len(self.frames) // LDA_FRAMES)
        pairs = [(own.cepstra, found) for own, found in both if found is not None][::step]
        frames, pdfs = np.vstack([spliced(own) for own, _ in pairs]), np.hstack([own for _, own in pairs])
        speech = self.model.tree.roots[pdfs] // STATES != SILENCE
        self.model = replace(self.model, projection=lda(frames[speech], pdfs[speech]))
        self.plain = self.frames = self._projected()

    def _rotate(self) -> None:
        assert self.model.projection is not None
        (pdfs, frames), (mixtures, staying) = self._aligned(self.frames), self.model.acoustics
        speech = self.model.tree.roots[pdfs] // STATES != SILENCE
        rotation = mllt(mixtures, frames[speech], pdfs[speech]).astype(np.float32)
        acoustics = Acoustics(mixtures._replace(means=mixtures.means @ rotation.T), staying)
        self.model = replace(self.model, acoustics=acoustics, projection=rotation @ self.model.projection)
        self.plain = self.frames = self.frames @ rotation.T

    def _adapt(self) -> None:
        """Examples come speaker by speaker."""
        clips = zip(
            self.examples,
            np.split(self.plain, self.edges),
            np.split(self.frames, self.edges),
            self.alignments,
            strict=True,
        )
        speakers = [list(zip(*own, strict=True)) for _, own in itertools.groupby(clips, lambda clip: clip[0].speaker)]
        mixtures = self.model.acoustics.mixtures
        found = self._each(lambda own: self.model.adapted(own[1], own[2], own[3], mixtures), speakers)
        self.frames = np.vstack(list(itertools.chain(*found)))

    def _projected(self) -> np.ndarray:
        return np.vstack([projected(own.cepstra, self.model.projection) for own in self.examples])

    def _aligned(self, *arrays: np.ndarray) -> list[np.ndarray]:
        """The pdfs of all aligned frames, and those rows of each array."""
        if not (found := [own for own in self.alignments if own is not None]):
            raise InputError("no turn could be aligned with its transcript; check that the texts belong to the audio")
        if len(found) < len(self.examples):
            kept = np.repeat([own is not None for own in self.alignments], [len(own.cepstra) for own in self.examples])
            arrays = tuple(own[kept] for own in arrays)
        return [np.concatenate(found), *arrays]

    def _each(self, work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """In threads, several items at a time."""
        source = iter(items)
        batches = iter(lambda: list(itertools.islice(source, 16)), [])
        return list(itertools.chain(*self.pool.map(lambda batch: list(map(work, batch)), batches)))


def _flat(pdfs: int) -> Acoustics:
    return Acoustics(Mixtures.single(pdfs), np.log(np.tile([0.75, 0.25], (pdfs, 1))))


def _evenly(example: Example, vocabulary: Vocabulary) -> np.ndarray | None:
    """The flat start: the quiet ends are silence, and each word's first pronunciation shares the rest."""
    level, frames = example.cepstra[:, 0], len(example.cepstra)
    phones = [phone for word in example.words for phone in vocabulary.for_training(word)[0]]
    if frames < STATES * (len(phones) + 2):
        return None
    loud = np.flatnonzero(level >= np.percentile(level, [10, 90]).mean())
    first, last = max(STATES, loud[0]), min(frames - STATES, loud[-1])
    first, last = (first, last) if last - first >= STATES * len(phones) else (STATES, frames - STATES)
    parts = ([SILENCE], first), (phones or [SILENCE], last - first), ([SILENCE], frames - last)
    states = [(np.add.outer(np.array(own) * STATES, range(STATES)).ravel(), size) for own, size in parts if size > 0]
    return np.concatenate([own[np.arange(size) * len(own) // size] for own, size in states]).astype(np.int32)
