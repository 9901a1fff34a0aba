"""The challenge's Track II baseline: AEC and AuxIVA, then a VAD on each output, which stands for a seat."""

import numpy as np

from cabintalk.diarization.settings import Decision
from cabintalk.diarization.silero import speech_probability
from cabintalk.diarization.turns import decide
from cabintalk.diarization.vad import Microphones
from cabintalk.frontend.blocks import Turn
from cabintalk.frontend.separate import separate
from cabintalk.frontend.settings import EnhanceSettings

KEPT_SEATS = 2
# Its own thresholds and times, with Silero's VAD in place of pyannote's.
RULE = Decision(smoothing=0, onset=0.95, offset=0.5, rival=0, shortest_pause=0.3, shortest_turn=0.1, margin=0)


def seat_activity(microphones: Microphones, speakers: int | None) -> tuple[np.ndarray, list[int]]:
    """(seats, T) for those with most speech, and which they are."""
    scores = []
    for first, last in microphones.blocks():
        audio, played = microphones.load(first, last), microphones.played(first, last)
        seats = [Turn(str(seat), 0, audio.shape[1], seat) for seat in range(len(audio))]
        outputs = separate(audio, seats, EnhanceSettings(method="iva", block=300), played)
        scores.append([speech_probability(own) for own in outputs])
    activity = decide(np.hstack(scores), RULE)
    kept = sorted(np.argsort(-activity.sum(1))[: speakers or KEPT_SEATS].tolist())
    return activity[kept], kept
