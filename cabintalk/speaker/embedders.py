"""Clips to embeddings with a speaker network."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from cabintalk.data.audio import to_samples
from cabintalk.data.crops import LONGEST_CLIP
from cabintalk.data.pauses import split_at_pauses
from cabintalk.nn.padding import length_batches, pad_clips
from cabintalk.nn.ssl import SslEncoder
from cabintalk.speaker.features import speaker_frames
from cabintalk.speaker.model import WEIGHTS, Embedder
from cabintalk.speaker.networks import SpeakerNetwork
from cabintalk.speaker.settings import SpeakerSettings
from cabintalk.training.hardware import has_bfloat16, named_device
from cabintalk.training.weights import load_into

BATCH_FRAMES = {"cpu": 4000, "cuda": 60_000}
SSL_BATCH_SAMPLES = {"cpu": to_samples(8), "cuda": to_samples(200)}  # its first layers soon leave a CPU's cache


def load_network(folder: Path, settings: SpeakerSettings) -> SpeakerNetwork:
    ssl = SslEncoder.stored_in(folder) if settings.features.kind == "ssl" else None
    return load_into(SpeakerNetwork(settings, ssl), folder / WEIGHTS)


class NetworkEmbedder(Embedder):
    def __init__(self, folder: Path, settings: SpeakerSettings, device: str) -> None:
        self.settings, self.device = settings, named_device(device)
        self.network = load_network(folder, settings).to(self.device)

    def __call__(self, clips: Sequence[np.ndarray]) -> np.ndarray:
        """A long clip gets the mean of its pieces, by their lengths."""
        spans = [split_at_pauses(clip, to_samples(LONGEST_CLIP)) for clip in clips]
        pieces = [clip[start:end] for clip, own in zip(clips, spans, strict=True) for start, end in own]
        frames = [speaker_frames(piece, self.settings.features) for piece in pieces]
        weights = np.array([[len(piece) + 1] for piece in pieces], np.float32)
        firsts = np.cumsum([0, *map(len, spans[:-1])])
        return np.add.reduceat(self.from_frames(frames) * weights, firsts) / np.add.reduceat(weights, firsts)

    def from_frames(self, clips: Sequence[np.ndarray]) -> np.ndarray:
        if self.network.ssl and clips[0].ndim == 1:
            step = 64  # clips whose layers are held at once
            parts = (ssl_layers(self.network.ssl, clips[at : at + step]) for at in range(0, len(clips), step))
            return np.vstack([self.from_frames(part) for part in parts])

        def embed(inputs: Tensor, lengths: Tensor) -> list[Tensor]:
            return list(self.network(inputs, lengths).embedding)

        return np.array(_in_batches(embed, clips, BATCH_FRAMES[self.device.type], 16, self.device))


def ssl_layers(ssl: SslEncoder, clips: Sequence[np.ndarray]) -> list[np.ndarray]:
    """(T, depth, width) for each waveform."""
    device = next(ssl.parameters()).device

    def layers(samples: Tensor, lengths: Tensor) -> list[Tensor]:
        states, lengths = ssl(samples, lengths)
        return [own[:length] for own, length in zip(states, lengths.tolist(), strict=True)]

    with torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device)):
        return _in_batches(layers, clips, SSL_BATCH_SAMPLES[device.type], 3200, device)


@torch.no_grad()
def _in_batches(
    run: Callable[[Tensor, Tensor], list[Tensor]],
    clips: Sequence[np.ndarray],
    budget: int,
    multiple: int,
    device: torch.device,
) -> list[np.ndarray]:
    results: dict[int, np.ndarray] = {}
    for batch in length_batches(list(map(len, clips)), budget):
        inputs, lengths = pad_clips([clips[index] for index in batch], multiple)
        outputs = run(inputs.to(device), lengths.to(device))
        results.update(zip(batch, (output.float().numpy(force=True) for output in outputs), strict=True))
    return [results[index] for index in range(len(clips))]
