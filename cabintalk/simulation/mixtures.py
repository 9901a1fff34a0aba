"""The step that makes test mixtures of two talkers, each with an anchor."""

import itertools
import logging
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import numpy as np
from msgspec.structs import replace

from cabintalk.config import Settings, Whole
from cabintalk.data.anchors import ANCHOR
from cabintalk.data.audio import RATE, AudioInfo, to_samples, write_audio
from cabintalk.data.augment import power, scaled_below
from cabintalk.data.directory import DataDir, Session, write_data_dir
from cabintalk.data.manifests import Recording, Supervision, audio_path, describe
from cabintalk.errors import InputError
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.step import Step, Workspace
from cabintalk.seeding import rng_for, seed_for
from cabintalk.simulation.settings import Decibels

Recorded = tuple[Recording, Supervision]
Shift = Annotated[float, msgspec.Meta(ge=0, le=2)]

log = logging.getLogger(__name__)


class MixtureSettings(Settings, frozen=True):
    seed: int = 0
    snr_db: tuple[Decibels, ...] = (1, 5, 10, 20)  # of the primary talker over the other; none: clean speech
    shifts: Annotated[tuple[Shift, ...], msgspec.Meta(min_length=1)] = (0, 0.5, 1)  # of the earlier talker's length
    anchor: Literal["start", "clip"] = "start"  # of the utterance itself, or of another by the same speaker
    anchor_seconds: Annotated[float, msgspec.Meta(ge=0.2, le=10)] = 2.0
    noisy_anchor: bool = False  # the other talker is heard in it
    both: bool = False  # each mixture has a turn for either talker, with that one's anchor and transcript
    utterances: Whole = 0  # the most that are mixed. 0: all


class _Talker(msgspec.Struct):
    speech: Recorded
    anchor: Recorded


class _Job(msgspec.Struct):
    settings: MixtureSettings
    folder: Path
    out: Path


def mix_talkers(source: Path, out: Path, settings: MixtureSettings, options: RunOptions) -> None:
    """Each turn meets one other speaker's turn, at every level and shift."""
    data = DataDir(source)

    def body(workspace: Workspace) -> None:
        pairs, skipped = _pairs(list(data.recorded_turns()), settings, source)
        workspace.report_skipped(skipped)
        job, seconds = _Job(settings, workspace.dir, workspace.out), [own.speech[1].duration for own, _ in pairs]
        sessions = itertools.chain(*workspace.map(mix_pair, job, pairs, seconds))
        log.info("%s: %s", out, write_data_dir(workspace.dir, sessions))

    Step("mix_talkers", out, settings, data.manifests, data.audio_files()).run(body, options)


def _pairs(
    turns: list[Recorded], settings: MixtureSettings, source: Path
) -> tuple[list[tuple[_Talker, _Talker]], list[str]]:
    speakers, skipped = defaultdict[str, list[Recorded]](list), []
    for own in turns:
        speakers[own[1].talker].append(own)
    for name in [name for name, own in speakers.items() if settings.anchor == "clip" and len(own) < 2]:
        skipped.append(f"turn {speakers.pop(name)[0][1].id}: {name} has no other turn to be its anchor")
    if len(speakers) < 2:
        raise InputError(f"{source}: mixtures need two speakers, each with two turns if `anchor` is clip; give more")

    def talker(speech: Recorded, rng: np.random.Generator) -> _Talker:
        others = [own for own in speakers[speech[1].talker] if own is not speech]
        return _Talker(speech, speech if settings.anchor == "start" else others[rng.integers(len(others))])

    pairs, chosen = [], sorted(itertools.chain(*speakers.values()), key=lambda own: seed_for(settings.seed, own[1].id))
    for own in chosen[: settings.utterances or None]:
        rng = rng_for("pair", settings.seed, own[1].id)
        others = speakers[str(rng.choice([name for name in speakers if name != own[1].talker]))]
        pairs.append((talker(own, rng), talker(others[rng.integers(len(others))], rng)))
    return pairs, skipped


def mix_pair(job: _Job, pair: tuple[_Talker, _Talker]) -> list[Session]:
    settings, turns = job.settings, [talker.speech[1] for talker in pair]
    speech = [recording.load_turn(turn) for recording, turn in (talker.speech for talker in pair)]
    anchors = speech if settings.anchor == "start" else [own.anchor[0].load_turn(own.anchor[1]) for own in pair]
    length, sessions, written = to_samples(settings.anchor_seconds), [], set()

    def write(name: str, samples: np.ndarray) -> Path:
        if (path := audio_path(turns[0].talker, name)) not in written:
            write_audio(job.folder / path, samples)
            written.add(path)
        return job.out / path

    for name, condition, placed in _placements(speech, turns[0].id, settings):
        mixed, own_turns = placed.sum(0), []
        recording = describe(name, [(write(name, mixed), AudioInfo(RATE, len(mixed), 1))])
        for side, turn in enumerate(turns[: 1 + (settings.both and len(placed) > 1)]):
            anchor, anchor_name = anchors[side][:length], f"{turns[0].id}-anchor{side}"
            if settings.noisy_anchor and len(placed) > 1:
                anchor, anchor_name = _noisy(anchor, placed, side, settings), f"{name}-anchor{side}"
            custom = condition | {ANCHOR: str(write(anchor_name, anchor))}
            whole = {"recording_id": name, "start": 0.0, "duration": recording.duration, "channel": 0}
            own_turns.append(replace(turn, id=name + "-other" * side, custom=custom, **whole))
        sessions.append(Session(recording, own_turns))
    return sessions


def _placements(
    speech: list[np.ndarray], name: str, settings: MixtureSettings
) -> Iterator[tuple[str, dict[str, object], np.ndarray]]:
    """Each mixture's name, its condition, and its talkers (2, samples) in its time."""
    if not settings.snr_db:
        yield f"{name}-clean", {"snr": "clean"}, speech[0][None]
    # With an anchor apart from the utterance either talker may begin, or coming first would give the primary away.
    first = 0 if settings.anchor == "start" else int(rng_for("order", settings.seed, name).integers(2))
    for snr, shift in itertools.product(dict.fromkeys(settings.snr_db), dict.fromkeys(settings.shifts)):
        parts = speech[0], scaled_below(speech[1], power(speech[0]), snr)
        starts = [0 if side == first else round(shift * len(parts[first])) for side in range(2)]
        placed = np.zeros((2, max(start + len(own) for start, own in zip(starts, parts, strict=True))), np.float32)
        for row, start, own in zip(placed, starts, parts, strict=True):
            row[start : start + len(own)] = own
        yield f"{name}-snr{snr:g}-shift{shift:g}", {"snr": snr, "shift": shift}, placed


def _noisy(anchor: np.ndarray, placed: np.ndarray, side: int, settings: MixtureSettings) -> np.ndarray:
    own, other = (np.trim_zeros(placed[row]) for row in (side, 1 - side))
    if settings.anchor == "start":
        return placed.sum(0)[(placed[side] != 0).argmax() :][: len(anchor)]
    return scaled_below(anchor, power(own), 0) + np.resize(other, len(anchor))
