"""The training loop."""

import itertools
import logging
import math
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, Dataset

from cabintalk.errors import InputError
from cabintalk.files import replacing, write_lines
from cabintalk.jobs.step import STATUS
from cabintalk.nn.layers import Scheduled
from cabintalk.seeding import seed_for
from cabintalk.training.hardware import World, describe_software, has_bfloat16
from cabintalk.training.monitor import Monitor
from cabintalk.training.settings import TrainingSettings
from cabintalk.training.stopping import stop_requests
from cabintalk.training.weights import average_weights, save_weights

CHECKPOINT_SECONDS = 600
THREADED_PARAMETERS = 200_000  # a smaller model gains nothing from threads, and on a busy machine loses much
log = logging.getLogger(__name__)

Batch = dict[str, Tensor]
Collate = Callable[[Sequence[Any]], Batch]


class Stream(Protocol):
    """Batches of examples, not yet loaded. The same epoch number always gives the same batches."""

    @property
    def size(self) -> int:
        """Examples in an epoch."""

    def epoch(self, number: int) -> Iterator[Sequence[Any]]: ...


@dataclass
class Position:
    epoch: int = 0
    batches: int = 0  # of this epoch that are done, over all processes
    examples: int = 0  # likewise
    updates: int = 0  # of the whole run


class Share(NamedTuple):
    """One process's part of an update."""

    batches: list[tuple[int, Batch]]  # with their places in the epoch
    examples: list[Sequence[Any]]  # of each
    idle: bool  # the epoch's last update had no batch for this process: it repeats one, at no weight
    total_batches: int  # over all processes
    total_examples: int


class Trainer:
    """Trains a module whose `forward(**batch)` returns named losses, each summed over the batch's examples.

    The one named `loss` is minimised. Random draws are seeded by a batch's place in the run, so a resumed
    run equals an unbroken one, and any number of processes gives the same update.
    """

    def __init__(
        self,
        model: nn.Module,
        collate: Collate,
        settings: TrainingSettings,
        folder: Path,
        scratch: Path,
        world: World,
    ) -> None:
        self.model, self.collate, self.settings = model.to(world.device), collate, settings
        self.folder, self.scratch, self.world = folder, scratch, world
        for name in settings.frozen:
            _submodule(model, name).requires_grad_(False)
        self.frozen = [module for module in model.modules() if _is_frozen(module)]
        self.scheduled = [module for module in model.modules() if isinstance(module, Scheduled)]
        self.parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
        if not self.parameters:
            raise InputError("`frozen` leaves nothing to train; name fewer modules")
        if sum(parameter.numel() for parameter in model.parameters()) < THREADED_PARAMETERS:
            torch.set_num_threads(1)
        groups = [
            {"params": [p for p in self.parameters if p.dim() > 1], "weight_decay": settings.weight_decay},
            {"params": [p for p in self.parameters if p.dim() <= 1], "weight_decay": 0.0},
        ]
        self.optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)
        self.bfloat16 = has_bfloat16(world.device) if settings.precision == "auto" else settings.precision == "bfloat16"
        self.position = self._restore()
        self.parallel = DistributedDataParallel(model, broadcast_buffers=False) if world.size > 1 else None

    def fit(self, train: Stream, dev: Stream | None = None, largest: Sequence[Any] = ()) -> dict[str, Tensor]:
        """Train to the last epoch, and return the averaged weights. The `largest` batch is tried first."""
        size = sum(parameter.numel() for parameter in self.parameters) / 1e6
        log.info(
            "%s, %d processes, %s",
            describe_software(self.world.device),
            self.world.size,
            "bfloat16" if self.bfloat16 else "float32",
        )
        log.info("%.2f million trained parameters, %d examples an epoch", size, train.size)
        if largest:
            self._try(largest)
        epochs = self.settings.epochs
        kept = [self.scratch / f"epoch-{epoch + 1}.safetensors" for epoch in range(epochs)]
        kept = kept[-self.settings.average_epochs :]
        with Monitor(self.folder, self.world, self.position.updates) as monitor:
            while (epoch := self.position.epoch) < epochs:
                self._train_epoch(train, monitor)
                monitor.end_epoch(epoch + 1, self.position.updates, self.evaluate(dev) if dev else {})
                self.position = Position(epoch + 1, updates=self.position.updates)
                if self.world.rank == 0 and epochs - epoch <= len(kept):
                    save_weights(kept[epoch - epochs], self.model.state_dict())
                self._checkpoint()
        self.world.barrier()
        return average_weights(kept)

    def evaluate(self, stream: Stream) -> dict[str, float]:
        """Mean losses. Each batch goes to one process, and no process waits on another until the end."""
        self.model.eval()
        for scheduled in self.scheduled:
            scheduled.progress = 1.0
        totals: Counter[str] = Counter()
        with torch.no_grad():
            for examples in itertools.islice(stream.epoch(0), self.world.rank, None, self.world.size):
                losses = self._losses(self.model, self.collate(examples))
                totals.update({name: float(value) for name, value in losses.items()} | {"examples": len(examples)})
        sums = self.world.sum(dict(totals))
        examples_seen = sums.pop("examples")
        return {name: value / examples_seen for name, value in sums.items()}

    def _try(self, examples: Sequence[Any]) -> None:
        """So that a batch that does not fit stops the run now, and not hours into it. Nothing is learned."""
        buffers = [buffer.clone() for buffer in self.model.buffers()]
        self._start_training()
        try:
            loss = self._losses(self.model, self.collate(examples))["loss"]
            torch.autograd.grad(loss, self.parameters, allow_unused=True)
        except torch.OutOfMemoryError:
            raise InputError(
                "the largest batch does not fit; lower `batch_seconds`, and raise `batches_per_update`"
            ) from None
        for buffer, earlier in zip(self.model.buffers(), buffers, strict=True):
            buffer.copy_(earlier)

    def _start_training(self) -> None:
        self.model.train()
        for module in self.frozen:
            module.eval()

    def _train_epoch(self, stream: Stream, monitor: Monitor) -> None:
        """Told to stop, it saves after the update in hand, or before it if that fails as the other processes end."""
        self._start_training()
        with stop_requests() as asked:
            try:
                for _ in self._updates(stream, monitor):
                    if asked.is_set():
                        break
            except RuntimeError:
                if not asked.is_set():
                    raise
            if asked.is_set():
                self._checkpoint()
                log.info("saved after update %d, as the job is being stopped", self.position.updates)
                raise KeyboardInterrupt

    def _updates(self, stream: Stream, monitor: Monitor) -> Iterator[None]:
        position, saved = self.position, time.monotonic()
        for share in self._shares(stream):
            done = (
                position.epoch + (position.examples + share.total_examples / 2) / stream.size
            ) / self.settings.epochs
            rate = learning_rate(done, self.settings)
            for scheduled in self.scheduled:
                scheduled.progress = done
            losses = self._update(share, rate)
            position.batches += share.total_batches
            position.examples += share.total_examples
            position.updates += 1
            if monitor.add(position.updates, losses, share.total_examples, rate) and self.world.rank == 0:
                write_lines(self.scratch / STATUS, [f"{done:.0%}, epoch {position.epoch + 1}: {monitor.latest}"])
            if time.monotonic() - saved >= CHECKPOINT_SECONDS:
                self._checkpoint()
                saved = time.monotonic()
            yield

    def _shares(self, stream: Stream) -> DataLoader[Share]:
        size = max(self.settings.batches_per_update, self.world.size)
        batches = itertools.islice(enumerate(stream.epoch(self.position.epoch)), self.position.batches, None)
        updates = iter(lambda: list(itertools.islice(batches, size)), [])
        loader = _ShareLoader(self.collate, self.world)
        return DataLoader(loader, None, sampler=updates, num_workers=self.settings.loader_workers, collate_fn=_as_is)

    def _update(self, share: Share, rate: float) -> dict[str, Tensor]:
        totals: dict[str, Tensor] = {}
        weight = 0.0 if share.idle else self.world.size / share.total_examples  # DDP takes the mean over processes
        for count, (place, batch) in enumerate(share.batches, 1):
            torch.manual_seed(seed_for("batch", self.settings.seed, self.position.epoch, place))
            with self.parallel.no_sync() if self.parallel and count < len(share.batches) else nullcontext():
                losses = self._losses(self.parallel or self.model, batch)
                (losses["loss"] * weight).backward()
            totals = {name: totals.get(name, 0) + value.detach() * (not share.idle) for name, value in losses.items()}
        if not nn.utils.clip_grad_norm_(self.parameters, self.settings.gradient_clip, foreach=True).isfinite():
            raise self._not_finite(share)
        for group in self.optimiser.param_groups:
            group["lr"] = rate
        self.optimiser.step()
        self.optimiser.zero_grad()
        return totals

    def _not_finite(self, share: Share) -> InputError:
        """Every process has the same gradient by now, so each saves its own batches."""
        for (place, batch), examples in zip(share.batches, share.examples, strict=True):
            save_weights(path := self.folder / "not-finite" / f"batch-{place + 1}.safetensors", batch)
            write_lines(path.with_suffix(".txt"), (str(getattr(example, "id", example)) for example in examples))
        return InputError(
            f"the gradient is not finite at batch {self.position.batches + 1} of epoch {self.position.epoch + 1}; the "
            f"update's batches and their examples' names are in {self.folder / 'not-finite'}. Check them, lower "
            "`learning_rate`, or set `precision: float32`"
        )

    def _losses(self, model: nn.Module, batch: Batch) -> dict[str, Tensor]:
        device = self.world.device
        with torch.autocast(device.type, torch.bfloat16, enabled=self.bfloat16):
            return model(**{name: value.to(device, non_blocking=True) for name, value in batch.items()})

    def _checkpoint(self) -> None:
        if self.world.rank == 0:
            state = self.model.state_dict(), self.optimiser.state_dict(), asdict(self.position)
            with replacing(self.scratch / "checkpoint.pt") as path, path.open("wb") as file:
                torch.save(state, file)

    def _restore(self) -> Position:
        if not (path := self.scratch / "checkpoint.pt").exists():
            return Position()
        weights, optimiser, position = torch.load(path, map_location="cpu", weights_only=True)
        self.model.load_state_dict(weights)
        self.optimiser.load_state_dict(optimiser)
        log.info("resuming after update %d", position["updates"])
        return Position(**position)


def learning_rate(done: float, settings: TrainingSettings) -> float:
    """At a share `done` of the run, strictly between 0 and 1."""
    rise = done / settings.warmup if done < settings.warmup else (1 - done) / (1 - settings.warmup)
    return settings.learning_rate * (rise if settings.schedule == "linear" else (1 - math.cos(math.pi * rise)) / 2)


@dataclass
class _ShareLoader(Dataset[Share]):
    """Loads this process's batches, given all those of an update."""

    collate: Collate
    world: World

    def __getitem__(self, update: list[tuple[int, Sequence[Any]]]) -> Share:
        own = update[self.world.rank :: self.world.size]
        batches = [(place, self.collate(examples)) for place, examples in own or update[:1]]
        return Share(
            batches,
            [examples for _, examples in own or update[:1]],
            not own,
            len(update),
            sum(len(examples) for _, examples in update),
        )


def _as_is(share: Any) -> Any:
    return share


def _is_frozen(module: nn.Module) -> bool:
    return {parameter.requires_grad for parameter in module.parameters()} == {False}


def _submodule(model: nn.Module, name: str) -> nn.Module:
    try:
        return model.get_submodule(name)
    except AttributeError:
        known = ", ".join(name for name, _ in model.named_modules() if name and name.count(".") < 2)
        raise InputError(f"`frozen` names {name}, which the model lacks; it has {known}") from None
