#!/usr/bin/env python3
"""Make data directories from CHiME-4.

DATA/{dev,eval}_{1,2,6}ch are the tracks. For training, DATA/train_6ch has all microphones, train_2ch a random forward
pair, train_1ch each forward microphone by itself, and train_clean the speech behind the simulated set.
DATA/backgrounds links to the noise recordings.
"""

import functools
import itertools
import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import chime_layout as layout
from msgspec.structs import replace

from cabintalk.data.directory import Session, write_data_dir
from cabintalk.data.manifests import Supervision, probe_recording
from cabintalk.data.text import normalise_words
from cabintalk.errors import Faults, InputError
from cabintalk.files import read_json, read_text
from cabintalk.jobs.command import RunOptions, run_command, step_parser
from cabintalk.jobs.step import Step, Workspace
from cabintalk.pipelines.recipe import link_file
from cabintalk.seeding import rng_for

_FILE = re.compile(r"(?P<speaker>[^_.]+)_(?P<wsj>[^_.]+)_(?P<place>[A-Z]{3})(?:\.CH(?P<channel>\d))?\.WAV")
_DOT_LINE = re.compile(r"(.*)\(([\w-]+)\)\s*")

Files = dict[int, Path]  # of one utterance, by channel; 5 where the name has none
Choose = Callable[[str, Files], Iterable[tuple[str, list[Path]]]]  # an utterance's recordings, each with its id

log = logging.getLogger("cabintalk.local")


def normalise_dot(text: str) -> str:
    """WSJ's marks for noises go, and a word in <> was said but struck out. Spoken punctuation keeps its name."""
    return normalise_words(re.sub(r"\[[^\]]*\]|[<>]", " ", text.replace("\\", "")).replace("*", ""))


@functools.cache
def read_transcripts(root: Path) -> dict[str, str]:
    """By upper-case name: `F01_050C0101_BUS_REAL` from the corpus's own files, and `050C0101` from WSJ0's."""
    texts = {}
    for file in sorted((root / layout.ANNOTATIONS).glob("*_[rs]*.json")):
        for entry in read_json(file, list[dict[str, Any]]):
            if entry.keys() >= {"dot", "speaker", "wsj_name", "environment"}:
                texts["{speaker}_{wsj_name}_{environment}_".format_map(entry) + file.stem[5:]] = entry["dot"]
    dots = [(file, f"_{file.stem[5:]}") for file in sorted((root / layout.TRANSCRIPTIONS).glob("*.dot_all"))]
    for file, suffix in [*dots, *((file, "") for file in sorted((root / layout.WSJ0).rglob("*.dot")))]:
        for number, line in enumerate(read_text(file).split("\n"), 1):
            if match := _DOT_LINE.fullmatch(line):
                texts[match[2] + suffix] = match[1]
            elif line.strip() and suffix:
                raise InputError(f"{file}:{number}: expected words and then (their name); mend the line")
    read = {
        name.split("_")[1]: text for name, text in texts.items() if name.endswith("_simu")
    }  # also the clean speech's
    return {name.upper(): text for name, text in (read | texts).items()}


def read_folder(folder: Path, root: Path, choose: Choose, faults: Faults) -> Iterator[Session]:
    utterances, kind = defaultdict[tuple[str, str, str], Files](dict), folder.name.split("_")[-1]
    for file in sorted(folder.iterdir()):
        if (match := _FILE.fullmatch(file.name.upper())) and match["channel"] != "0":  # that is the headset
            utterances[match["speaker"], match["wsj"], match["place"]][int(match["channel"] or 5)] = file
    for (speaker, wsj, place), files in utterances.items():
        name, texts = f"{speaker}_{wsj}_{place}_{kind.upper()}", read_transcripts(root)
        text = texts.get(name, texts.get(wsj))
        custom = {"environment": place.lower(), "kind": kind} if kind in layout.KINDS else {}
        turn = Supervision(
            name, name, 0.0, 0.0, 0, None if text is None else normalise_dot(text), "en", speaker, custom=custom
        )
        with faults.catch():
            for own, paths in choose(name, files):
                recording = probe_recording(own, paths)
                whole = replace(turn, id=own, recording_id=own, duration=recording.duration, channel=recording.channel)
                yield Session(recording, [whole])


def exactly(count: int, name: str, files: Files) -> list[tuple[str, list[Path]]]:
    if len(files) != count:
        raise InputError(
            f"{next(iter(files.values()))}: the utterance has {len(files)} channels, not {count}; restore them"
        )
    return [(name, [files[channel] for channel in sorted(files)])]


def each_forward(name: str, files: Files) -> list[tuple[str, list[Path]]]:
    return [(f"{name}_CH{channel}", [files[channel]]) for channel in layout.FORWARD if channel in files]


def some_forward(count: int, name: str, files: Files) -> list[tuple[str, list[Path]]]:
    chosen = rng_for("channels", name).permutation([own for own in layout.FORWARD if own in files])[:count]
    return exactly(count, name, {channel: files[channel] for channel in chosen.tolist()} or files)


def plan(root: Path) -> Iterator[tuple[str, list[Path], Choose]]:
    """Each data directory's name, folders and choice of channels. CHiME-3 has no track folders: channels are drawn."""

    def folders(parent: Path, set_name: str) -> list[Path]:
        parts = itertools.product(layout.ENVIRONMENTS, layout.KINDS)
        return [own for place, kind in parts if (own := root / parent / f"{set_name}_{place}_{kind}").is_dir()]

    for split, set_name in layout.SETS.items():
        if not (isolated := folders(layout.ISOLATED, set_name)):
            raise InputError(f"{root / layout.ISOLATED} has no folder such as {set_name}_bus_real; unpack all sets")
        yield f"{split}_6ch", isolated, functools.partial(exactly, len(layout.CHANNELS))
        for count in (1, 2):
            if track := folders(layout.track_folder(count), set_name):
                yield f"{split}_{count}ch", track, functools.partial(exactly, count)
            else:
                is_set_a = (split, count) == ("train", 1)
                yield (
                    f"{split}_{count}ch",
                    isolated,
                    each_forward if is_set_a else functools.partial(some_forward, count),
                )
    if not (clean := root / layout.ISOLATED / layout.CLEAN).is_dir():
        raise InputError(f"{clean} is missing, and the ratio mask is trained on it; unpack it")
    yield "train_clean", [clean], functools.partial(exactly, 1)


def write_set(root: Path, folders: list[Path], choose: Choose, workspace: Workspace) -> None:
    """A damaged training file is listed and left out. One in a test set would change the score."""
    faults = Faults()
    sessions = [session for folder in folders for session in read_folder(folder, root, choose, faults)]
    if not (sessions and workspace.out.name.startswith("train")):
        faults.raise_any(root)
    workspace.report_skipped(faults.messages)
    log.info("%s: %s", workspace.out.name, write_data_dir(workspace.dir, sessions))


def main() -> None:
    parser = step_parser(__doc__, jobs=False, conf=False)
    parser.add_argument("corpus", type=Path, metavar="CORPUS")
    parser.add_argument("data", type=Path, metavar="DATA")
    args = parser.parse_args()
    root = layout.find_root(args.corpus)
    if not (root / layout.BACKGROUNDS).is_dir():
        raise InputError(f"{root / layout.BACKGROUNDS} is missing, and the ratio mask is trained on it; unpack it")
    args.data.mkdir(parents=True, exist_ok=True)
    link_file(args.data / "backgrounds", str(root / layout.BACKGROUNDS))
    texts = sorted([*(root / layout.ANNOTATIONS).glob("*.json"), *(root / layout.TRANSCRIPTIONS).glob("*.dot_all")])
    for name, folders, choose in list(plan(root)):
        media = (file for folder in folders for file in sorted(folder.iterdir()))
        step = Step("prepare_chime4", args.data / name, name, texts, media)
        step.run(functools.partial(write_set, root, folders, choose), RunOptions.from_args(args))


if __name__ == "__main__":
    run_command(main)
