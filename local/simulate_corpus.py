#!/usr/bin/env python3
"""Simulate a stand-in for ICMC-ASR, in its layout, from a speech folder (utterances.tsv and audio).

Besides train, dev and both evaluation sets, OUT gets noise recordings and an unlabelled pool.
"""

import logging
from collections import Counter
from pathlib import Path

import icmc_layout as layout
import msgspec
import numpy as np
from stand_in_plan import CorpusSettings, SessionPlan, plan_sessions

from cabintalk.data.audio import RATE, read_audio, to_samples, write_audio
from cabintalk.data.table import probe_utterances, read_table
from cabintalk.data.textgrid import Interval, Tier, write_textgrid
from cabintalk.errors import Faults, require_extra
from cabintalk.files import write_json
from cabintalk.jobs.command import run_command
from cabintalk.jobs.step import Workspace
from cabintalk.pipelines.recipe import STAND_IN, kind_of_stand_in
from cabintalk.pipelines.stand_in import stand_in_command
from cabintalk.seeding import rng_for
from cabintalk.simulation.conversation import trim_to_speech

TURN_MARGIN = 0.1  # seconds of the source's own silence kept round each turn
LONGEST_UTTERANCE = 120.0  # seconds

log = logging.getLogger("cabintalk.local")


class Job(msgspec.Struct):
    settings: CorpusSettings
    folder: Path


def simulate_session(job: Job, plan: SessionPlan) -> float:
    """Write one session's folder, and return its length in seconds."""
    from cabintalk.simulation.session import simulate, simulate_noise

    folder, rng = job.folder / plan.folder, rng_for("session", job.settings.seed, plan.folder)
    if not plan.talkers:
        noise = simulate_noise(to_samples(job.settings.noise_seconds), plan.scene, rng)
        _write_channels(folder, [f"noise_{name}" for name in layout.FAR], noise)
        return job.settings.noise_seconds
    speech = [[trim_to_speech(read_audio(u.audio)[0], TURN_MARGIN) for u in own] for own in plan.talkers]
    session = simulate(speech, plan.scene, rng)
    seconds = session.far.shape[1] / RATE
    _write_channels(folder, list(layout.FAR), session.far)
    if session.references is not None:
        _write_channels(folder, list(layout.REFERENCES), session.references)
    if plan.folder.startswith(layout.UNLABELLED):
        return seconds
    names = [layout.headset(layout.SEATS[seat]) for seat in session.seats]
    _write_channels(folder, names, session.headsets)
    for talker, (name, own) in enumerate(zip(names, plan.talkers, strict=True)):
        turns = [turn for turn in session.turns if turn.talker == talker]
        intervals = [Interval(turn.start / RATE, turn.end / RATE, own[turn.utterance].text) for turn in turns]
        write_textgrid(folder / f"{name}.TextGrid", [Tier(own[0].speaker, intervals)], seconds)
    return seconds


def _write_channels(folder: Path, names: list[str], audio: np.ndarray) -> None:
    for name, channel in zip(names, audio, strict=True):
        write_audio(folder / f"{name}.wav", channel)


def write_corpus(workspace: Workspace, table: Path, settings: CorpusSettings) -> None:
    require_extra("simulate", "pyroomacoustics")
    utterances = read_table(table)
    faults = Faults()
    lengths = {session.recording.id: session.recording.duration for session in probe_utterances(utterances, faults)}
    for utterance in utterances:
        if lengths.get(utterance.id, 0) > LONGEST_UTTERANCE:
            faults.add(f"{utterance.place}: longer than {LONGEST_UTTERANCE:.0f} s; cut it into sentences")
    faults.raise_any(f"{table}, {len(utterances)} rows")
    workspace.report_skipped([f"{u.place}: {u.id} has no text" for u in utterances if not u.text])
    plans = plan_sessions([utterance for utterance in utterances if utterance.text], settings, table)
    costs = [sum(lengths[u.id] for own in plan.talkers for u in own) or settings.noise_seconds for plan in plans]
    seconds = workspace.map(simulate_session, Job(settings, workspace.dir), plans, costs)
    note = layout.StandIn(
        kind_of_stand_in(table),
        Counter(utterance.language for utterance in utterances).most_common(1)[0][0],
        {plan.folder: plan.scene.name for plan in plans},
    )
    write_json(workspace.dir / STAND_IN, note)
    log.info("%s: %d %s sessions, %.2f h", workspace.out, len(plans), note.data, sum(seconds) / 3600)


if __name__ == "__main__":
    run_command(lambda: stand_in_command(__doc__, "simulate_corpus", CorpusSettings, write_corpus))
