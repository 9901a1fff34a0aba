"""Accent-ASR: fine units such as pinyin, and the speaker's voice, fused into the encoder's states.

Everything is computed from the audio, so decoding needs no transcript and no speaker label.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from cabintalk.asr.heads import CtcHead
from cabintalk.asr.settings import ModelSettings
from cabintalk.data.tokens import BLANK
from cabintalk.nn.attention import CrossAttention, sinusoids
from cabintalk.nn.blocks import TransformerBlock
from cabintalk.nn.encoder import Encoded
from cabintalk.nn.fronts import STRIDE
from cabintalk.nn.layers import Dropout, length_mask
from cabintalk.speaker.networks import SpeakerNetwork

TEMPERATURE = 0.1


class Fused(NamedTuple):
    states: Tensor  # (N, T, C)
    fine_log_probs: Tensor  # (N, T, fine units)
    fine_states: Tensor  # (N, T, C)


class SpeakerCues(nn.Module):
    """A frozen speaker network's frames and embedding, at the encoder's rate and width."""

    def __init__(self, network: SpeakerNetwork, width: int) -> None:
        super().__init__()
        self.network, sizes = network.requires_grad_(False), network.settings.network
        self.frame, self.segment = nn.Linear(sizes.pooled_channels, width), nn.Linear(sizes.embedding, width)

    def forward(self, features: Tensor, lengths: Tensor, frames: int) -> Tensor:
        voice, stride = self.network(features, lengths), self.network.first.stride
        centres = (torch.arange(frames, device=features.device) * STRIDE + STRIDE // 2) // stride
        places = torch.minimum(centres, (lengths[:, None] - 1).clamp(min=0) // stride)
        local = voice.frames.gather(1, places[..., None].expand(-1, -1, voice.frames.shape[2]))
        local, whole = (functional.layer_norm(own, own.shape[-1:]) for own in (local, voice.embedding))
        return self.frame(local) + self.segment(whole)[:, None]


class AccentFusion(nn.Module):
    def __init__(self, fine_vocabulary: int, settings: ModelSettings, speaker: SpeakerNetwork | None) -> None:
        super().__init__()
        sizes, width = settings.encoder, settings.encoder.width
        self.layer, self.head_size = (settings.accent.layer or -(-sizes.layers // 2)) - 1, width // sizes.heads
        self.ctc, self.embedding = CtcHead(fine_vocabulary, settings), nn.Embedding(fine_vocabulary, width)
        self.blocks = nn.ModuleList(TransformerBlock(sizes) for _ in range(settings.accent.layers))
        self.norm = nn.LayerNorm(width)
        self.asks_fine, self.asks_acoustic = CrossAttention(width, sizes.heads), CrossAttention(width, sizes.heads)
        self.compare = nn.Linear(width, width)
        self.speaker = SpeakerCues(speaker, width) if speaker else None
        output = nn.Linear(width, width)
        self.fusion = nn.Sequential(nn.Linear((3 + bool(speaker)) * width, width), nn.SiLU(), output)
        self.dropout = Dropout(sizes.dropout)
        for parameter in output.parameters():
            nn.init.zeros_(parameter)  # it starts as the plain encoder, and so can start from a plain model

    def forward(self, encoded: Encoded, allowed: Tensor, features: Tensor, feature_lengths: Tensor) -> Fused:
        acoustic, log_probs = encoded.states, self.ctc.log_probs(encoded.layers[self.layer])
        rotation = sinusoids(acoustic.shape[1], self.head_size, acoustic.device)
        fine = (log_probs.exp() @ self.embedding.weight).float()  # each frame's expected unit: the soft alignment
        for block in self.blocks:
            fine = block(fine, rotation, allowed)
        fine = self.norm(fine)
        parts = [
            acoustic,
            self.asks_fine(acoustic, self.asks_fine.remember(fine, rotation), allowed, rotation),
            fine + self.asks_acoustic(fine, self.asks_acoustic.remember(acoustic, rotation), allowed, rotation),
        ]
        if self.speaker:
            parts.append(self.speaker(features, feature_lengths, acoustic.shape[1]))
        return Fused(acoustic + self.dropout(self.fusion(torch.cat(parts, dim=-1))), log_probs, fine)

    def contrast(self, encoded: Encoded, fused: Fused) -> Tensor:
        """InfoNCE within each clip: a frame with a fine unit must pick its own sound among frames with other units."""
        units = fused.fine_log_probs.argmax(-1)
        valid = length_mask(encoded.lengths, units.shape[1])
        sounds, fine = (functional.normalize(own, dim=-1) for own in (self.compare(encoded.states), fused.fine_states))
        own_frame = torch.eye(units.shape[1], dtype=torch.bool, device=units.device)
        rivals = (units[:, :, None] != units[:, None]) & valid[:, None] | own_frame
        log_probs = ((fine @ sounds.mT).float() / TEMPERATURE).masked_fill(~rivals, -torch.inf).log_softmax(-1)
        return -(log_probs.diagonal(0, 1, 2) * (valid & (units != BLANK))).sum()
