"""Compiling loops with numba."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])

_FOLDER = Path(__file__).parent
# numba notices only a change to a function's own file, and ours use the functions and constants of these.
_CALLED = ("features.py", "gmm.py", "graph.py", "tree.py")
_VERSION = hashlib.sha256(b"".join((_FOLDER / name).read_bytes() for name in _CALLED)).hexdigest()[:12]

wide: Callable[[object], int] = numba.int64  # a list or tuple in a kernel holds integers of one size


def kernel(function: Function) -> Function:
    """Compiled at its first call, and kept on disk. It releases the interpreter's lock, so threads run it together."""
    given = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(Path(given or _FOLDER / "__pycache__", _VERSION))
    compiled = numba.njit(function, cache=True, nogil=True, fastmath={"reassoc", "contract", "nsz", "arcp"})
    numba.config.CACHE_DIR = given
    return cast(Function, compiled)
