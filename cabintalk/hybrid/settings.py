"""Settings of hybrid systems."""

from typing import Annotated, Literal

import msgspec

from cabintalk.config import Count, NonNegative, Positive, Settings
from cabintalk.nn.settings import FrameNetworkSettings
from cabintalk.training.settings import TrainingSettings

Stage = Literal["monophone", "triphone", "lda-mllt", "fmllr"]
Input = Literal["fmllr", "logmel"]


class GmmSettings(Settings, frozen=True):
    until: Stage = "fmllr"  # the last stage; each starts from the alignments of the one before
    monophone_gaussians: Count = 1000
    pdfs: Count = 2500  # the most that the tree may have
    gaussians: Count = 15000
    least_frames: Count = 150  # of a pdf
    frames_per_gaussian: Count = 60  # the fewest, on average over a pdf
    iterations: Annotated[int, msgspec.Meta(ge=4)] = 24  # of each stage
    most_hours: Positive = 40.0  # of more speech a random part is used, as it is all held in memory


class NetworkSettings(Settings, frozen=True):
    inputs: Annotated[tuple[Input, ...], msgspec.Meta(min_length=1)] = ("fmllr", "logmel")
    network: FrameNetworkSettings = FrameNetworkSettings()
    noise: NonNegative = 0.0  # deviation of a random offset of each input, for each piece in training
    chunk_seconds: Annotated[float, msgspec.Meta(ge=0.1, le=10)] = 0.5  # of each piece
    training: TrainingSettings = TrainingSettings(epochs=8, batch_seconds=40)


class HybridSearchSettings(Settings, frozen=True):
    acoustic_scale: Positive = 0.08
    word_cost: Annotated[float, msgspec.Meta(ge=-20, le=20)] = 0.7
    beam: Positive = 13.0
    most_active: Count = 3000
    lattice_beam: Positive = 6.0
    nbest: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 50  # word sequences in each list, and in its lattice
    device: Literal["cpu", "cuda"] = "cpu"  # of the networks
