"""Reading users' text, and writing files that are either whole or absent."""

import gzip
import io
import json
import os
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np
import safetensors.numpy

from cabintalk.errors import InputError

T = TypeVar("T")


def read_text(path: Path) -> str:
    """A UTF-8 or UTF-16 file, with \\n for line ends and no byte-order marks, which joined files have inside too."""
    try:
        raw = path.read_bytes()
        text = raw.decode(json.detect_encoding(raw))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path") from None
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: not UTF-8 or UTF-16 text; save the file as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\ufeff", "")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path that becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in lines)


def write_json(path: Path, value: object) -> None:
    write_lines(path, [msgspec.json.format(msgspec.json.encode(value)).decode()])


def read_json(path: Path, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(read_text(path), type=kind)
    except msgspec.DecodeError as error:
        raise InputError(f"{path}: {error}; restore the file or make it again") from None


@contextmanager
def jsonl_writer(path: Path) -> Iterator[Callable[[object], object]]:
    """Gzipped JSON lines. The header holds no name or time, so equal records give equal bytes."""
    encode = msgspec.json.Encoder().encode
    with (
        replacing(path) as scratch,
        scratch.open("wb") as raw,
        io.BufferedWriter(gzip.GzipFile("", "wb", compresslevel=3, fileobj=raw, mtime=0), 1 << 16) as file,
    ):
        yield lambda record: file.write(encode(record) + b"\n")


def write_jsonl(path: Path, records: Iterable[object]) -> None:
    with jsonl_writer(path) as write:
        for record in records:
            write(record)


def read_jsonl(path: Path, kind: type[T]) -> Iterator[T]:
    decode = msgspec.json.Decoder(kind).decode
    number = 0
    try:
        with io.BufferedReader(gzip.GzipFile(path), 1 << 16) as file:  # its own lines come through Python
            for line in file:
                number += 1
                if not line.isspace():
                    yield decode(line)
    except msgspec.DecodeError as error:
        raise InputError(f"{path}:{number}: {error}; mend that line") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: unreadable ({error}); run the step that makes it again") from None


def save_arrays(path: Path, arrays: dict[str, np.ndarray]) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(safetensors.numpy.save({name: np.ascontiguousarray(own) for name, own in arrays.items()}))


def load_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        return safetensors.numpy.load_file(path)
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(f"{path}: unreadable as arrays ({error}); copy the file again") from None
