"""Diarization error rate (DER), as NIST's md-eval defines it."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

import numpy as np

from cabintalk.data.manifests import Supervision, as_field
from cabintalk.errors import InputError
from cabintalk.scoring.bootstrap import SessionErrors

Regions = Literal["all", "nonoverlap", "single", "overlap"]  # by reference speakers: any, 0 or 1, 1, 2 or more
Spans = Sequence[tuple[float, float]]

MOST_SPEAKERS = 500  # in one session
log = logging.getLogger(__name__)


def paired_sessions(
    reference: Iterable[Supervision], hypothesis: Iterable[Supervision], name: object
) -> tuple[dict[str, tuple[list[list[Supervision]], list[list[Supervision]]]], dict[str, int]]:
    """Each reference session's turns by speaker, on both sides; and how many sessions are missing and extra."""
    own, theirs = _by_session(reference), _by_session(hypothesis)
    if not own:
        raise InputError(f"{name} holds no turns, so it gives no error rate; check the path")
    missing, extra = sorted(own.keys() - theirs.keys()), sorted(theirs.keys() - own.keys())
    if extra and len(missing) == len(own):
        raise InputError(
            f"{name} shares no session with the hypothesis: it has {missing[0]}, not {extra[0]}; check both"
        )
    for sessions, problem in (missing, "have no hypothesis and count as missed"), (extra, "have no reference"):
        if sessions:
            log.warning("warning: %d sessions %s: %s", len(sessions), problem, " ".join(sessions))
    return {key: (own[key], theirs.get(key, [])) for key in sorted(own)}, {"missing": len(missing), "extra": len(extra)}


def _by_session(turns: Iterable[Supervision]) -> dict[str, list[list[Supervision]]]:
    sessions: defaultdict[str, defaultdict[str, list[Supervision]]] = defaultdict(lambda: defaultdict(list))
    for turn in turns:
        sessions[as_field(turn.session)][turn.talker].append(turn)
    if crowded := [key for key, speakers in sessions.items() if len(speakers) > MOST_SPEAKERS]:
        raise InputError(f"{crowded[0]} has more than {MOST_SPEAKERS} speakers; give each talker's turns one label")
    return {key: list(speakers.values()) for key, speakers in sessions.items()}


def score_der(
    reference: Iterable[Supervision],
    hypothesis: Iterable[Supervision],
    collar: float = 0.0,
    uem: Mapping[str, Spans] | None = None,
    regions: Regions = "all",
    name: object = "the reference",
) -> SessionErrors:
    """In seconds. `collar` is unscored on each side of every reference boundary. Without `uem`, all time counts."""
    sessions, notes = paired_sessions(reference, hypothesis, name)
    if uem is not None and (unlisted := sorted(sessions.keys() - uem.keys())):
        log.warning("warning: %d sessions are not in the UEM, and not scored: %s", len(unlisted), " ".join(unlisted))
    counts = [
        _count(_spans(own), _spans(theirs), collar, None if uem is None else uem.get(key, []), regions)
        for key, (own, theirs) in sessions.items()
    ]
    if not any(own[0] for own in counts):
        raise InputError(f"{name} has no speech in the scored regions; check --uem, --collar and --regions")
    details = {"collar": collar, "regions": regions, **notes}
    return SessionErrors("der", ("missed", "false_alarm", "confusion"), np.array(counts), details)


def _spans(speakers: list[list[Supervision]]) -> list[Spans]:
    return [[(turn.session_start, turn.session_start + turn.duration) for turn in own] for own in speakers]


def _count(
    reference: list[Spans], hypothesis: list[Spans], collar: float, uem: Spans | None, regions: Regions
) -> list[float]:
    """Speaker time, and how much of it is missed, invented and confused. Time is cut at every boundary."""
    from scipy.optimize import linear_sum_assignment

    collars = [(edge - collar, edge + collar) for own in reference for span in own for edge in span]
    scored = [(0.0, 1e9)] if uem is None else list(uem)
    edges = np.unique([edge for own in (*reference, *hypothesis, collars, scored) for span in own for edge in span])

    def covered(spans: Spans) -> np.ndarray:
        starts, ends = np.searchsorted(edges, np.reshape(spans, (-1, 2))).T
        return (np.bincount(starts, minlength=len(edges)) - np.bincount(ends, minlength=len(edges))).cumsum()[:-1] > 0

    said, found = (
        np.array(list(map(covered, side)), bool).reshape(len(side), len(edges) - 1) for side in (reference, hypothesis)
    )
    seconds, talking, claimed = np.diff(edges) * covered(scored), said.sum(0), found.sum(0)
    rows, columns = linear_sum_assignment((said * seconds) @ found.T, maximize=True)
    wanted = {"all": talking >= 0, "nonoverlap": talking <= 1, "single": talking == 1, "overlap": talking > 1}[regions]
    matched = np.minimum(talking, claimed)
    parts = talking, talking - matched, claimed - matched, matched - (said[rows] & found[columns]).sum(0)
    return [float(part @ (seconds * wanted * ~covered(collars))) for part in parts]
