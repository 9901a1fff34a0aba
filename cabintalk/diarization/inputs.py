"""What TS-VAD is given, in training and in use: each microphone's features, and each speaker's cues and embedding."""

import numpy as np

from cabintalk.data.fbank import FLOOR, mel_energies
from cabintalk.diarization.settings import DiarizeSettings
from cabintalk.diarization.spatial import CUES
from cabintalk.diarization.turns import runs_of
from cabintalk.diarization.vad import FRAME, STFT, Microphones, running_mean
from cabintalk.diarization.voices import Voices
from cabintalk.frontend.blocks import Turn
from cabintalk.frontend.separate import separate

MEL_BANDS = 24
INPUT_CUES = CUES + 3
SMOOTHED_FRAMES = 9
LONGEST_CLIP = 200  # frames of one stretch of a speaker's enrolment
GSS_CONTEXT = 250


def features(microphones: Microphones) -> np.ndarray:
    """(D, T, MEL_BANDS) in float16: log mel energies over each block's quiet level, in the frames of the VAD."""
    blocks = []
    for first, last in microphones.blocks():
        audio = np.pad(own := microphones.load(first, last), ((0, 0), (0, (last - first) * STFT.shift - own.shape[1])))
        energies = np.array([mel_energies(channel, MEL_BANDS) for channel in audio])
        levels = np.log(energies.reshape(len(audio), -1, 2, MEL_BANDS).mean(2) + 1e-5 * energies.mean() + FLOOR**2)
        blocks.append((levels - np.quantile(levels, 0.15, axis=1, keepdims=True)).astype(np.float16))
    return np.concatenate(blocks, axis=1)


def scaled_cues(cues: np.ndarray, activity: np.ndarray) -> np.ndarray:
    """(speakers, INPUT_CUES, T), each near -1 in silence and 1 in speech. The first is clustering's decision."""
    share = running_mean(cues[:, :1], SMOOTHED_FRAMES)
    shares = np.concatenate([cues[:, :2], share, share.max(0, keepdims=True).repeat(len(cues), 0)], axis=1)
    parts = 2.0 * activity[:, None] - 1, np.log(shares + 3e-4) / 2 + 2.8, np.sqrt(cues[:, 2:]) - 0.7
    return np.concatenate(parts, axis=1, dtype=np.float16)


def enrol(
    microphones: Microphones, activity: np.ndarray, nearest: list[int], voices: Voices, settings: DiarizeSettings
) -> np.ndarray:
    """(speakers, voices.size), from the longest stretches in which each talks alone. Zeros for one who never talks."""
    clips = {}
    for speaker, own in enumerate(activity):
        alone, spans, left = own & (activity.sum(0) == 1), [], round(settings.enrol_seconds / FRAME)
        for first, last in sorted(runs_of(alone if alone.any() else own).tolist(), key=lambda run: run[0] - run[1]):
            if (size := min(last - first, LONGEST_CLIP, left)) > 0:
                spans.append((first, first + size))
                left -= size
        if settings.enrol_from == "gss":
            parts = [_separated(microphones, activity, speaker, *span) for span in spans]
        else:
            parts = [microphones.load(*span)[nearest[speaker]] for span in spans]
        if parts:
            clips[speaker] = np.concatenate(parts)
    embeddings = np.zeros((len(activity), voices.size), np.float32)
    if clips:
        embeddings[list(clips)] = voices(list(clips.values()))
    return embeddings


def _separated(microphones: Microphones, activity: np.ndarray, speaker: int, first: int, last: int) -> np.ndarray:
    start, end = max(0, first - GSS_CONTEXT), last + GSS_CONTEXT
    audio = microphones.load(start, end)

    def turn(who: int, frames: np.ndarray) -> Turn:
        return Turn(str(who), *np.minimum(frames * STFT.shift, audio.shape[1]).tolist())

    guide = [turn(who, run) for who, own in enumerate(activity[:, start:end]) for run in runs_of(own)]
    return separate(audio, [turn(speaker, np.array([first, last]) - start), *guide])[0]
