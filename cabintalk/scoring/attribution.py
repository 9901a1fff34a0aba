"""Who said what: the concatenated minimum-permutation error rates cpWER and cpCER."""

from collections.abc import Callable, Iterable
from typing import Literal

import kaldialign
import numpy as np

from cabintalk.data.manifests import Supervision
from cabintalk.data.text import character_tokens, word_tokens
from cabintalk.errors import InputError
from cabintalk.scoring.bootstrap import SessionErrors
from cabintalk.scoring.diarization import paired_sessions

Order = Literal["time", "challenge"]  # ICMC-ASR sorts milliseconds as text, so turns from 1000 s on come too early
TOKENISERS: dict[str, Callable[[str], list[str]]] = {
    "cpwer": word_tokens,
    "cpcer": lambda text: list("".join(character_tokens(text))),  # unlike in Track I, each letter counts
}
MOST_TOKENS = 200_000  # in one session, on either side


def score_attribution(
    metric: str,
    reference: Iterable[Supervision],
    hypothesis: Iterable[Supervision],
    order: Order = "time",
    name: object = "the reference",
) -> SessionErrors:
    """Each speaker's turns are joined, and speakers are matched so as to give the fewest errors."""

    def joined(turns: list[Supervision]) -> list[str]:
        turns = sorted(turns, key=lambda turn: turn.session_start)
        if order == "challenge":
            turns.sort(key=lambda turn: f"{int(turn.session_start * 1000):06d}")
        return [token for turn in turns for token in TOKENISERS[metric](turn.text or "")]

    sessions, notes = paired_sessions(reference, hypothesis, name)
    counts = [_count(key, *(list(map(joined, side)) for side in sides)) for key, sides in sessions.items()]
    if not any(own[0] for own in counts):
        raise InputError(f"{name} holds no words, so it gives no error rate; it needs STM lines with text")
    return SessionErrors(
        metric, ("substitutions", "deletions", "insertions"), np.array(counts), {"order": order, **notes}
    )


def _count(session: str, said: list[list[str]], heard: list[list[str]]) -> list[int]:
    from scipy.optimize import linear_sum_assignment

    if max(sum(map(len, side)) for side in (said, heard)) > MOST_TOKENS:
        raise InputError(f"{session} has more than {MOST_TOKENS} tokens, too many to align; cut it into sessions")
    size = max(len(said), len(heard))
    said, heard = (side + [[]] * (size - len(side)) for side in (said, heard))
    errors = np.array([[_errors(own, theirs) for theirs in heard] for own in said])
    return [sum(map(len, said)), *errors[linear_sum_assignment(errors.sum(2))].sum(0).tolist()]


def _errors(said: list[str], heard: list[str]) -> tuple[int, int, int]:
    if not (said and heard):
        return 0, len(said), len(heard)
    found = kaldialign.edit_distance(said, heard)
    return found["sub"], found["del"], found["ins"]
