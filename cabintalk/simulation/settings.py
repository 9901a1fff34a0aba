"""What a simulated session, and synthetic speech, are like."""

from typing import Annotated, Literal

import msgspec

from cabintalk.config import Count, NonNegative, Positive, Settings, Share

SEATS = 4
Decibels = Annotated[float, msgspec.Meta(ge=-100, le=100)]


class Scene(Settings, frozen=True):
    name: str = "usual"
    space: Literal["cabin", "room"] = "cabin"  # a room has one compact array on a table
    talkers: Annotated[int, msgspec.Meta(ge=1, le=SEATS)] = 2
    overlap: Share = 0.2  # share of turns that start inside the turn before; 0.2 overlaps about 10% of speech
    pause: Positive = 0.6  # mean seconds before the other turns
    rt60: Annotated[float, msgspec.Meta(ge=0.03, le=1)] = 0.08  # seconds
    head_movement: Annotated[float, msgspec.Meta(ge=0, le=0.15)] = 0.03  # metres along each axis, either way
    snr_db: Decibels = 15.0  # speech at its nearest microphone over noise above 100 Hz
    rumble_db: Decibels = 10.0  # noise below 100 Hz over noise above it
    gain_spread_db: NonNegative = 3.0  # each microphone's gain and each talker's level vary by this, either way
    loud_talker_db: Decibels = 0.0  # of the second talker over the others
    music: Share = 0.0  # chance that the loudspeakers play
    echo_db: Decibels = -10.0  # music over speech, at the microphones


class SynthesisSettings(Settings, frozen=True):
    seed: int = 0
    speakers: Count = 54
    utterances: Count = 20  # of each speaker
    accented: Share = 0.3  # of the speakers
