"""Multi-channel target-speaker VAD (MC-TS-VAD), for any number of microphones and of speakers.

N counts examples, K speakers, D microphones, T frames of the VAD and C the width. Inside, two frames are one.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from cabintalk.diarization.inputs import INPUT_CUES, MEL_BANDS
from cabintalk.diarization.settings import TsVadSettings
from cabintalk.nn.layers import Dropout


class Blstm(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.lstm, self.norm = nn.LSTM(width, width // 2, batch_first=True, bidirectional=True), nn.LayerNorm(width)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.lstm(self.norm(x).flatten(0, 1))[0].view(x.shape)


class TsVad(nn.Module):
    def __init__(self, embedding: int, settings: TsVadSettings) -> None:
        super().__init__()
        self.settings, width = settings, settings.width
        self.sound = nn.Sequential(nn.Linear(2 * MEL_BANDS, width), nn.ReLU(), nn.Linear(width, width))
        self.voice = nn.Linear(embedding, 2 * width, bias=False)  # fuses the embeddings into a scale and a shift
        self.cues, self.own_microphone = nn.Linear(2 * INPUT_CUES, width), nn.Parameter(torch.zeros(width))
        self.attention = nn.Linear(width, 1, bias=False)
        self.alone, self.together = Blstm(width), Blstm(width)
        self.rivals, self.dropout = nn.Linear(2 * width, width), Dropout(settings.dropout)
        self.output = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2))
        self.trust = nn.Parameter(torch.tensor(1.0))  # in clustering's decision, which the network corrects

    def logits(self, features: Tensor, voices: Tensor, cues: Tensor, nearest: Tensor) -> Tensor:
        """(N, K, T) for an even T, from (N, D, T, bands), (N, K, embedding), (N, K, cues, T) and (N, K)."""
        sound = self.sound(_paired(features / 4))[:, None]
        scale, shift = self.voice(voices)[:, :, None, None].chunk(2, dim=-1)
        told = self.cues(_paired(cues.mT))
        is_nearest = functional.one_hot(nearest, features.shape[1])[..., None, None]
        heard = (sound * (1 + scale) + (shift + is_nearest * self.own_microphone) + told[:, :, None]).relu()
        x = self.alone(told + self.dropout((self.attention(heard).softmax(2) * heard).sum(2)))  # across microphones
        x = self.together(x + self.dropout(self.rivals(torch.cat([x, _best_of_others(x)], dim=-1)).relu()))
        return self.output(x).flatten(2) + self.trust * cues[:, :, 0]

    def forward(
        self, features: Tensor, voices: Tensor, cues: Tensor, nearest: Tensor, targets: Tensor
    ) -> dict[str, Tensor]:
        if self.training:
            voices = voices * (torch.rand_like(voices[..., :1]) >= self.settings.voice_dropout)
        logits = self.logits(features, voices, cues, nearest).float()
        costs = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
        return {"loss": costs.mean(2).sum(), "wrong": ((logits > 0) != (targets > 0.5)).float().mean(2).sum()}


def _paired(frames: Tensor) -> Tensor:
    return frames.reshape(*frames.shape[:-2], -1, 2 * frames.shape[-1])


def _best_of_others(x: Tensor) -> Tensor:
    """For each speaker, the maximum over the others, and over a silent one who is always there."""
    best, second = torch.cat([x, torch.zeros_like(x[:, :1])], dim=1).topk(2, dim=1).values.chunk(2, dim=1)
    return torch.where(x == best, second, best)
