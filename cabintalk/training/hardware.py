"""Devices, precision and the process group."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import metadata

import torch
from torch import distributed

from cabintalk.errors import InputError


@dataclass(frozen=True)
class World:
    """This process among those that train together."""

    device: torch.device
    rank: int = 0
    size: int = 1

    def sum(self, values: dict[str, float]) -> dict[str, float]:
        """Add up dictionaries over all processes; they need not have the same keys."""
        if self.size == 1:
            return values
        parts: list[dict[str, float]] = [{} for _ in range(self.size)]
        distributed.all_gather_object(parts, values)
        return {name: sum(part.get(name, 0.0) for part in parts) for name in sorted(set().union(*parts))}

    def barrier(self) -> None:
        if self.size > 1:
            distributed.barrier()


def named_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError(f"torch {torch.__version__} sees no CUDA device; use --device cpu")
    return torch.device(name)


@contextmanager
def joined_world() -> Iterator[World]:
    """Take a GPU if there is one, and join the process group if torchrun started us."""
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield World(device)
        return
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    if distributed.get_rank():
        logging.disable(logging.INFO)
    try:
        yield World(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()


def has_bfloat16(device: torch.device) -> bool:
    """Whether it multiplies bfloat16 natively. Emulation is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def describe_software(device: torch.device) -> str:
    k2 = next((found.version for found in metadata.distributions(name="k2")), "absent")
    where = torch.cuda.get_device_name(device) if device.type == "cuda" else f"{torch.get_num_threads()} CPU threads"
    return f"torch {torch.__version__}, CUDA {torch.version.cuda or 'absent'}, k2 {k2}; on {where}"
