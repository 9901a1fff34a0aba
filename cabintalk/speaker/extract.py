"""The step that embeds turns and enrolments, and the directory that holds the embeddings."""

import functools
import logging
import shutil
from collections.abc import Container, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from cabintalk.data.directory import DataDir
from cabintalk.data.manifests import Recording, Supervision, as_field
from cabintalk.data.parcels import runs
from cabintalk.data.trials import read_enrolments
from cabintalk.errors import Faults, InputError, counted
from cabintalk.files import load_arrays, read_json, save_arrays, write_json
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.shards import Resources
from cabintalk.jobs.step import Step, Workspace, read_record
from cabintalk.speaker.features import StoredClip, load_frames
from cabintalk.speaker.model import BACKEND, SpeakerModel, load_embedder
from cabintalk.speaker.settings import Protocol

PARCEL_SECONDS = 200
PARCEL_FRAMES = 20_000
VECTORS = "embeddings.safetensors"
INDEX = "index.json"

Group = list[tuple[Recording, Supervision]]  # turns that are joined and embedded as one clip
log = logging.getLogger(__name__)
_embedder = functools.cache(load_embedder)


class Index(msgspec.Struct):
    names: list[str]
    protocol: Protocol | None  # of the enrolments, if there are any


@dataclass(frozen=True)
class Embeddings:
    index: Index
    vectors: np.ndarray  # (names, dimensions)
    counts: np.ndarray  # clips that each is the mean of

    @staticmethod
    def files(folder: Path) -> list[Path]:
        files = [folder / name for name in (INDEX, VECTORS, BACKEND)]
        if not all(file.is_file() for file in files):
            raise InputError(f"{folder} holds no embeddings; steps/extract_embeddings.py makes them")
        read_record(folder)
        return files

    @classmethod
    def load(cls, folder: Path) -> "Embeddings":
        return cls(read_json(folder / INDEX, Index), **load_arrays(folder / VECTORS))


def extract_embeddings(
    model: Path, source: Path, out: Path, enrolments: Path | None, protocol: Protocol, device: str, options: RunOptions
) -> None:
    """One embedding for each turn and for each enrolment. OUT also gets the model's back end, so it scores alone."""
    data, files = DataDir(source), SpeakerModel(model).files

    def body(workspace: Workspace) -> None:
        turns = {as_field(turn.id): (recording, turn) for recording, turn in data.recorded_turns()}
        if not turns:
            raise InputError(f"{source} has no turns to embed; import data that has some")
        members = {name: (name,) for name in turns} | (_members(enrolments, turns, source) if enrolments else {})
        parts = {
            name: [own] if protocol == "concatenated" else [(one,) for one in own] for name, own in members.items()
        }
        rows = {part: row for row, part in enumerate(dict.fromkeys(part for own in parts.values() for part in own))}
        found = embed_groups(workspace, model.resolve(), [[turns[name] for name in part] for part in rows], device)
        vectors = np.array([found[[rows[part] for part in own]].mean(0) for own in parts.values()])
        save_arrays(workspace.dir / VECTORS, {"vectors": vectors, "counts": np.array(list(map(len, parts.values())))})
        write_json(workspace.dir / INDEX, Index(list(parts), protocol if enrolments else None))
        shutil.copyfile(model / BACKEND, workspace.dir / BACKEND)
        log.info("%s: %s, %s", out, counted(len(turns), "turn"), counted(len(parts) - len(turns), "enrolment"))

    inputs = [*files, *data.manifests, *filter(None, [enrolments])]
    Step("extract_embeddings", out, {"protocol": protocol}, inputs, data.audio_files()).run(body, options)


def _members(path: Path, known: Container[str], source: Path) -> dict[str, tuple[str, ...]]:
    enrolments, faults = read_enrolments(path), Faults()
    for name, own in enrolments.items():
        if name in known and own != [name]:
            faults.add(f"{name} is also a turn of {source}; rename the enrolment")
        if missing := [member for member in own if member not in known]:
            faults.add(f"{name} names {', '.join(missing)}, which {source} lacks; correct the list")
    faults.raise_any(path)
    return {name: tuple(own) for name, own in enrolments.items()}


def embed_groups(workspace: Workspace, model: Path, groups: Sequence[Group], device: str) -> np.ndarray:
    parcels = runs(groups, lambda group: sum(turn.duration for _, turn in group), PARCEL_SECONDS)
    results = workspace.stream(embed_audio, (model, device), parcels, Resources.on(device))
    return np.frombuffer(b"".join(results), np.float32).reshape(len(groups), -1)


def embed_stored(workspace: Workspace, clips: Sequence[StoredClip], device: str) -> np.ndarray:
    """With the model that the workspace holds."""
    parcels = runs(clips, lambda clip: clip.frames, PARCEL_FRAMES)
    results = workspace.stream(embed_frames, (workspace.dir, device), parcels, Resources.on(device))
    return np.frombuffer(b"".join(results), np.float32).reshape(len(clips), -1)


def embed_audio(model: tuple[Path, str], groups: list[Group]) -> bytes:
    clips = [np.concatenate([recording.load_turn(turn) for recording, turn in group]) for group in groups]
    return _embedder(*model)(clips).astype(np.float32).tobytes()


def embed_frames(model: tuple[Path, str], clips: list[StoredClip]) -> bytes:
    return _embedder(*model).from_frames(load_frames(clips)).astype(np.float32).tobytes()
