"""The step that fuses recognisers' output by voting."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from cabintalk.asr.rover import Ballot, tune
from cabintalk.asr.settings import FusionSettings
from cabintalk.asr.transcript import NBEST, Alternative, Piece, read_decode_dir, write_decode_dir
from cabintalk.config import save_settings
from cabintalk.data.directory import SUPERVISIONS, DataDir
from cabintalk.data.manifests import as_field
from cabintalk.data.origin import read_origin, write_origin
from cabintalk.data.tokens import join_words, voting_tokens
from cabintalk.data.transcripts import TimedWord, read_hypotheses, read_texts, write_kaldi_text
from cabintalk.errors import InputError, counted
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.step import Step, Workspace

FUSION = "fusion.yaml"
MOST_TOKENS = 20_000  # in one utterance

Words = dict[str, list[TimedWord]]
log = logging.getLogger(__name__)


def fuse(
    systems: Sequence[Path], out: Path, settings: FusionSettings, tune_on: Path | None, options: RunOptions
) -> None:
    """Each system is a decode directory, or a `text`, CTM or `recogs` file. `tune_on` holds their references.

    OUT is a whole decode directory if any system is one, and otherwise has only `text`.
    """
    size, weights = len(systems), settings.weights
    if (
        len(weights) not in (0, size)
        or (weights and not any(weights))
        or sorted(settings.order) not in ([], [*range(size)])
    ):
        raise InputError(
            f"`weights` and `order` must each cover the {counted(size, 'system')}; give as many as were tuned"
        )
    folders = [path for path in systems if path.is_dir()]

    def body(workspace: Workspace) -> None:
        found = [_read_system(path) for path in systems]
        ids = sorted(set().union(*found))
        for path, own in zip(systems, found, strict=True):
            if missing := [key for key in ids if key not in own and path.suffix.lower() != ".ctm"]:
                raise InputError(
                    f"{path} lacks {counted(len(missing), 'utterance')}, such as {missing[0]}; decode the same data"
                )
            if own and found[0] and own.keys().isdisjoint(found[0]):
                raise InputError(
                    f"{path} shares no id with {systems[0]}; a CTM file must name utterances, not sessions"
                )
        utterances = {key: [own.get(key, []) for own in found] for key in ids}
        chosen = _tuned(utterances, tune_on, settings) if tune_on else settings
        fused = dict(
            zip(ids, Ballot(list(utterances.values()), chosen.order or range(size)).words(chosen), strict=True)
        )
        if folders:
            turns = [turn for turn, _ in read_decode_dir(folders[0])]
            write_decode_dir(workspace.dir, [(turn, [_piece(fused[as_field(turn.id)])]) for turn in turns])
        else:
            write_kaldi_text(workspace.dir / "text", {key: _piece(own).nbest[0].text for key, own in fused.items()})
        save_settings(workspace.dir / FUSION, chosen)
        write_origin(workspace.dir, *map(read_origin, folders))
        log.info("%s: %s, weights %s", out, counted(len(ids), "utterance"), list(chosen.weights) or "all alike")

    inputs = [path / NBEST if path.is_dir() else path for path in systems]
    references = [DataDir(tune_on).path / SUPERVISIONS if tune_on.is_dir() else tune_on] if tune_on else []
    Step("fuse", out, settings, [*inputs, *references]).run(body, options)


def _read_system(path: Path) -> Words:
    if path.is_dir():
        found = {as_field(turn.id): [w for own in pieces for w in own.words] for turn, pieces in read_decode_dir(path)}
    else:
        found = read_hypotheses(path)
    for key, words in found.items():
        found[key] = as_votes(words)
        if len(found[key]) > MOST_TOKENS:
            raise InputError(f"{path}: {key} has more than {MOST_TOKENS} words, too many to align; cut it into turns")
    return found


def as_votes(words: Iterable[TimedWord]) -> list[TimedWord]:
    """In normalised words and single Chinese characters, whatever units the system has."""
    return [part for word in words for part in _split(word)]


def _split(word: TimedWord) -> list[TimedWord]:
    if (tokens := voting_tokens(word.text)) == [word.text]:
        return [word]
    edges = np.linspace(word.start, word.end, len(tokens) + 1).round(3).tolist()
    return [TimedWord(token, edges[at], edges[at + 1], word.confidence) for at, token in enumerate(tokens)]


def _tuned(utterances: dict[str, list[list[TimedWord]]], source: Path, start: FusionSettings) -> FusionSettings:
    if source.is_dir():
        references = {as_field(turn.id): turn.text for turn in DataDir(source).turns() if turn.text is not None}
    else:
        references = read_texts(source, "ref")
    if not (known := [key for key in utterances if key in references]):
        raise InputError(f"{source} has no transcript for any of these utterances; give the data that was decoded")
    return tune([utterances[key] for key in known], [voting_tokens(references[key]) for key in known], start)


def _piece(words: list[TimedWord]) -> Piece:
    score = round(float(np.log([max(word.confidence, 1e-3) for word in words]).sum()), 4)
    return Piece(words, [Alternative(join_words(word.text for word in words), score, {"votes": score})])
