"""Encoding speech as it arrives."""

import torch
from torch import Tensor

from cabintalk.asr.model import AsrModel
from cabintalk.data.fbank import BINS
from cabintalk.errors import InputError
from cabintalk.nn.encoder import Encoded
from cabintalk.nn.fronts import REACH, STRIDE
from cabintalk.nn.layers import Past


class EncoderStream:
    """Gives, chunk by chunk, the states that the model gives for the whole clip. Each frame is computed once."""

    def __init__(self, model: AsrModel, context: Tensor | None = None) -> None:
        """`context` (1, embedding) is `model.context` of an anchor, for a model that follows one."""
        settings, encoder = model.settings, model.settings.encoder
        looks_ahead = settings.subtract_clip_mean or settings.ssl.model or settings.accent.enabled
        if not (encoder.chunk and encoder.causal) or encoder.front == "vgg" or looks_ahead:
            raise InputError(
                "streaming needs `encoder.chunk` and `encoder.causal`, and no VGG front, `subtract_clip_mean`, "
                "`ssl` or `accent`; train such a model"
            )
        if settings.needs_anchor and context is None:
            raise InputError("this model follows an anchor; give its context")
        self.model, self.more = model, {} if context is None else {"context": context}
        self.step, self.waiting = encoder.chunk * STRIDE, model.mean.new_zeros(0, BINS)
        self.past: Past = {}

    def feed(self, features: Tensor, is_last: bool = False) -> list[Encoded]:
        """The chunks, each a batch of one, that these next fbank frames (T, BINS) complete."""
        self.waiting, chunks = torch.cat([self.waiting, features]), []
        needed = self.step + REACH - STRIDE
        while len(self.waiting) >= (REACH if is_last else needed):
            window, self.waiting = self.waiting[None, :needed], self.waiting[self.step :]
            lengths = torch.tensor([window.shape[1]], device=window.device)
            with torch.inference_mode():
                chunks.append(self.model.encode(window, lengths, self.past, **self.more))
        return chunks
