"""Settings of the trainer."""

from typing import Literal

from msgspec.structs import replace

from cabintalk.config import Count, NonNegative, Positive, Settings, Share, Whole


class TrainingSettings(Settings, frozen=True):
    seed: int = 0
    epochs: Count = 40
    batch_seconds: Positive = 200.0  # of audio in one batch on one process, padding included
    batches_per_update: Count = 1  # over all processes; raised to their number if it is less
    learning_rate: Positive = 1e-3  # the peak
    warmup: Share = 0.1  # share of the run over which the rate rises; it then falls to zero
    schedule: Literal["linear", "one-cycle"] = "linear"  # one-cycle rises and falls along half a cosine
    weight_decay: NonNegative = 0.01
    gradient_clip: Positive = 5.0
    precision: Literal["auto", "float32", "bfloat16"] = "auto"  # auto: bfloat16 where the hardware has it
    average_epochs: Count = 1  # the final weights are the mean of the last so many epochs'
    frozen: tuple[str, ...] = ()  # modules that do not learn, such as encoder.front
    loader_workers: Whole = 0  # processes that read batches ahead

    def deciding(self) -> "TrainingSettings":
        """Without what changes no result."""
        return replace(self, loader_workers=0)
