"""Training curves, for the log and for TensorBoard."""

import logging
import time
from pathlib import Path

from torch import Tensor
from torch.utils.tensorboard import SummaryWriter

from cabintalk.training.hardware import World

REPORT_UPDATES = 50
log = logging.getLogger(__name__)


class Monitor:
    """Every process calls it alike; the first one writes."""

    def __init__(self, folder: Path, world: World, updates: int) -> None:
        self.world = world
        self.board = SummaryWriter(str(folder / "tensorboard"), purge_step=updates + 1) if world.rank == 0 else None
        self.sums: dict[str, Tensor] = {}
        self.examples, self.started, self.latest = 0, time.monotonic(), ""

    def __enter__(self) -> "Monitor":
        return self

    def __exit__(self, *_: object) -> None:
        if self.board:
            self.board.close()

    def add(self, update: int, losses: dict[str, Tensor], examples: int, rate: float) -> bool:
        """Take an update's summed losses. True when that made a new `latest`."""
        self.sums = {name: self.sums.get(name, 0) + value for name, value in losses.items()}
        self.examples += examples
        if update % REPORT_UPDATES:
            return False
        sums = self.world.sum({name: float(value) for name, value in self.sums.items()})
        means = {name: value / self.examples for name, value in sums.items()}
        self.latest = self._write("train", update, means | {"rate": rate})
        self.sums, self.examples = {}, 0
        log.info("update %d: %s", update, self.latest)
        return True

    def end_epoch(self, epoch: int, update: int, dev: dict[str, float]) -> None:
        losses = f"; dev: {self._write('dev', update, dev)}" if dev else ""
        log.info("epoch %d ended at %.0f s%s", epoch, time.monotonic() - self.started, losses)

    def _write(self, part: str, update: int, values: dict[str, float]) -> str:
        for name, value in values.items():
            if self.board:
                self.board.add_scalar(f"{part}/{name}", value, update)
        return ", ".join(f"{name} {value:.3g}" for name, value in values.items())
