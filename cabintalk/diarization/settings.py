"""Settings of diarization."""

from typing import Annotated, Literal

import msgspec

from cabintalk.config import Count, NonNegative, Settings, Share
from cabintalk.nn.settings import Dropout
from cabintalk.training.settings import TrainingSettings

MOST_SPEAKERS = 20

Method = Literal["auto", "clustering", "ts-vad", "iva"]
Speakers = Annotated[int, msgspec.Meta(ge=1, le=MOST_SPEAKERS)]
Seconds = Annotated[float, msgspec.Meta(ge=0, le=10)]


class Decision(Settings, frozen=True):
    """From a speaker's score in each frame to turns."""

    smoothing: Seconds = 0.18
    onset: Share = 0.01  # a turn must reach this score somewhere
    offset: Share = 0.0015  # and lasts while the score stays above this
    rival: Share = 0.15  # and above this share of the highest of any speaker
    shortest_pause: Seconds = 0.6
    shortest_turn: Seconds = 0.2
    margin: Seconds = 0.1  # added at both ends


class DiarizeSettings(Settings, frozen=True):
    method: Method = "auto"  # auto: ts-vad with a model, and clustering without
    speakers: Speakers | None = None  # default: counted; iva, as the challenge's baseline, keeps two
    device: Literal["cpu", "cuda"] = "cpu"  # of a model
    same_place: Share = 0.4  # clusters whose spatial signatures are more alike are one talker
    same_cepstra: NonNegative = 1.4  # on one channel: so are those whose mean cepstra are fewer deviations apart
    same_voice: Share = 0.5  # or, with a model, those whose embeddings are more alike
    clustering: Decision = Decision()
    ts_vad: Decision = Decision(0.0, 0.6, 0.45, 0.0, 0.5, 0.2, 0.0)
    passes: Annotated[int, msgspec.Meta(ge=1, le=10)] = 2  # of TS-VAD, with embeddings made anew for each
    enrol_from: Literal["microphone", "gss"] = "microphone"  # a speaker's nearest, or their separated speech
    enrol_seconds: Annotated[float, msgspec.Meta(ge=1, le=120)] = 8.0


class TsVadSettings(Settings, frozen=True):
    width: Annotated[int, msgspec.Meta(ge=4, multiple_of=4)] = 256
    dropout: Dropout = 0.1
    voice_dropout: Dropout = 0.3  # chance that a training speaker's embedding is hidden
    crop_seconds: Annotated[float, msgspec.Meta(ge=1, le=60)] = 8.0
    batch_crops: Count = 16
    training: TrainingSettings = TrainingSettings(epochs=20, learning_rate=2e-3, precision="float32")
    first_pass: DiarizeSettings = DiarizeSettings()  # run on the training sessions, to give the model its inputs
