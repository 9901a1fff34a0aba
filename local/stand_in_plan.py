"""Which speakers and utterances go into which session of the stand-in corpus."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import icmc_layout as layout
import msgspec

from cabintalk.config import Count, Settings, Share, Whole
from cabintalk.data.table import Utterance
from cabintalk.errors import InputError
from cabintalk.seeding import rng_for, seed_for
from cabintalk.simulation.settings import Scene

HELD_OUT = 0.15  # share of the speakers for dev, and for eval where the table names none
USUAL = Scene()
HARD = Scene(name="hard", talkers=4, overlap=0.45, snr_db=10)

Scenes = Annotated[tuple[Scene, ...], msgspec.Meta(min_length=1)]
Speakers = dict[str, list[Utterance]]
log = logging.getLogger("cabintalk.local")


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
    groups = divide_speakers(utterances, settings, table)
    splits = {
        "train": (groups["train"], settings.train),
        "dev": (groups["dev"], settings.test),
        "eval_track1": (groups["eval"], settings.test),
        "eval_track2": (groups["eval"], settings.test),
        layout.UNLABELLED: (groups[layout.UNLABELLED], settings.train),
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


def divide_speakers(utterances: list[Utterance], settings: CorpusSettings, table: Path) -> dict[str, Speakers]:
    """Train, dev, eval and unlabelled speakers, with nobody in two of them."""
    speakers: Speakers = defaultdict(list)
    for utterance in sorted(utterances, key=lambda utterance: seed_for(settings.seed, utterance.speaker)):
        speakers[utterance.speaker].append(utterance)
    wishes = {name: {_group(u.split) for u in own} for name, own in speakers.items()}
    if shared := sorted(name for name, splits in wishes.items() if len(splits) > 1):
        if len(shared) < len(speakers):
            raise InputError(f"{table}: speakers {', '.join(shared[:20])} are in two splits; give each speaker one")
        log.warning("%s: every speaker is in several splits, so the speakers are divided anew", table)
        wishes = {name: {"train"} for name in speakers}
    names = {split: [name for name in speakers if split in wishes[name]] for split in ("train", "dev", "eval")}
    held_out = max(1, round(HELD_OUT * len(names["train"])))
    for split in ("eval", "dev"):
        if not names[split]:
            names[split], names["train"] = names["train"][:held_out], names["train"][held_out:]
    pool = round(settings.unlabelled * len(names["train"]))
    names[layout.UNLABELLED], names["train"] = names["train"][:pool], names["train"][pool:]
    if not names["train"]:
        raise InputError(
            f"{table}: {len(speakers)} speakers with text leave none for training; train, dev and eval each need one"
        )
    return {split: {name: speakers[name] for name in own} for split, own in names.items()}


def _group(split: str) -> str:
    """By the start of the name, so that `test-clean` and `validation` are understood."""
    return "eval" if split.startswith(("test", "eval")) else "dev" if split.startswith(("dev", "val")) else "train"


def _casts(speakers: Speakers, talkers: int, most_turns: int, seed: object) -> Iterator[list[list[Utterance]]]:
    """Sessions that together use each utterance once. Those with most left to say go first."""
    rng = rng_for("casts", seed)
    left = [[own[index] for index in rng.permutation(len(own))] for own in speakers.values()]
    while left:
        left.sort(key=lambda own: (-len(own) // most_turns, rng.random()))
        yield [own[:most_turns] for own in left[:talkers]]
        left = [own[most_turns:] for own in left[:talkers] if len(own) > most_turns] + left[talkers:]
