"""The step that ranks N-best lists again, with language models and weights that are tuned on dev."""

import functools
import itertools
import logging
from collections.abc import Sequence
from pathlib import Path

import kaldialign
import numpy as np

from cabintalk.asr.nbest import best_words
from cabintalk.asr.settings import RescoreSettings
from cabintalk.asr.transcript import NBEST, Alternative, Piece, read_decode_dir, write_decode_dir
from cabintalk.config import save_settings
from cabintalk.data.directory import SUPERVISIONS, DataDir
from cabintalk.data.manifests import Supervision
from cabintalk.data.origin import read_origin, write_origin
from cabintalk.data.tokens import voting_tokens, words_of
from cabintalk.errors import InputError, counted
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.step import Step, Workspace
from cabintalk.lm.model import lm_files, lms_by_language, load_lm

WEIGHTS = "rescoring.yaml"
SOFTNESS = 0.3  # tuning minimises errors expected at this temperature, which a small dev set misleads less than counts
SHRINKAGE = 0.1  # errors that a weight of 1 costs in tuning

Decoded = list[tuple[Supervision, list[Piece]]]

log = logging.getLogger(__name__)


def rescore(
    source: Path, out: Path, lms: Sequence[Path], settings: RescoreSettings, tune_on: Path | None, options: RunOptions
) -> None:
    """An entry's new score is its old one, plus the weighted log-probability of each model and of its own `graph`."""
    if len(settings.lm_weights) not in (0, len(lms)):
        raise InputError(
            f"there are {counted(len(settings.lm_weights), 'weight')}; give as many --lm, in the same order"
        )

    def body(workspace: Workspace) -> None:
        decoded = read_decode_dir(source)
        terms = _terms([piece for _, pieces in decoded for piece in pieces], lms)
        start = [1.0, settings.graph_weight, settings.word_bonus, *(settings.lm_weights or [0.3] * len(lms))]
        weights = _tuned(decoded, terms, tune_on) if tune_on else np.array(start)
        scores = iter([own @ weights for own in terms])
        write_decode_dir(
            workspace.dir, [(turn, [_ranked(own, next(scores)) for own in pieces]) for turn, pieces in decoded]
        )
        _, graph, bonus, *others = weights.tolist()
        save_settings(workspace.dir / WEIGHTS, RescoreSettings(tuple(others), graph, bonus))
        write_origin(workspace.dir, read_origin(source))
        log.info("%s: graph %+g, words %+g, models %s", out, graph, bonus, others)

    if not (source / NBEST).is_file():
        raise InputError(f"{source} is not a decode directory: it has no {NBEST}; steps/decode.py makes one")
    references = [DataDir(tune_on).path / SUPERVISIONS] if tune_on else []
    inputs = [source / NBEST, *(file for lm in lms for file in lm_files(lm)), *references]
    Step("rescore", out, settings, inputs).run(body, options)


def _terms(pieces: Sequence[Piece], lms: Sequence[Path]) -> list[np.ndarray]:
    """(entries, 3 + models) for each piece: the old score, its graph part, the words, and each model's score."""
    by_lm = [_log_probs(pieces, lm) for lm in lms]

    def row(entry: Alternative, language: str) -> list[float]:
        plain = entry.score, entry.parts.get("graph", 0.0), len(words_of(entry.text))
        return [*plain, *(own[language, entry.text] for own in by_lm)]

    return [np.array([row(entry, piece.language) for entry in piece.nbest]) for piece in pieces]


def _log_probs(pieces: Sequence[Piece], lm: Path) -> dict[tuple[str, str], float]:
    """By language and text."""
    several, found, load = lms_by_language(lm), dict[tuple[str, str], float](), functools.cache(load_lm)
    for name in sorted({piece.language for piece in pieces}):
        if several and name not in several:
            raise InputError(
                f"{lm} has no model for the language {name or 'of a monolingual recogniser'}; give one of its own"
            )
        texts = list(dict.fromkeys(own.text for piece in pieces if piece.language == name for own in piece.nbest))
        found |= {
            (name, text): own
            for text, own in zip(texts, load(several.get(name, lm)).text_log_probs(texts), strict=True)
        }
    return found


def _ranked(piece: Piece, scores: np.ndarray) -> Piece:
    nbest = [
        Alternative(piece.nbest[at].text, round(float(scores[at]), 4), piece.nbest[at].parts)
        for at in np.argsort(-scores, kind="stable")
    ]
    return Piece(best_words(piece.words, nbest), nbest, piece.start, piece.language)


def _tuned(decoded: Decoded, terms: Sequence[np.ndarray], source: Path) -> np.ndarray:
    """On the turns that were searched in one piece."""
    from scipy import optimize, special

    references = {turn.id: voting_tokens(turn.text) for turn in DataDir(source).turns() if turn.text}
    firsts = itertools.accumulate((len(pieces) for _, pieces in decoded), initial=0)
    known = [
        (terms[first], [kaldialign.edit_distance(said, voting_tokens(own.text))["total"] for own in pieces[0].nbest])
        for (turn, pieces), first in zip(decoded, firsts, strict=False)
        if len(pieces) == 1 and (said := references.get(turn.id))
    ]
    if not known:
        raise InputError(f"{source} has no transcript for any of these turns; give the data that was decoded")
    shape = len(known), max(len(own) for own, _ in known)
    values, errors, absent = np.zeros((*shape, terms[0].shape[1])), np.zeros(shape), np.full(shape, -np.inf)
    for row, (own, counts) in enumerate(known):
        values[row, : len(own)], errors[row, : len(own)], absent[row, : len(own)] = own - own[0], counts, 0

    def risk(free: np.ndarray) -> tuple[float, np.ndarray]:
        shares = special.softmax((values[..., 0] + values[..., 1:] @ free) / SOFTNESS + absent, axis=1)
        expected = (shares * errors).sum(1, keepdims=True)
        slope = np.einsum("nk,nkw->w", shares * (errors - expected), values[..., 1:]) / SOFTNESS
        return expected.sum() + SHRINKAGE * free @ free, slope + 2 * SHRINKAGE * free

    bounds = [(-1, 5), (-20, 20), *[(0, 10)] * (values.shape[2] - 3)]
    return np.append(1, optimize.minimize(risk, np.zeros(len(bounds)), jac=True, bounds=bounds).x.round(3))
