"""The step that scores a trial list, with score normalisation."""

import logging
from pathlib import Path

import numpy as np

from cabintalk.data.trials import METHOD, SCORES, Trials, read_trials, write_scores
from cabintalk.files import load_arrays, write_json
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.step import Step, Workspace
from cabintalk.speaker.backend import Backend
from cabintalk.speaker.extract import Embeddings
from cabintalk.speaker.model import BACKEND
from cabintalk.speaker.settings import TrialSettings

BLOCK_VALUES = 1 << 22

log = logging.getLogger(__name__)


def score_trials(folder: Path, trial_list: Path, out: Path, settings: TrialSettings, options: RunOptions) -> None:
    def body(workspace: Workspace) -> None:
        embeddings, trials = Embeddings.load(folder), read_trials(trial_list)
        scores = trial_scores(Backend.from_arrays(load_arrays(folder / BACKEND)), embeddings, trials, settings)
        write_scores(workspace.dir / SCORES, trials.with_values(scores))
        protocol = embeddings.index.protocol or "single turns"
        write_json(workspace.dir / METHOD, {"enrolment": protocol, "norm": settings.norm})
        log.info("%s: %d trials; enrolment: %s; norm: %s", out, len(scores), protocol, settings.norm)

    Step("score_trials", out, settings, [*Embeddings.files(folder), trial_list]).run(body, options)


def trial_scores(backend: Backend, embeddings: Embeddings, trials: Trials, settings: TrialSettings) -> np.ndarray:
    known = {name: row for row, name in enumerate(embeddings.index.names)}
    rows = np.array([known.get(name, -1) for name in trials.names])[trials.pairs]
    if (rows < 0).any():
        name = trials.names[trials.pairs[rows < 0][0]]
        trials.refuse((rows < 0).any(1), f"naming what has no embedding, such as {name}; embed it or correct the list:")
    (enrolments, left), (tests, right) = (np.unique(side, return_inverse=True) for side in rows.T)
    enrolled = backend.enrolment_side(embeddings.vectors[enrolments], embeddings.counts[enrolments])
    tested = backend.test_side(embeddings.vectors[tests])
    scores = _paired(enrolled, tested, left, right)
    if settings.norm in ("none", "standardise"):
        return scores if settings.norm == "none" else standardised(scores)
    closest = settings.closest if settings.norm == "as-norm" else len(backend.cohort)
    mean, deviation = _impostors(enrolled, backend.test_side(backend.cohort), closest)
    by_enrolment = (scores - mean[left]) / deviation[left]
    if settings.norm == "z-norm":
        return by_enrolment
    mean, deviation = _impostors(tested, backend.enrolment_side(backend.cohort, np.ones(len(backend.cohort))), closest)
    return (by_enrolment + (scores - mean[right]) / deviation[right]) / 2


def standardised(scores: np.ndarray) -> np.ndarray:
    return (scores - scores.mean()) / (scores.std() + 1e-12)


def _paired(enrolled: np.ndarray, tested: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Where a list holds much of all pairs, computing every pair is quicker than picking rows."""
    if len(enrolled) * len(tested) <= 8 * len(left):
        return (enrolled @ tested.T)[left, right]
    parts = np.array_split(np.arange(len(left)), 1 + len(left) * enrolled.shape[1] // BLOCK_VALUES)
    return np.concatenate([np.einsum("nd,nd->n", enrolled[left[part]], tested[right[part]]) for part in parts])


def _impostors(side: np.ndarray, cohort: np.ndarray, closest: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean and deviation of each row's highest scores against the cohort."""
    closest, cohort = min(closest, len(cohort)), cohort.astype(np.float32)
    blocks = np.array_split(side.astype(np.float32), 1 + len(side) * len(cohort) // BLOCK_VALUES)
    highest = (np.partition(block @ cohort.T, -closest)[:, -closest:] for block in blocks)
    mean, deviation = np.hstack([(own.mean(1), own.std(1)) for own in highest])
    return mean, deviation + 1e-6
