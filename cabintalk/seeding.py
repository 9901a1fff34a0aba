"""Random draws that depend on an item's name, so that no result depends on sharding or order."""

import hashlib

import numpy as np

SEED_BITS = 56


def seed_for(*names: object) -> int:
    return int.from_bytes(hashlib.blake2b(repr(names).encode(), digest_size=SEED_BITS // 8).digest())


def rng_for(*names: object) -> np.random.Generator:
    return np.random.default_rng(seed_for(*names))
