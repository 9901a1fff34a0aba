"""Transcript files: Kaldi `text`, STM and CTM."""

from collections.abc import Mapping
from pathlib import Path

from cabintalk.data.manifests import Supervision, as_field
from cabintalk.errors import Faults
from cabintalk.files import read_text, write_lines


def read_kaldi_text(path: Path) -> dict[str, str]:
    """Lines of an id, white space and the words, if any."""
    texts: dict[str, str] = {}
    faults = Faults()
    for number, line in enumerate(read_text(path).replace("\ufeff", "").split("\n"), 1):
        if line.strip():
            key, *words = line.split()
            if key in texts:
                faults.add(f"{path}:{number}: the id {key} is used twice; keep one line for it")
            texts[key] = " ".join(words)
    faults.raise_any(path)
    return texts


def write_kaldi_text(path: Path, texts: Mapping[str, str]) -> None:
    write_lines(path, (" ".join([as_field(key), *texts[key].split()]) for key in sorted(texts, key=as_field)))


def stm_line(turn: Supervision, text: str) -> str:
    start = turn.session_start
    fields = (
        as_field(turn.session),
        "1",
        as_field(turn.talker),
        f"{start:.3f}",
        f"{start + turn.duration:.3f}",
    )
    return " ".join([*fields, *text.split()])


def ctm_line(session: str, start: float, duration: float, word: str, confidence: float) -> str:
    return f"{as_field(session)} 1 {start:.3f} {duration:.3f} {word} {confidence:.3f}"
