"""Inside a training job: crops of prepared sessions for MC-TS-VAD, and the trainer."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import safetensors
import torch
from torch import Tensor

from cabintalk.data.crops import CropStream, crop_span
from cabintalk.diarization.network import TsVad
from cabintalk.diarization.settings import TsVadSettings
from cabintalk.diarization.train import FitJob, Prepared
from cabintalk.diarization.vad import FRAME
from cabintalk.files import load_arrays
from cabintalk.speaker.model import WEIGHTS
from cabintalk.training.hardware import joined_world
from cabintalk.training.trainer import Trainer
from cabintalk.training.weights import save_weights

Example = tuple[Prepared, int]  # a session, and the seed of a crop of it


@dataclass(frozen=True)
class SessionCrops:
    """A batch has one number of speakers and one of microphones, so nothing is padded."""

    sessions: Sequence[Prepared]
    settings: TsVadSettings

    @property
    def size(self) -> int:
        return self._crops().size

    def epoch(self, number: int) -> Iterator[list[Example]]:
        waiting: defaultdict[tuple[int, int], list[Example]] = defaultdict(list)
        for crop in (crop for batch in self._crops().epoch(number) for crop in batch):
            session = self.sessions[crop.clip]
            waiting[shape := (session.speakers, session.channels)].append((session, crop.seed))
            if len(waiting[shape]) == self.settings.batch_crops:
                yield waiting.pop(shape)
        yield from waiting.values()

    def collate(self, examples: Sequence[Example]) -> dict[str, Tensor]:
        crops = [self._load(*example) for example in examples]
        batch = {name: torch.from_numpy(np.stack([crop[name] for crop in crops])) for name in crops[0]}
        return {name: value if name == "nearest" else value.float() for name, value in batch.items()}

    def _load(self, session: Prepared, seed: int) -> dict[str, np.ndarray]:
        frames = 2 * round(self.settings.crop_seconds / FRAME / 2)
        start, end = crop_span(session.frames, frames, np.random.default_rng(seed))
        with safetensors.safe_open(session.file, "numpy") as file:
            parts = {name: file.get_slice(name)[start:end] for name in ("features", "cues", "targets")}
            whole = {name: file.get_tensor(name) for name in ("voices", "nearest")}
        timed = {name: np.resize(own, (frames, *own.shape[1:])) for name, own in parts.items()}
        return whole | {name: np.moveaxis(own, 0, 1 if name == "features" else -1) for name, own in timed.items()}

    def _crops(self) -> CropStream:
        seconds, crop = [session.frames * FRAME for session in self.sessions], self.settings.crop_seconds
        return CropStream(seconds, crop, crop * self.settings.batch_crops, self.settings.training.seed)


def fit(job: FitJob) -> None:
    settings = job.settings
    train, dev = SessionCrops(job.train, settings), SessionCrops(job.dev, settings)
    with joined_world() as world:
        torch.manual_seed(settings.training.seed)
        model = TsVad(load_arrays(job.train[0].file)["voices"].shape[1], settings)
        weights = Trainer(model, train.collate, settings.training, job.folder, job.scratch, world).fit(train, dev)
        if world.rank == 0:
            save_weights(job.folder / WEIGHTS, weights)
