#!/usr/bin/env python3
"""Check a run's configuration and sources, fetch its SSL model, and write each step's settings to WORK/conf.

Prints the kind of audio that the results will be on, and `tiny` if the SSL model is to be trained on the spot.
"""

import cnceleb_layout as layout
from prepare_cnceleb import ReaderSettings
from simulate_cnceleb import StandInSettings

from cabintalk.config import Settings, load_settings
from cabintalk.jobs.command import run_command
from cabintalk.pipelines.adapt_ssl import AdaptSettings
from cabintalk.pipelines.recipe import start_parser, start_recipe
from cabintalk.simulation.settings import SynthesisSettings
from cabintalk.speaker.settings import SpeakerSettings, TrialSettings


class RecipeSettings(Settings, frozen=True):
    speech: SynthesisSettings = SynthesisSettings()
    corpus: StandInSettings = StandInSettings()
    reader: ReaderSettings = ReaderSettings()
    tiny_ssl: AdaptSettings = AdaptSettings()  # trained only if `ecapa_ssl` names no model
    ivector: SpeakerSettings = SpeakerSettings()
    xvector: SpeakerSettings = SpeakerSettings()
    ecapa_fbank: SpeakerSettings = SpeakerSettings()
    ecapa_pcen: SpeakerSettings = SpeakerSettings()
    ecapa_ssl: SpeakerSettings = SpeakerSettings()
    ecapa_attconv: SpeakerSettings = SpeakerSettings()
    trials: TrialSettings = TrialSettings()


def main() -> None:
    args = start_parser(__doc__).parse_args()
    settings = load_settings(args.conf, RecipeSettings)
    kind = start_recipe("cnceleb", args, settings, layout.find_releases, settings.corpus.is_simulated)
    print(kind, "" if settings.ecapa_ssl.ssl.model else "tiny")


if __name__ == "__main__":
    run_command(main)
