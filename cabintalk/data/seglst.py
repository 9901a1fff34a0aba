"""Who said what as SegLST, the JSON format of meeteval and CHiME, and as subtitles."""

import math
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Annotated

import msgspec

from cabintalk.data.manifests import Supervision
from cabintalk.data.tokens import join_words
from cabintalk.data.transcripts import LONGEST_SESSION
from cabintalk.errors import InputError
from cabintalk.files import read_text

LONGEST_CUE = 8.0  # seconds

Time = Annotated[float, msgspec.Meta(ge=0, le=LONGEST_SESSION)]


class WordTime(msgspec.Struct, frozen=True):
    word: str
    start_time: float
    end_time: float
    confidence: float


class Segment(msgspec.Struct, frozen=True):
    """One turn. Times are seconds into the session. The fields after `words` are our own."""

    session_id: str
    speaker: str
    start_time: Time
    end_time: Time
    words: str
    confidence: float = 1.0  # the mean of its words'
    audio: str = ""  # its separated speech, relative to the transcript
    word_times: list[WordTime] = []

    def as_turn(self, name: str) -> Supervision:
        duration = round(self.end_time - self.start_time, 6)
        return Supervision(name, self.session_id, self.start_time, duration, text=self.words, speaker=self.speaker)


def read_seglst(path: Path) -> list[Supervision]:
    try:
        segments = msgspec.json.decode(read_text(path), type=list[Segment], strict=False)  # times may be strings
    except msgspec.DecodeError as error:
        raise InputError(f"{path}: {error}; it must be a JSON list of SegLST segments") from None
    return [own.as_turn(f"{own.session_id}-{number:06d}") for number, own in enumerate(segments, 1)]


def srt_lines(segments: Iterable[Segment]) -> Iterator[str]:
    """Players read tags and style codes in subtitles, so the marks that open them become look-alikes."""
    cues = sorted((*cue, own.speaker) for own in segments if own.words for cue in _cues(own))
    for number, (start, end, words, speaker) in enumerate(cues, 1):
        text = " ".join(f"{speaker}: {words}".split()).translate(str.maketrans("<>{}", "‹›｛｝"))
        yield from (str(number), f"{_srt_time(start)} --> {_srt_time(end)}", text, "")


def _cues(segment: Segment) -> list[tuple[float, float, str]]:
    """A long turn is shown in parts of about equal length."""
    length, first = segment.end_time - segment.start_time, segment.start_time
    if length <= LONGEST_CUE or not segment.word_times:
        return [(first, segment.end_time, segment.words)]
    step = length / math.ceil(length / LONGEST_CUE)
    parts = [list(own) for _, own in groupby(segment.word_times, key=lambda word: (word.start_time - first) // step)]
    return [(own[0].start_time, own[-1].end_time, join_words(word.word for word in own)) for own in parts]


def _srt_time(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02d}:{minutes % 60:02d}:{milliseconds // 1000:02d},{milliseconds % 1000:03d}"
