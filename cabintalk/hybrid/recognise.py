"""Decoding one speaker's clips: fMLLR from a first pass, then a search with the GMM or with an ensemble."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cabintalk.errors import InputError
from cabintalk.files import load_arrays, read_json
from cabintalk.hybrid.features import cepstra, log_mels
from cabintalk.hybrid.files import GMM, GRAPH, LABELS, NETWORK
from cabintalk.hybrid.graph import Graph
from cabintalk.hybrid.make_graph import Labels
from cabintalk.hybrid.model import GmmHmm
from cabintalk.hybrid.search import Acoustics, Found, Pruning, best_sequences, search
from cabintalk.hybrid.settings import HybridSearchSettings
from cabintalk.hybrid.tree import SILENCE, STATES, phone_starts

FIRST_SCALE, FIRST_BEAM = 0.07, 0.7  # the passes for fMLLR need less care than the last: a share of its beam
LEAST_POSTERIOR = 1e-20


class Sentence(NamedTuple):
    words: list[str]
    cost: float  # all that the search added up
    graph_cost: float  # the language model's and the pauses' part of it


class Heard(NamedTuple):
    spans: list[tuple[str, int, int]]  # the best path's words, with their first and past-the-last frames
    nbest: list[Sentence]


class HybridRecogniser:
    def __init__(self, graph: Path, models: Sequence[Path], settings: HybridSearchSettings) -> None:
        self.model, labels = GmmHmm.load(models[0]), read_json(graph / LABELS, Labels)
        if labels.tying != self.model.tying:
            raise InputError(f"{graph} was built for another model than {models[0]}; run steps/make_graph.py on it")
        for folder in models if len(models) > 1 else ():
            if not (folder / NETWORK).exists() or (folder / GMM).read_bytes() != (models[0] / GMM).read_bytes():
                raise InputError(f"{folder} cannot join an ensemble; give networks that were trained from one GMM")
        self.graph, self.spoken, self.settings = Graph(**load_arrays(graph / GRAPH)), labels.spoken, settings
        self.words, self.word_numbers = np.unique([word for word, _ in labels.spoken], return_inverse=True)
        self.networks = []
        if (models[0] / NETWORK).exists():
            from cabintalk.hybrid.classifier import Classifier
            from cabintalk.training.hardware import named_device

            device, pdfs = named_device(settings.device), len(self.model.tree.roots)
            self.networks = [Classifier.load(folder, pdfs).to(device) for folder in models]

    def __call__(self, clips: Sequence[np.ndarray]) -> list[Heard]:
        """No clip is shorter than a few frames."""
        settings = self.settings
        pruning = Pruning(
            settings.acoustic_scale, settings.beam, settings.most_active, settings.word_cost, settings.lattice_beam
        )
        frames: Iterable[np.ndarray] = self.model.features(cepstra(clips), [self._first_pass] * len(clips))
        if self.networks:
            frames = map(self.scores, frames, log_mels(clips))
        return [
            self._heard(search(self.graph, self.model.acoustics, own, bool(self.networks), pruning)) for own in frames
        ]

    def _first_pass(self, acoustics: Acoustics, frames: np.ndarray) -> np.ndarray:
        pruning = Pruning(FIRST_SCALE, FIRST_BEAM * self.settings.beam, self.settings.most_active // 2 + 1)
        return search(self.graph, acoustics, frames, False, pruning).pdfs

    def scores(self, adapted: np.ndarray, mels: np.ndarray) -> np.ndarray:
        """The log of the networks' mean posterior over their mean prior."""
        posteriors = sum(own.posteriors({"fmllr": adapted, "logmel": mels}).cpu().numpy() for own in self.networks)
        priors = sum(own.log_priors.exp().cpu().numpy() for own in self.networks)
        return np.log(np.maximum(posteriors / priors, LEAST_POSTERIOR))

    def _heard(self, found: Found) -> Heard:
        roots, spans, at = self.model.tree.roots[found.pdfs], [], 0
        edges = np.append(phone_starts(roots), len(roots))
        spoken = np.flatnonzero(roots[edges[:-1]] // STATES != SILENCE)
        for word, phones in (self.spoken[label] for label in found.labels):
            own, at = spoken[at : at + phones], at + phones  # a path that was cut short may lack its last phones
            spans.append(
                (word, int(edges[own[0]]), int(edges[own[-1] + 1])) if len(own) else (word, len(roots), len(roots))
            )
        sequences = best_sequences(
            self.graph, found, self.word_numbers, self.settings.nbest, self.settings.lattice_beam
        )
        return Heard(spans, [Sentence(self.words[words].tolist(), *costs) for words, *costs in sequences])
