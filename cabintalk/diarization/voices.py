"""The fusion of several speaker models' embeddings, such as an i-vector and an x-vector on SSL features."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cabintalk.diarization.clustering import unit_length
from cabintalk.speaker.model import SpeakerModel


class Voices:
    def __init__(self, folders: Sequence[Path], device: str = "cpu") -> None:
        self.models = [(model.embedder(device), model.backend()) for model in map(SpeakerModel, folders)]
        self.size = sum(backend.projected(backend.mean[None]).shape[1] for _, backend in self.models)

    def __call__(self, clips: Sequence[np.ndarray], quick: bool = False) -> np.ndarray:
        """Each model's embedding at unit length, side by side. With `quick`, only the first model's."""
        models = self.models[:1] if quick else self.models
        return np.hstack([unit_length(backend.projected(embed(clips))) for embed, backend in models], dtype=np.float32)
