"""Training batches with a background talker and an anchor, mixed on the fly.

Mel energies of independent talkers add up, so stored fbank is mixed and no audio is read.
"""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from cabintalk.asr.settings import ModelSettings
from cabintalk.data.batching import Cut, Source
from cabintalk.data.fbank import BINS, FRAME_SHIFT
from cabintalk.errors import InputError
from cabintalk.nn.padding import pad_clips
from cabintalk.nn.spec_augment import warp_mels, warp_time
from cabintalk.seeding import rng_for

KEPT_CUTS = 32  # of each speaker, to draw backgrounds and anchors from
COLOUR_KNOTS = 6
SHARED_VOICE = 0.5  # of the batches: all talkers get the same changes, so that only their own voices tell them apart
MULTIPLE = 50  # of padded frames: mixtures have many lengths, and backends build a kernel for each
NATS_PER_DB = math.log(10) / 10


class Mixer:
    """Its draws depend on the batch's cuts alone, so models that train on one stream hear the same mixtures."""

    def __init__(self, model: ModelSettings, train: Sequence[Source], dev: Source) -> None:
        self.settings, self.warps = model.mixing, model.spec_augment
        self.cuts: defaultdict[str, list[Cut]] = defaultdict(list)
        for source in train:
            self._keep(source)
        self.talkers = sorted(self.cuts)  # who may be in the background
        self._keep(dev)
        if len(self.talkers) < 2:
            raise InputError(f"{train[0].folder}: mixing and anchoring need two speakers or more; label the speakers")

    def _keep(self, source: Source) -> None:
        known = set(self.cuts)
        for cut in source.cuts():
            if (name := _talker(cut)) not in known and len(self.cuts[name]) < KEPT_CUTS:
                self.cuts[name].append(cut)

    def __call__(self, cuts: Sequence[Cut]) -> dict[str, Tensor]:
        """The model's inputs, the `primary` talker alone and its `spans` in them, and the `anchors`."""
        rng = rng_for("mixture", *(cut.id for cut in cuts))
        # One shift and one speed serve a whole batch, which keeps its clips of similar length.
        shift = rng.uniform(0, 1.2) if rng.random() < self.settings.share else None
        speed = 1 + self.warps.time_warp * rng.uniform(-1, 1)
        shared = int(rng.integers(2**62)) if rng.random() < SHARED_VOICE else None
        mixed, primary, spans, anchors = zip(*(self._example(cut, shift, shared, rng) for cut in cuts), strict=True)
        both, lengths = warp_time(*pad_clips([*mixed, *primary]), speed, MULTIPLE)
        batch = {"features": both[: len(cuts)], "lengths": lengths[: len(cuts)], "primary": both[len(cuts) :]}
        batch["spans"] = (torch.tensor(spans) / speed).long()
        batch["anchors"], batch["anchor_lengths"] = pad_clips(anchors, MULTIPLE)
        return batch

    def _example(
        self, cut: Cut, shift: float | None, shared: int | None, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, tuple[int, int], np.ndarray]:
        settings, frames = self.settings, round(self.settings.anchor_seconds / FRAME_SHIFT)
        is_own_anchor = settings.anchor == "start"
        others = [] if is_own_anchor else [own for own in self.cuts[_talker(cut)] if own.id != cut.id] or [cut]
        clips = self._in_one_voice([cut, *(others[rng.integers(len(others))] for _ in others[:1])], shared, rng)
        primary, anchor = clips[0], clips[-1][:frames]
        if shift is None:
            return primary, primary, (0, len(primary)), anchor
        background = self._background(cut, primary, shared, rng)
        is_first = is_own_anchor or rng.random() < 0.5
        delay = round(shift * len(primary if is_first else background))
        start, other_start = (0, delay) if is_first else (delay, 0)
        end, other_end = start + len(primary), other_start + len(background)
        alone = np.tile(primary.min(0), (max(end, other_end), 1))  # a pause holds the quietest that was heard
        alone[start:end] = primary
        mixed = alone.copy()
        mixed[other_start:other_end] = np.logaddexp(alone[other_start:other_end], background)
        if rng.random() < settings.noisy_anchor:
            anchor = mixed[:frames] if is_own_anchor else np.logaddexp(anchor, np.resize(background, anchor.shape))
        return mixed, alone, (start, end), anchor

    def _background(self, cut: Cut, primary: np.ndarray, shared: int | None, rng: np.random.Generator) -> np.ndarray:
        """Another talker, for no longer than the primary one."""
        first, second = (self.talkers[at] for at in rng.choice(len(self.talkers), 2, replace=False))
        own = self.cuts[second if first == _talker(cut) else first]
        (background,) = self._in_one_voice([own[rng.integers(len(own))]], shared, rng)
        start = rng.integers(max(0, len(background) - len(primary)) + 1)
        gain = _level(primary) - _level(background) - NATS_PER_DB * rng.uniform(*self.settings.snr_db)
        return background[start : start + len(primary)] + np.float32(gain)

    def _in_one_voice(self, cuts: Sequence[Cut], shared: int | None, rng: np.random.Generator) -> list[np.ndarray]:
        """A talker's clips with one drawn vocal tract and microphone, which makes a new talker of them."""
        voice = rng if shared is None else np.random.default_rng(shared)
        factor = torch.tensor([1 + self.warps.frequency_warp * voice.uniform(-1, 1)])
        knots = voice.normal(0, self.settings.colour_db, COLOUR_KNOTS)
        colour = np.interp(np.linspace(0, COLOUR_KNOTS - 1, BINS), np.arange(COLOUR_KNOTS), knots)
        gains = NATS_PER_DB * (colour + rng.uniform(-1, 1, (len(cuts), 1)) * self.settings.gain_db)
        warped = (warp_mels(torch.from_numpy(cut.load_features())[None], factor)[0].numpy() for cut in cuts)
        return [own + gain for own, gain in zip(warped, gains.astype(np.float32), strict=True)]


def _talker(cut: Cut) -> str:
    return cut.label.speaker or cut.id


def _level(features: np.ndarray) -> float:
    return math.log(np.exp(features).mean())
