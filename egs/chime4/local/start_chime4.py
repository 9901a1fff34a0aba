#!/usr/bin/env python3
"""Check a run's configuration and sources, and write each step's settings to WORK/conf.

Prints the kind of audio that the results will be on. Links any lexicon, language model and text into WORK/conf.
"""

from pathlib import Path

import chime_layout as layout
from simulate_chime4 import StandInSettings

from cabintalk.config import Settings, load_settings
from cabintalk.data.lexicon import read_lexicon
from cabintalk.errors import Faults
from cabintalk.files import read_text
from cabintalk.frontend.settings import EnhanceSettings, MaskSettings
from cabintalk.hybrid.settings import GmmSettings, HybridSearchSettings, NetworkSettings
from cabintalk.jobs.command import run_command
from cabintalk.lm.model import lm_files
from cabintalk.lm.settings import LmSettings
from cabintalk.pipelines.recipe import link_file, start_parser, start_recipe
from cabintalk.simulation.settings import SynthesisSettings


class Language(Settings, frozen=True):
    lexicon: str = ""  # default: a speech folder's lexicon.txt, or else words are spelled by their letters
    lm: str = ""  # an ARPA file for the first pass; default: a trigram of the training transcripts
    text: str = ""  # more sentences, one a line, for the models that rescore


class RecipeSettings(Settings, frozen=True):
    speech: SynthesisSettings = SynthesisSettings()
    corpus: StandInSettings = StandInSettings()
    language: Language = Language()
    mask: MaskSettings = MaskSettings()
    enhance: EnhanceSettings = EnhanceSettings("gsc-postfilter", drop_failed=True)  # of sets B and C, and the loop
    gmm: GmmSettings = GmmSettings()
    dnn: NetworkSettings = NetworkSettings()
    dcnn1: NetworkSettings = NetworkSettings()  # the first four learn from sets A and C
    dcnn2: NetworkSettings = NetworkSettings()
    dcnn3: NetworkSettings = NetworkSettings()
    dcnn4: NetworkSettings = NetworkSettings()
    dcnn5: NetworkSettings = NetworkSettings()  # the last two from A and B
    dcnn6: NetworkSettings = NetworkSettings()
    decode: HybridSearchSettings = HybridSearchSettings()
    lstm: LmSettings = LmSettings(model="lstm")


def main() -> None:
    args = start_parser(__doc__).parse_args()
    settings, faults = load_settings(args.conf, RecipeSettings), Faults()
    own, beside = settings.language, Path(args.speech, "lexicon.txt")
    files = {
        "lexicon.txt": (own.lexicon or (str(beside) if args.speech and beside.is_file() else ""), read_lexicon),
        "lm.arpa": (own.lm, lm_files),
        "text.txt": (own.text, read_text),
    }
    for name, check in files.values():
        with faults.catch():
            if name:
                check(Path(name))
    faults.raise_any(args.conf)
    print(start_recipe("chime4", args, settings, layout.find_root), "")
    for link, (name, _) in files.items():
        link_file(args.work / "conf" / link, name)


if __name__ == "__main__":
    run_command(main)
