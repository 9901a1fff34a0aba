"""Running Kaldi's binaries as a peer."""

import struct
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np


def key(number: int) -> str:
    """Of a clip. Kaldi wants its tables sorted."""
    return f"u{number:06d}"


def write_archive(path: Path, clips: Iterable[np.ndarray]) -> None:
    with path.open("wb") as file:
        for number, own in enumerate(clips):
            file.write(f"{key(number)} \0BFM ".encode() + struct.pack("<bibi", 4, len(own), 4, own.shape[1]))
            file.write(own.astype(np.float32).tobytes())


def shell(script: str, folder: Path) -> None:
    ran = subprocess.run(["bash", "-eo", "pipefail", "-c", script], cwd=folder, capture_output=True, text=True)
    if ran.returncode:
        sys.exit(ran.stderr[-2000:])
