#!/usr/bin/env python3
"""Copy a data directory with its recording channels changed.

swap     the other languages' turns, in the channel that is measured on one language
unseen   all turns, through a fixed channel that nothing is trained on
denoise  all turns, with their steady noise filtered out: the paper's remedy
augment  each turn in the channel of a random language, often with a random room, microphone and noise: ours
"""

import itertools
import logging
from collections import defaultdict
from pathlib import Path

import msgspec
import mucs_layout as layout
import numpy as np
from msgspec.structs import replace

from cabintalk.config import Count, Settings, load_settings
from cabintalk.data.audio import RATE, resample, write_audio
from cabintalk.data.directory import DataDir, Session, write_data_dir
from cabintalk.data.distortion import DistortionSettings, distort
from cabintalk.data.manifests import Recording, Supervision, audio_path, probe_recording
from cabintalk.data.parcels import Parcel, pack
from cabintalk.errors import InputError
from cabintalk.jobs.command import RunOptions, run_command, step_parser
from cabintalk.jobs.step import Step, Workspace
from cabintalk.seeding import rng_for, seed_for

MEASURED_TURNS = 100  # of each language
PARCEL_SECONDS = 300

log = logging.getLogger("cabintalk.local")


class ChannelSettings(Settings, frozen=True):
    language: str = "or"  # whose channel `swap` lays on the others; if the data lacks it, its first language
    copies: Count = 2  # of each turn, from `augment`
    distortion: DistortionSettings = DistortionSettings(0.3, 0.6, 0.6, (10.0, 30.0))


class Job(msgspec.Struct):
    change: str
    settings: ChannelSettings
    spectra: dict[str, tuple[list[float], list[float]]]  # each language's channel
    folder: Path
    out: Path


def measure(turns: list[tuple[Recording, Supervision]]) -> dict[str, tuple[list[float], list[float]]]:
    from channels import Channel

    languages = defaultdict(list)
    for recording, turn in sorted(turns, key=lambda own: seed_for(own[1].id)):
        languages[turn.language or ""].append((recording, turn))
    found = {
        name: Channel.measure(r.load_turn(t) for r, t in own[:MEASURED_TURNS])
        for name, own in sorted(languages.items())
    }
    return {name: (own.speech.tolist(), own.noise.tolist()) for name, own in found.items()}


def changed(samples: np.ndarray, language: str, job: Job, rng: np.random.Generator) -> np.ndarray:
    from channels import Channel, denoised, unseen_channel

    if job.change in ("denoise", "unseen"):
        return denoised(samples) if job.change == "denoise" else unseen_channel(samples, rng)
    other = job.settings.language if job.change == "swap" else str(rng.choice(list(job.spectra)))
    source, target = (Channel(*np.array(job.spectra[name])) for name in (language, other))
    samples = target.laid_on(samples, source, rng)
    return distort(samples, job.settings.distortion, rng) if job.change == "augment" else samples


def change_turns(job: Job, parcel: Parcel) -> list[Session]:
    sessions = []
    for (recording, turn), copy in itertools.product(
        parcel.turns, range(job.settings.copies if job.change == "augment" else 1)
    ):
        name = f"{turn.id}_copy{copy + 1}" if job.change == "augment" else turn.id
        samples = changed(recording.load_turn(turn), turn.language or "", job, rng_for(job.change, name))
        write_audio(
            file := job.folder / audio_path(turn.language or "", name),
            resample(samples, RATE, layout.RATE),
            layout.RATE,
        )
        own = probe_recording(name, [file]).moved(job.folder, job.out)
        sessions.append(
            Session(own, [replace(turn, id=name, recording_id=name, start=0.0, duration=own.duration, channel=0)])
        )
    return sessions


def main() -> None:
    parser = step_parser(__doc__)
    parser.add_argument("change", choices=["swap", "unseen", "denoise", "augment"])
    parser.add_argument("source", type=Path, metavar="IN")
    parser.add_argument("out", type=Path, metavar="OUT")
    args = parser.parse_args()
    data, settings = DataDir(args.source), load_settings(args.conf, ChannelSettings)

    def body(workspace: Workspace) -> None:
        turns, chosen = list(data.recorded_turns()), settings
        spectra = measure(turns) if args.change in ("swap", "augment") else {}
        if args.change == "swap":
            if len(spectra) < 2:
                raise InputError(f"{args.source} has one language, so no channel can be swapped; give more")
            chosen = settings if settings.language in spectra else replace(settings, language=min(spectra))
            turns = [own for own in turns if own[1].language != chosen.language]
            log.info("laying the channel of %s on the other languages", chosen.language)
        job = Job(args.change, chosen, spectra, workspace.dir, workspace.out)
        sessions = itertools.chain(*workspace.stream(change_turns, job, pack(turns, PARCEL_SECONDS)))
        log.info("%s: %s", args.out, write_data_dir(workspace.dir, sessions))

    step = Step("change_channel", args.out, [args.change, settings], data.manifests, data.audio_files())
    step.run(body, RunOptions.from_args(args))


if __name__ == "__main__":
    run_command(main)
