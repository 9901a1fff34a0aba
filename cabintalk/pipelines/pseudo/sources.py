"""The steps that read unlabelled corpora. Their transcripts are dropped here, as the challenge's rules require."""

import functools
import itertools
import logging
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import asdict, replace

from cabintalk.config import Settings
from cabintalk.data.audio import RATE, audio_files_under, to_samples
from cabintalk.data.directory import Session, write_data_dir
from cabintalk.data.lhotse_recipes import as_sessions, reading
from cabintalk.data.manifests import Recording, Supervision, as_field, probe_recording
from cabintalk.data.parcels import runs
from cabintalk.data.pauses import split_at_pauses
from cabintalk.diarization.settings import Decision
from cabintalk.diarization.silero import speech_probability
from cabintalk.diarization.turns import decide, runs_of
from cabintalk.diarization.vad import STFT
from cabintalk.errors import Faults, InputError, indented
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.step import Step, Workspace
from cabintalk.pipelines.pseudo.split import without_text

WENETSPEECH_DOMAINS = {"drama", "talk", "interview"}
SPEECH = Decision(smoothing=0.1, onset=0.6, offset=0.35, rival=0.0, shortest_pause=0.5, shortest_turn=0.4, margin=0.15)
BLOCK, LONGEST_TURN = to_samples(600), to_samples(20)
PARCEL_BYTES = 20_000_000

log = logging.getLogger(__name__)


class UnlabelledSettings(Settings, frozen=True):
    """Folders that hold what MARKS lists. All are optional."""

    alimeeting: str = ""
    aishell4: str = ""
    aidatatang: str = ""
    magicdata: str = ""
    kespeech: str = ""
    wenetspeech: str = ""
    speaker3d: str = ""  # 3D-Speaker
    audio: str = ""  # any long recordings, at any depth
    language: str = "zh"  # of `audio`

    def folders(self) -> dict[str, Path]:
        """Of the sources that are named. Raises with all that are missing."""
        given, faults = {name: Path(own) for name, own in asdict(self).items() if own and name != "language"}, Faults()
        for name, folder in given.items():
            for pattern in MARKS[name]:
                if not any(folder.glob(pattern)):
                    faults.add(f"{folder / pattern} is missing; unpack it, or correct the path of `{name}`")
        faults.raise_any("unlabelled corpora")
        return {name: folder.resolve() for name, folder in given.items()}


MARKS = {  # what each folder must hold; lhotse's readers stop if a part is missing
    "alimeeting": ("Train_Ali_far", "Train_Ali_near", "Eval_Ali*", "Test_Ali*"),
    "aishell4": ("train_L", "train_M", "train_S", "test"),
    "aidatatang": ("aidatatang_200zh",),
    "magicdata": ("train", "dev", "test"),
    "kespeech": ("Tasks/ASR",),
    "wenetspeech": ("WenetSpeech.json",),
    "speaker3d": ("train",),
    "audio": ("*",),
}


def import_unlabelled(settings: UnlabelledSettings, out: Path, options: RunOptions) -> list[Path]:
    """A data directory under `out` for each source."""
    for name, folder in (folders := settings.folders()).items():
        language = settings.language if name == "audio" else "zh"
        media = (file for file in sorted(folder.rglob("[!.]*")) if file.is_file())
        step = Step("import_unlabelled", out / name, [name, language], media=media)
        step.run(functools.partial(_write, name, folder, language), options)
    return [out / name for name in folders]


def _write(name: str, folder: Path, language: str, workspace: Workspace) -> None:
    if name in ("audio", "speaker3d"):
        root = folder if name == "audio" else folder / "train"
        parcels = runs(audio_files_under(root), lambda file: file.stat().st_size, PARCEL_BYTES)
        found = list(itertools.chain(*workspace.stream(read_files, (root, name == "audio"), parcels)))
        sessions, skipped = (
            [own for own in found if isinstance(own, Session)],
            [own for own in found if isinstance(own, str)],
        )
    else:
        with reading(folder, name) as skipped:
            sessions = list(as_sessions(_through_lhotse(name, folder)))
    if not sessions:
        raise InputError(f"{folder}: no speech found; check the path of `{name}`\n{indented(skipped[:5])}")
    workspace.report_skipped(skipped)
    blank = (
        Session(own.recording, [replace(without_text(t), language=language) for t in own.turns]) for own in sessions
    )
    log.info("%s: %s", workspace.out, write_data_dir(workspace.dir, blank))


def _through_lhotse(name: str, folder: Path) -> Iterator[dict[str, Any]]:
    from lhotse import recipes
    from lhotse.recipes.aidatatang_200zh import prepare_aidatatang_200zh

    readers: dict[str, Callable[[], Iterable[dict[str, Any]]]] = {
        "alimeeting": lambda: (recipes.prepare_ali_meeting(corpus_dir=folder, mic=own) for own in ("far", "near")),
        "aishell4": lambda: [recipes.prepare_aishell4(corpus_dir=folder)],
        "aidatatang": lambda: [prepare_aidatatang_200zh(corpus_dir=folder)],
        "magicdata": lambda: [recipes.prepare_magicdata(corpus_dir=folder)],
        "kespeech": lambda: [recipes.prepare_kespeech(folder, None, ["train_phase1", "train_phase2"])],
        "wenetspeech": lambda: [_in_domains(recipes.prepare_wenet_speech(folder, ["L"])["L"], folder)],
    }
    for parts in readers[name]():
        yield from parts.values()


class _TaggedAudio(msgspec.Struct):
    aid: str
    tags: list[str] = []


class _WenetSpeech(msgspec.Struct):
    audios: list[_TaggedAudio]


def _in_domains(part: dict[str, Any], folder: Path) -> dict[str, dict[str, Any]]:
    """lhotse's reader drops the tags."""
    audios = msgspec.json.decode((folder / MARKS["wenetspeech"][0]).read_bytes(), type=_WenetSpeech).audios
    wanted = {audio.aid for audio in audios if WENETSPEECH_DOMAINS.intersection(audio.tags)}
    return {"L": part | {"recordings": [own for own in part["recordings"] if own.id in wanted]}}


def read_files(job: tuple[Path, bool], files: list[Path]) -> list[Session | str]:
    """Each file's turns, or why it has none. Unless it is long, a file is one turn of its folder's speaker."""
    (root, is_long), found = job, list[Session | str]()
    for file in files:
        try:
            recording = probe_recording(as_field(str(file.relative_to(root))), [file])
            spans = list(_speech_spans(recording)) if is_long else [(0, recording.length)]
        except InputError as error:
            found.append(str(error))
            continue
        name, speaker = recording.id, None if is_long else file.parent.name
        turns = [
            Supervision(f"{name}-{start:010d}", name, start / RATE, (end - start) / RATE, speaker=speaker)
            for start, end in spans
        ]
        found.append(Session(recording, turns) if turns else f"{file}: holds no speech")
    return found


def _speech_spans(recording: Recording) -> Iterator[tuple[int, int]]:
    """On the first channel, a block at a time."""
    blocks = (
        recording.load(first, min(first + BLOCK, recording.length), [0])[0]
        for first in range(0, recording.length, BLOCK)
    )
    for first, last in runs_of(decide(np.concatenate(list(map(speech_probability, blocks)))[None], SPEECH)[0]).tolist():
        start, end = first * STFT.shift, min(last * STFT.shift, recording.length)
        pieces = (
            split_at_pauses(recording.load(start, end, [0])[0], LONGEST_TURN)
            if end - start > LONGEST_TURN
            else [(0, end - start)]
        )
        yield from ((start + a, start + b) for a, b in pieces)
