"""Dividing a speech table's speakers among train, dev and eval."""

import logging
from collections import defaultdict
from pathlib import Path

from cabintalk.data.table import Utterance
from cabintalk.errors import InputError
from cabintalk.seeding import seed_for

HELD_OUT = 0.15  # share of the speakers for dev, and for eval where the table names none

Speakers = dict[str, list[Utterance]]
log = logging.getLogger(__name__)


def divide_speakers(utterances: list[Utterance], table: Path, seed: int, unlabelled: float = 0) -> dict[str, Speakers]:
    """`train`, `dev`, `eval` and `unlabelled`, which takes that share of train. Nobody is in two of them."""
    speakers: Speakers = defaultdict(list)
    for utterance in sorted(utterances, key=lambda utterance: seed_for(seed, utterance.speaker)):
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
    pool = round(unlabelled * len(names["train"]))
    names["unlabelled"], names["train"] = names["train"][:pool], names["train"][pool:]
    if not names["train"]:
        raise InputError(
            f"{table}: {len(speakers)} speakers leave none for training; train, dev and eval each need one"
        )
    return {split: {name: speakers[name] for name in own} for split, own in names.items()}


def _group(split: str) -> str:
    """By the start of the name, so that `test-clean` and `validation` are understood."""
    return "eval" if split.startswith(("test", "eval")) else "dev" if split.startswith(("dev", "val")) else "train"
