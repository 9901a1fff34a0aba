"""Which speakers and utterances go into which session of the stand-in corpus."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import icmc_layout as layout
import msgspec

from cabintalk.config import Count, Settings, Share, Whole
from cabintalk.data.splits import Speakers, divide_speakers
from cabintalk.data.table import Utterance
from cabintalk.seeding import rng_for
from cabintalk.simulation.settings import Scene

USUAL = Scene()
HARD = Scene(name="hard", talkers=4, overlap=0.45, snr_db=10)

Scenes = Annotated[tuple[Scene, ...], msgspec.Meta(min_length=1)]


class CorpusSettings(Settings, frozen=True):
    seed: int = 0
    # Every utterance of a split is spoken once in each of its scenes.
    train: Scenes = (USUAL, HARD)
    test: Scenes = (USUAL, HARD)  # for dev and both evaluation sets
    turns_per_talker: Count = 8  # the most in one session
    unlabelled: Share = 0.1  # of the training speakers, who form the unlabelled pool instead
    noise_sessions: Whole = 2
    noise_seconds: Annotated[float, msgspec.Meta(ge=1, le=3600)] = 20.0


class SessionPlan(msgspec.Struct):
    folder: str
    scene: Scene
    talkers: list[list[Utterance]]  # none in a noise recording


def plan_sessions(utterances: list[Utterance], settings: CorpusSettings, table: Path) -> list[SessionPlan]:
    groups = divide_speakers(utterances, table, settings.seed, settings.unlabelled)
    splits = {
        "train": (groups["train"], settings.train),
        "dev": (groups["dev"], settings.test),
        "eval_track1": (groups["eval"], settings.test),
        "eval_track2": (groups["eval"], settings.test),
        layout.UNLABELLED: (groups["unlabelled"], settings.train),
    }
    plans = []
    for split, (speakers, scenes) in splits.items():
        casts = [
            (scene, cast)
            for index, scene in enumerate(scenes)
            for cast in _casts(speakers, scene.talkers, settings.turns_per_talker, (settings.seed, split, index))
        ]
        plans += [SessionPlan(f"{split}/{number:03d}", *cast) for number, cast in enumerate(casts, 1)]
    for index in range(settings.noise_sessions):
        plans.append(SessionPlan(f"{layout.NOISE}/{index + 1:03d}", settings.train[index % len(settings.train)], []))
    return plans


def _casts(speakers: Speakers, talkers: int, most_turns: int, seed: object) -> Iterator[list[list[Utterance]]]:
    """Sessions that together use each utterance once. Those with most left to say go first."""
    rng = rng_for("casts", seed)
    left = [[own[index] for index in rng.permutation(len(own))] for own in speakers.values()]
    while left:
        left.sort(key=lambda own: (-len(own) // most_turns, rng.random()))
        yield [own[:most_turns] for own in left[:talkers]]
        left = [own[most_turns:] for own in left[:talkers] if len(own) > most_turns] + left[talkers:]
