"""Timed words with confidences for the best entry of an N-best list."""

from collections.abc import Sequence

import kaldialign
import numpy as np

from cabintalk.asr.transcript import Alternative
from cabintalk.data.tokens import words_of
from cabintalk.data.transcripts import TimedWord

GAP = "\0"


def best_words(timed: Sequence[TimedWord], nbest: Sequence[Alternative]) -> list[TimedWord]:
    """Times come from `timed`, the words of any entry. A word's confidence is the share of the list that has it."""
    best, scores = words_of(nbest[0].text), np.array([own.score for own in nbest])
    shares, confidences = np.exp(scores - scores.max()), np.zeros(len(best))
    for own, share in zip(nbest, shares / shares.sum(), strict=True):
        pairs = kaldialign.align(best, words_of(own.text), GAP)
        confidences += share * np.array([first == second for first, second in pairs if first != GAP])
    earlier, start, end, spans = iter(timed), 0.0, timed[0].start if timed else 0.0, []
    for word, old in kaldialign.align(best, [own.text for own in timed], GAP):
        start, end = (end, end) if old == GAP else ((own_word := next(earlier)).start, own_word.end)
        spans += [(start, end)] * (word != GAP)
    return [
        TimedWord(word, *span, round(own, 3)) for word, span, own in zip(best, spans, confidences.tolist(), strict=True)
    ]
