"""A GMM-HMM system, and the directory that holds one. A frame classifier's directory holds its GMM's files too."""

import functools
import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cabintalk.errors import InputError
from cabintalk.files import load_arrays, read_json, save_arrays, write_json
from cabintalk.hybrid.features import projected, transformed
from cabintalk.hybrid.files import GMM, VOCABULARY, model_files
from cabintalk.hybrid.gmm import Mixtures, best_gaussians
from cabintalk.hybrid.graph import Graph
from cabintalk.hybrid.search import Acoustics, Pruning, search
from cabintalk.hybrid.transforms import fmllr
from cabintalk.hybrid.tree import STATES, UNKNOWN, Tree
from cabintalk.hybrid.vocabulary import Vocabulary

ALIGNING = Pruning(0.1, 8.0, 1000), Pruning(0.1, 60.0, 10_000)  # the second is for a turn that fails the first

Align = Callable[[Acoustics, np.ndarray], np.ndarray | None]  # from a clip's features to its pdfs


@dataclass(frozen=True)
class GmmHmm:
    vocabulary: Vocabulary
    tree: Tree
    acoustics: Acoustics
    projection: np.ndarray | None = None  # of spliced cepstra, by LDA and MLLT
    unadapted: Mixtures | None = None  # of an fMLLR system: the same Gaussians for features without a transform

    @classmethod
    def load(cls, folder: Path) -> "GmmHmm":
        model_files(folder)
        arrays = load_arrays(folder / GMM)

        def part(name: str, fields: Sequence[str]) -> list[np.ndarray]:
            return [arrays[f"{name}.{field}"] for field in fields]

        try:
            acoustics = Acoustics(Mixtures(*part("mixtures", Mixtures._fields)), arrays["staying"])
            unadapted = Mixtures(*part("unadapted", Mixtures._fields)) if "unadapted.means" in arrays else None
            tree = Tree(*part("tree", Tree._fields))
        except KeyError as error:
            raise InputError(f"{folder / GMM} lacks {error}; restore the file") from None
        vocabulary = read_json(folder / VOCABULARY, Vocabulary)
        if len(vocabulary.phones) != tree.questions.shape[1]:
            raise InputError(f"{folder}: {GMM} and {VOCABULARY} have different phones; restore them")
        return cls(vocabulary, tree, acoustics, arrays.get("projection"), unadapted)

    def save(self, folder: Path) -> None:
        parts = {"tree": self.tree, "mixtures": self.acoustics.mixtures, "unadapted": self.unadapted}
        arrays = {f"{name}.{key}": value for name, own in parts.items() if own for key, value in own._asdict().items()}
        projection = {} if self.projection is None else {"projection": self.projection}
        save_arrays(folder / GMM, arrays | {"staying": self.acoustics.staying} | projection)
        write_json(folder / VOCABULARY, self.vocabulary)

    @property
    def tying(self) -> str:
        """Equal for systems whose pdfs mean the same."""
        return hashlib.sha256(b"".join([" ".join(self.vocabulary.phones).encode(), *map(bytes, self.tree)])).hexdigest()

    def features(self, cepstra: Sequence[np.ndarray], aligners: Sequence[Align]) -> list[np.ndarray]:
        """Of one speaker's clips. An fMLLR system estimates their transform twice, each time from new alignments."""
        plain = adapted = [projected(own, self.projection) for own in cepstra]
        for mixtures in (self.unadapted, self.acoustics.mixtures) if self.unadapted else ():
            acoustics = self.acoustics._replace(mixtures=mixtures)
            found = [aligner(acoustics, own) for aligner, own in zip(aligners, adapted, strict=True)]
            adapted = self.adapted(plain, adapted, found, mixtures)
        return adapted

    def adapted(
        self,
        plain: Sequence[np.ndarray],
        earlier: Sequence[np.ndarray],
        alignments: Sequence[np.ndarray | None],
        chooser: Mixtures,
    ) -> list[np.ndarray]:
        """One speaker's `plain` features after fMLLR. `chooser` picks each frame's Gaussian on the `earlier` ones."""
        if not (known := [own for own in zip(plain, earlier, alignments, strict=True) if own[2] is not None]):
            return list(plain)
        frames, guide, pdfs = (np.concatenate(part) for part in zip(*known, strict=True))
        speech = self.tree.roots[pdfs] // STATES > UNKNOWN
        transform = fmllr(self.acoustics.mixtures, frames[speech], best_gaussians(chooser, guide[speech], pdfs[speech]))
        return [transformed(own, transform) for own in plain]


load_model = functools.cache(GmmHmm.load)  # once for all of a job's parcels


def align(graph: Graph, acoustics: Acoustics, frames: np.ndarray) -> np.ndarray | None:
    """Each frame's pdf, or None if even the wide beam finds no path."""
    found = (search(graph, acoustics, frames, False, pruning) for pruning in ALIGNING)
    return next((own.pdfs for own in found if own.is_whole), None)
