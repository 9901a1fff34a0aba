"""One session's audio to who said what: diarization, GSS and recognition, with nothing to train."""

import itertools
import logging
import os
import re
import shutil
import statistics
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from cabintalk.asr.decode import decode, find_model
from cabintalk.asr.settings import SearchSettings
from cabintalk.asr.transcript import Piece, read_decode_dir, text_of
from cabintalk.config import load_settings
from cabintalk.data.directory import DataDir, Session, write_data_dir
from cabintalk.data.manifests import Recording, Supervision, as_field, fit_turn, probe_recording
from cabintalk.data.seglst import Segment, WordTime, srt_lines
from cabintalk.data.tokens import join_words
from cabintalk.data.transcripts import read_rttm, stm_line
from cabintalk.diarization.diarize import diarize
from cabintalk.diarization.settings import DiarizeSettings
from cabintalk.errors import Faults, InputError, counted
from cabintalk.files import read_json, write_json, write_lines
from cabintalk.frontend.settings import EnhanceSettings
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.step import Step, Workspace
from cabintalk.pipelines.enhance import enhance
from cabintalk.pipelines.session_folder import ORIGIN, Origin, digest
from cabintalk.report.html import lanes_of, write_page

# A recogniser wants whole sentences with their soft edges, so turns are looser than diarization's own.
LOOSE_TURNS = {"clustering.shortest_pause": 1.2, "clustering.margin": 0.2}

Name = str | os.PathLike[str]
log = logging.getLogger(__name__)


def transcribe(
    audio: Name | Sequence[Name],
    out: Name,
    model: str = "whisper-base",
    *,
    language: str | None = None,
    speakers: int | None = None,
    turns: Name | None = None,
    references: Name | Sequence[Name] = (),
    device: str = "cpu",
    options: RunOptions | None = None,
) -> list[Segment]:
    """Write OUT/transcript.{json,stm,srt,html} and each turn's separated audio, and return the turns.

    `audio` is one file with any number of channels, or one file for each microphone. `turns` is an RTTM file that
    takes the place of diarization, and `references` is what the loudspeakers played. Raises InputError.
    """
    files, played = (
        [Path(own)] if isinstance(own, str | os.PathLike) else list(map(Path, own)) for own in (audio, references)
    )
    if not files or len({file.resolve() for file in (*files, *played)}) < len(files) + len(played):
        raise InputError("give each audio file once, and at least one")
    name, folder, options = _session_name(files), Path(out), options or RunOptions()
    recording = probe_recording(name, files)
    session = Session(
        recording,
        _known_turns(Path(turns), recording) if turns else [],
        probe_recording(name, played) if played else None,
    )
    finding = load_settings(None, DiarizeSettings, speakers=speakers, **LOOSE_TURNS)
    search = load_settings(None, SearchSettings, language=language, device=device, spell_numbers=False)
    model_files = sorted(file for file in find_model(model).folder.iterdir() if file.is_file())

    def body(workspace: Workspace) -> None:
        whole, found, separated, decoded = (workspace.scratch / own for own in ("session", "turns", "gss", "words"))
        write_data_dir(whole, [session])
        if not turns:
            log.info("finding who spoke when")
            diarize(whole, found, None, finding, options)
        log.info("separating the turns")
        enhance(whole if turns else found, separated, load_settings(None, EnhanceSettings, device=device), options)
        log.info("recognising them with %s", model)
        decode(model, separated, decoded, search, options)
        segments = _segments(separated, decoded, workspace.dir)
        write_transcripts(workspace.dir, recording, segments)
        digests = {own.name: digest(own) for own in sorted(workspace.dir.glob("transcript.[js]*"))}
        paths, played_paths = ([str(file.absolute()) for file in own] for own in (files, played))
        write_json(workspace.dir / ORIGIN, Origin(name, paths, played_paths, language, digests))
        log.info("%s: %s", folder / "transcript.html", _summary(segments))

    media = [file.absolute() for file in (*files, *played, *model_files)]
    settings = {"search": search, "speakers": speakers, "microphones": len(files)}
    Step("transcribe", folder, settings, [Path(turns)] if turns else [], media, precious=True, asks_first=True).run(
        body, options
    )
    return read_json(folder / "transcript.json", list[Segment])


def _session_name(files: Sequence[Path]) -> str:
    """What the files' names share, up to a word's end; or else their folder's name."""
    columns = zip(*(re.split(r"([._ -])", file.stem) for file in files), strict=False)
    shared = "".join(words[0] for words in itertools.takewhile(lambda words: len(set(words)) == 1, columns)).rstrip(
        "._ -"
    )
    return as_field(shared or files[0].resolve().parent.name) or "session"


def _known_turns(path: Path, recording: Recording) -> list[Supervision]:
    turns, faults, fitted = read_rttm(path), Faults(), []
    if len(names := {turn.recording_id for turn in turns}) > 1:
        if recording.id not in names:
            raise InputError(f"{path} has several sessions, and none is called {recording.id}; keep this one's lines")
        turns = [turn for turn in turns if turn.recording_id == recording.id]
    for turn in turns:
        with faults.catch():
            fitted.append(fit_turn(replace(turn, recording_id=recording.id, channel=recording.channel), recording))
    faults.raise_any(path)
    return fitted


def _segments(separated: Path, decoded: Path, folder: Path) -> list[Segment]:
    """Also puts each turn's audio in `folder`."""
    files, segments = {own.id: own.files[0] for own in DataDir(separated).recordings()}, []
    (folder / "audio").mkdir(exist_ok=True)
    for number, (turn, pieces) in enumerate(read_decode_dir(decoded), 1):
        shutil.copyfile(files[turn.id], folder / (audio := f"audio/{number:05d}.wav"))
        speaker, words = turn.talker.removeprefix(f"{turn.session}-"), _word_times(turn, pieces)
        confidence = round(statistics.fmean(word.confidence for word in words), 3) if words else 0.0
        end = round(turn.start + turn.duration, 3)
        segments.append(Segment(turn.session, speaker, turn.start, end, text_of(pieces), confidence, audio, words))
    return segments


def _word_times(turn: Supervision, pieces: list[Piece]) -> list[WordTime]:
    def time(seconds: float) -> float:
        return round(turn.start + min(seconds, turn.duration), 3)

    return [
        WordTime(own.text, time(own.start), time(own.end), own.confidence) for piece in pieces for own in piece.words
    ]


def write_transcripts(folder: Path, recording: Recording, segments: list[Segment]) -> None:
    write_json(folder / "transcript.json", segments)
    write_lines(folder / "transcript.stm", (stm_line(own.as_turn(""), own.words) for own in segments))
    write_lines(folder / "transcript.srt", srt_lines(segments))
    anchors = {own.audio: f"turn{number}" for number, own in enumerate(segments, 1)}
    lanes = lanes_of((own.speaker, own.start_time, own.end_time, anchors[own.audio]) for own in segments if own.words)
    write_page(
        folder / "transcript.html",
        "transcript.html",
        title=recording.id,
        summary=f"{_summary(segments)}.",
        seconds=recording.duration,
        segments=segments,
        lanes=lanes,
        anchors=anchors,
        colours={lane.name: lane.colour for lane in lanes},
        is_spaced=lambda *pair: " " in join_words(pair),
    )


def _summary(segments: list[Segment]) -> str:
    spoken = [own.speaker for own in segments if own.words]
    return f"{counted(len(spoken), 'turn')} by {counted(len(set(spoken)), 'speaker')}"
