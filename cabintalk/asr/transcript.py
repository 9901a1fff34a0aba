"""What a recogniser makes of one turn, and the decode directory that holds many."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import msgspec

from cabintalk.data.manifests import Supervision, as_field
from cabintalk.data.tokens import join_words
from cabintalk.data.transcripts import TimedWord, ctm_line, read_stm, stm_line, write_kaldi_text
from cabintalk.errors import InputError
from cabintalk.files import read_jsonl, write_jsonl, write_lines
from cabintalk.jobs.step import read_record

NBEST = "nbest.jsonl.gz"
STM = "hyp.stm"
FOUND_LANGUAGES = "utt2lang"


class Alternative(msgspec.Struct, frozen=True):
    text: str
    score: float  # what ranked it
    parts: dict[str, float]  # the log-probabilities behind the score


class Piece(msgspec.Struct, frozen=True):
    """A stretch of a turn that was searched as one; most turns are a single piece."""

    words: list[TimedWord]  # of the best alternative
    nbest: list[Alternative]
    start: float = 0.0  # seconds into the turn
    language: str = ""  # as a multilingual model found it

    def starting_at(self, start: float) -> "Piece":
        words = [
            TimedWord(word.text, round(start + word.start, 3), round(start + word.end, 3), round(word.confidence, 3))
            for word in self.words
        ]
        return Piece(words, self.nbest, start, self.language)


class _Decoded(msgspec.Struct):
    id: str
    pieces: list[Piece]


def text_of(pieces: Sequence[Piece]) -> str:
    return join_words(word.text for piece in pieces for word in piece.words)


def write_decode_dir(folder: Path, decoded: Sequence[tuple[Supervision, list[Piece]]]) -> None:
    ordered = sorted(decoded, key=lambda pair: (as_field(pair[0].session), pair[0].session_start, pair[0].id))
    write_kaldi_text(folder / "text", {turn.id: text_of(pieces) for turn, pieces in ordered})
    write_lines(folder / STM, (stm_line(turn, text_of(pieces)) for turn, pieces in ordered))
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
    heard = {turn.id: Counter(own.language for own in pieces if own.language) for turn, pieces in ordered}
    if languages := {name: own.most_common(1)[0][0] for name, own in heard.items() if own}:
        write_kaldi_text(folder / FOUND_LANGUAGES, languages)
    write_jsonl(folder / NBEST, (_Decoded(turn.id, pieces) for turn, pieces in ordered))


def read_decode_dir(folder: Path) -> list[tuple[Supervision, list[Piece]]]:
    """Each turn in session time, with its pieces. The two files have the turns in the same order."""
    read_record(folder)
    decoded = list(read_jsonl(folder / NBEST, _Decoded))
    turns = read_stm(folder / STM)
    if len(turns) != len(decoded):
        raise InputError(f"{folder}: {STM} and {NBEST} have different turns; decode again")
    pairs = zip(turns, decoded, strict=True)
    return [(msgspec.structs.replace(turn, id=own.id, text=None), own.pieces) for turn, own in pairs]
