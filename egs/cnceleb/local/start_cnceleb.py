#!/usr/bin/env python3
"""Check a run's configuration and sources, fetch its SSL model, and write each step's settings to WORK/conf.

Prints the kind of audio that the results will be on, and `tiny` if the SSL model is to be trained on the spot.
"""

from pathlib import Path

import cnceleb_layout as layout
import msgspec
from prepare_cnceleb import ReaderSettings
from simulate_cnceleb import StandInSettings

from cabintalk.config import Settings, load_settings
from cabintalk.data.table import read_table, table_path
from cabintalk.errors import Faults
from cabintalk.jobs.command import run_command
from cabintalk.pipelines.adapt_ssl import AdaptSettings
from cabintalk.pipelines.recipe import Run, fetch_for, start_parser, start_work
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
    settings, faults, kind = load_settings(args.conf, RecipeSettings), Faults(), "synthetic"
    with faults.catch():
        if args.corpus:
            layout.find_releases(Path(args.corpus))
            kind = layout.kind_of_corpus(Path(args.corpus))
        elif args.speech:
            read_table(Path(args.speech))
            kind = settings.corpus.kind(table_path(Path(args.speech)))
    fetch_for(msgspec.structs.astuple(settings), faults)
    faults.raise_any(args.conf)
    start_work(args.work, Run.of("cnceleb", args.speech, args.corpus), args.stage, settings)
    print(kind, "" if settings.ecapa_ssl.ssl.model else "tiny")


if __name__ == "__main__":
    run_command(main)
