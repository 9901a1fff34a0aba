"""Who said what as SegLST, the JSON format of meeteval and CHiME, and as subtitles."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from cabintalk.data.manifests import Supervision
from cabintalk.errors import InputError
from cabintalk.files import read_text


class WordTime(msgspec.Struct, frozen=True):
    word: str
    start_time: float
    end_time: float
    confidence: float


class Segment(msgspec.Struct, frozen=True):
    """One turn. Times are seconds into the session. The fields after `words` are our own."""

    session_id: str
    speaker: str
    start_time: float
    end_time: float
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
    for number, own in enumerate((own for own in segments if own.words), 1):
        text = " ".join(f"{own.speaker}: {own.words}".split()).translate(str.maketrans("<>{}", "‹›｛｝"))
        yield from (str(number), f"{_srt_time(own.start_time)} --> {_srt_time(own.end_time)}", text, "")


def _srt_time(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02d}:{minutes % 60:02d}:{milliseconds // 1000:02d},{milliseconds % 1000:03d}"
