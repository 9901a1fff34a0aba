#!/usr/bin/env python3
"""Every front end on cabins simulated from real English and Mandarin speech: SDR, Whisper's errors, CPU time.

ENGLISH and MANDARIN are folders with utterances.tsv. Finished systems are kept in WORK and not run again.
"""

import functools
import hashlib
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from measure import cpu_time, use_one_thread
from msgspec.structs import replace
from sessions import SPLITS, BenchmarkSession, whole_sentences

from cabintalk.asr.decode import Model, find_model
from cabintalk.asr.recogniser import Clip, Recogniser
from cabintalk.asr.settings import SearchSettings
from cabintalk.asr.transcript import text_of
from cabintalk.files import read_json, write_json, write_lines
from cabintalk.frontend.separate import separate
from cabintalk.frontend.settings import AecSettings, EnhanceSettings
from cabintalk.jobs.command import RunOptions, run_command, step_parser
from cabintalk.jobs.step import Step, Workspace
from cabintalk.report.table import markdown_table, with_interval
from cabintalk.scoring.error_rate import Scored, score

SCENES = ("still", "usual", "music", "hard", "moving", "loud")
TURNS = {"dev": {"en": 12, "zh": 8}, "eval": {"en": 24, "zh": 16}}  # in each scene
DEFAULT = EnhanceSettings()


def changed(**gss: Any) -> EnhanceSettings:
    return replace(DEFAULT, gss=replace(DEFAULT.gss, **gss))


SYSTEMS: dict[str, EnhanceSettings | None] = {
    "headset": None,
    "seat microphone": replace(DEFAULT, method="seat-mic"),
    "AEC + delay-and-sum": replace(DEFAULT, method="delay-sum"),
    "AEC + IVA": replace(DEFAULT, method="iva"),
    "reference GSS": None,
    "ours": DEFAULT,
    "ours without AEC": replace(DEFAULT, aec=AecSettings(enabled=False)),
    "ours without WPE": changed(dereverberate=False),
    "ours without the local prior": changed(local_prior=False),
    "ours with the maximum-SNR reference": changed(reference="max-snr"),
    "ours with MVDR": changed(beamformer="mvdr"),
    "ours with recursive MVDR": changed(beamformer="recursive-mvdr"),
    "ours with a post-filter": changed(mask_floor=0.4),
}


class Case(msgspec.Struct):
    speech: Path
    language: str
    scene: str
    split: str


class Job(msgspec.Struct):
    system: str
    settings: EnhanceSettings | None
    model: Model
    heard: Path  # transcripts by the hash of their audio: systems often give a turn the same samples


class Outcome(msgspec.Struct):
    references: dict[str, str]
    hypotheses: dict[str, str]
    sdrs: list[tuple[float, float]]
    cpu: float


def run_case(job: Job, case: Case) -> Outcome:
    session = whole_sentences(case.speech, case.scene, TURNS[case.split][case.language], case.split)
    outputs, cpu = cpu_time(lambda: _outputs(job, session))
    keys = [f"{case.language}-{case.scene}-{index}" for index in range(len(outputs))]
    texts = [_transcribe(job, Clip(output.astype(np.float32), case.language)) for output in outputs]
    references, hypotheses = (dict(zip(keys, side, strict=True)) for side in (session.texts, texts))
    return Outcome(references, hypotheses, session.sdr(dict(enumerate(outputs))).tolist(), cpu)


def _outputs(job: Job, session: BenchmarkSession) -> list[np.ndarray]:
    if job.settings:
        return separate(session.audio, session.turns, job.settings, session.simulated.references)
    if job.system == "headset":
        return session.cut(session.simulated.headsets)
    return [session.reference_gss(index) for index in range(len(session.turns))]


def _transcribe(job: Job, clip: Clip) -> str:
    file = job.heard / hashlib.sha256(clip.samples.tobytes()).hexdigest()
    if not file.exists():
        write_lines(file, [text_of(_recogniser(job.model)([clip])[0])])
    return file.read_text().strip()


@functools.cache
def _recogniser(model: Model) -> Recogniser:
    return model.load(SearchSettings())


def scored(outcomes: list[Outcome], part: str = "") -> Scored:
    """`cer` counts English words and Chinese characters, so it pools both languages."""
    references = {key: text for outcome in outcomes for key, text in outcome.references.items() if part in key}
    hypotheses = {key: text for outcome in outcomes for key, text in outcome.hypotheses.items() if part in key}
    return score("cer", references, hypotheses)


def report(results: dict[str, list[Outcome]]) -> None:
    def percent(system: str, part: str = "") -> float:
        total = scored(results[system], part).total
        return 100 * total.errors / total.length

    rows, ours = [], scored(results["ours"])
    words, characters = (scored(results["ours"], part).total.length for part in ("en-", "zh-"))
    print(f"{words} English words, {characters} Chinese characters\n")
    for system, outcomes in results.items():
        sdrs = np.mean([pair for outcome in outcomes for pair in outcome.sdrs], axis=0)
        closed = (percent("seat microphone") - percent(system)) / (percent("seat microphone") - percent("headset"))
        row = [system, *(f"{value:.1f}" for value in (*sdrs, *(percent(system, part) for part in ("en-", "zh-", ""))))]
        row += ["" if system == "ours" else with_interval(*scored(outcomes).against(ours), "+"), f"{closed:.0%}"]
        rows.append([*row, f"{sum(outcome.cpu for outcome in outcomes):.0f}"])
    header = ["system", "SDR", "above 150 Hz", "WER", "CER", "pooled", "points against ours", "gap closed", "CPU s"]
    print(markdown_table(header, rows), end="\n\n")
    by_scene = [[system, *(f"{percent(system, f'-{scene}-'):.1f}" for scene in SCENES)] for system in results]
    print(markdown_table(["pooled errors", *SCENES], by_scene))


def run_system(job: Job, cases: list[Case], out: Path, options: RunOptions) -> list[Outcome]:
    def body(workspace: Workspace) -> None:
        costs = [3.0 if case.language == "en" else 1.0 for case in cases]
        write_json(workspace.dir / "outcomes.json", workspace.map(run_case, job, cases, costs))

    Step("benchmark", out, [job, cases]).run(body, options)
    return read_json(out / "outcomes.json", list[Outcome])


def main() -> None:
    parser = step_parser(__doc__, conf=False)
    for name in ("english", "mandarin", "work"):
        parser.add_argument(name, type=lambda text: Path(text).resolve(), metavar=name.upper())
    parser.add_argument("--split", choices=SPLITS, default="eval")
    parser.add_argument("--model", default="whisper-base")
    args = parser.parse_args()
    use_one_thread()
    model, results = find_model(args.model), {}
    speech = {"en": args.english, "zh": args.mandarin}
    cases = [Case(speech[language], language, scene, args.split) for language in speech for scene in SCENES]
    for system, settings in SYSTEMS.items():
        job = Job(system, settings, model, args.work / "heard" / model.folder.name)
        results[system] = run_system(job, cases, args.work / args.split / system, RunOptions.from_args(args))
    report(results)


if __name__ == "__main__":
    run_command(main)
