#!/usr/bin/env python3
"""Check a run's configuration and sources, and write each step's settings to WORK/conf.

Prints the kind of audio that the results will be on.
"""

import mucs_layout as layout
from change_channel import ChannelSettings
from simulate_mucs import StandInSettings

from cabintalk.asr.settings import AsrSettings, SearchSettings
from cabintalk.config import Settings, load_settings
from cabintalk.data.features import FeatureSettings
from cabintalk.errors import require_extra
from cabintalk.hybrid.settings import GmmSettings, HybridSearchSettings, NetworkSettings
from cabintalk.jobs.command import run_command
from cabintalk.lm.settings import LmSettings
from cabintalk.pipelines.recipe import start_parser, start_recipe
from cabintalk.simulation.settings import SynthesisSettings


class RecipeSettings(Settings, frozen=True):
    speech: SynthesisSettings = SynthesisSettings()
    corpus: StandInSettings = StandInSettings()
    channel: ChannelSettings = ChannelSettings()
    features: FeatureSettings = FeatureSettings()
    B0: AsrSettings = AsrSettings()  # and B3, on Latin transcripts
    B1_frozen: AsrSettings = AsrSettings()  # from B0
    B1: AsrSettings = AsrSettings()  # from that
    C0: AsrSettings = AsrSettings()  # from B0
    C1: AsrSettings = AsrSettings()  # from B3
    L0: AsrSettings = AsrSettings()  # on B0's encoder, and L1 on B3's
    denoised: AsrSettings = AsrSettings()  # a model goes on with such audio; with no `model`, it keeps its own
    augmented: AsrSettings = AsrSettings()
    lstm: LmSettings = LmSettings(model="lstm")
    decode: SearchSettings = SearchSettings(search="joint")
    gmm: GmmSettings = GmmSettings(until="lda-mllt")  # the corpus names no speakers to adapt to
    tdnn: NetworkSettings = NetworkSettings()  # and each monolingual one
    tdnn_lstm: NetworkSettings = NetworkSettings()
    tdnn_f: NetworkSettings = NetworkSettings()
    decode_hybrid: HybridSearchSettings = HybridSearchSettings()


def main() -> None:
    args = start_parser(__doc__).parse_args()
    settings = load_settings(args.conf, RecipeSettings)
    require_extra("recipes", "indic_transliteration")
    print(start_recipe("mucs", args, settings, layout.find_parts, bool(settings.corpus.distorted)), "")


if __name__ == "__main__":
    run_command(main)
