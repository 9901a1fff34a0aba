"""What a recogniser makes of one turn, and the decode directory that holds many."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from cabintalk.asr.tokens import join_words
from cabintalk.data.manifests import Supervision, as_field
from cabintalk.data.transcripts import ctm_line, stm_line, write_kaldi_text
from cabintalk.files import write_jsonl, write_lines


class TimedWord(msgspec.Struct, frozen=True):
    text: str
    start: float  # seconds into the turn
    end: float
    confidence: float


class Alternative(msgspec.Struct, frozen=True):
    text: str
    score: float  # what ranked it
    parts: dict[str, float]  # the log-probabilities behind the score


class Piece(msgspec.Struct, frozen=True):
    """A stretch of a turn that was searched as one; most turns are a single piece."""

    words: list[TimedWord]  # of the best alternative
    nbest: list[Alternative]
    start: float = 0.0  # seconds into the turn

    def starting_at(self, start: float) -> "Piece":
        words = [
            TimedWord(word.text, round(start + word.start, 3), round(start + word.end, 3), round(word.confidence, 3))
            for word in self.words
        ]
        return Piece(words, self.nbest, start)


def text_of(pieces: Sequence[Piece]) -> str:
    return join_words(word.text for piece in pieces for word in piece.words)


def write_decode_dir(folder: Path, decoded: Sequence[tuple[Supervision, list[Piece]]]) -> None:
    ordered = sorted(decoded, key=lambda pair: (as_field(pair[0].session), pair[0].session_start, pair[0].id))
    write_kaldi_text(folder / "text", {turn.id: text_of(pieces) for turn, pieces in ordered})
    write_lines(folder / "hyp.stm", (stm_line(turn, text_of(pieces)) for turn, pieces in ordered))
    words = sorted(
        (
            as_field(turn.session),
            turn.session_start + word.start,
            word.end - word.start,
            word.text,
            word.confidence,
        )
        for turn, pieces in ordered
        for piece in pieces
        for word in piece.words
    )
    write_lines(folder / "hyp.ctm", (ctm_line(*word) for word in words))
    write_jsonl(folder / "nbest.jsonl.gz", ({"id": turn.id, "pieces": pieces} for turn, pieces in ordered))
