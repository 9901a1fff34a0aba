"""Settings of pseudo-labelling."""

from typing import Annotated

import msgspec

from cabintalk.asr.settings import AsrSettings, SearchSettings
from cabintalk.config import NonNegative, Positive, Settings, Share


class FilterSettings(Settings, frozen=True):
    """What a label must reach to be trained on."""

    confidence: Share = 0.6  # the mean over its words
    agreement: Share = 0.4  # 1 minus the edit distance between the two models' words, over the longer
    rate: tuple[NonNegative, NonNegative] = (0.3, 10.0)  # the fewest and the most words or characters a second


class RoundModel(Settings, frozen=True):
    first: AsrSettings = AsrSettings()  # on the supervised data alone
    later: AsrSettings = AsrSettings()  # each starts from the round before; with no `model`, it keeps that one's


class PseudoSettings(Settings, frozen=True):
    batches: Annotated[tuple[Positive, ...], msgspec.Meta(max_length=50)] = (1, 1, 1)  # relative sizes, one a round
    relabel: bool = False  # each round labels all batches so far anew, not only its own
    ssl: RoundModel = RoundModel()
    fbank: RoundModel = RoundModel()
    decode: SearchSettings = SearchSettings()
    filter: FilterSettings = FilterSettings()
    supervised_share: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0.3  # the least, of an epoch's hours
