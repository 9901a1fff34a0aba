#!/usr/bin/env python3
"""Check a run's configuration and sources, and write each step's settings to WORK/conf.

Prints the kind of audio that the results will be on.
"""

from msgspec.structs import replace
from prepare_librispeech import find_parts

from cabintalk.asr.settings import AnchorSettings, AsrSettings, SearchSettings
from cabintalk.config import Settings, load_settings, save_settings
from cabintalk.data.features import FeatureSettings
from cabintalk.errors import InputError
from cabintalk.jobs.command import run_command
from cabintalk.pipelines.recipe import start_parser, start_recipe
from cabintalk.simulation.mixtures import MixtureSettings
from cabintalk.simulation.settings import SynthesisSettings

SYSTEMS = ("baseline", "bias", "gate", "bias+gate", "bias+gate+fr", "bias+gate+vic")


class RecipeSettings(Settings, frozen=True):
    speech: SynthesisSettings = SynthesisSettings()
    features: FeatureSettings = FeatureSettings()
    warm_up: AsrSettings = AsrSettings()  # the encoder and the auxiliary network, on one talker
    transducer: AsrSettings = AsrSettings()  # goes on from it
    systems: AsrSettings = AsrSettings()  # all six go on from that, and differ only in `model.anchor`
    mixtures: MixtureSettings = MixtureSettings()  # for testing; their anchors are of the kind that `systems` learn
    decode: SearchSettings = SearchSettings()


def system_settings(name: str, shared: AsrSettings) -> AsrSettings:
    parts, anchor = name.split("+"), shared.model.anchor
    objective = parts[-1] if parts[-1] in ("fr", "vic") else "none"
    anchor = replace(anchor, bias="bias" in parts, gate="gate" in parts, objective=objective)
    return replace(shared, model=replace(shared.model, anchor=AnchorSettings() if name == "baseline" else anchor))


def main() -> None:
    args = start_parser(__doc__).parse_args()
    settings = load_settings(args.conf, RecipeSettings)
    model = settings.systems.model
    if not (model.anchor.width and model.mixing.share):
        raise InputError(f"{args.conf}: `systems.model` needs `anchor.width` and `mixing.share` above 0; set them")
    mixtures = replace(settings.mixtures, anchor=model.mixing.anchor, anchor_seconds=model.mixing.anchor_seconds)
    print(start_recipe("anchored", args, replace(settings, mixtures=mixtures), find_parts), "")
    for name in SYSTEMS:
        save_settings(args.work / "conf" / f"{name}.yaml", system_settings(name, settings.systems))


if __name__ == "__main__":
    run_command(main)
