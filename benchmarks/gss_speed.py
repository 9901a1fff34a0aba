#!/usr/bin/env python3
"""steps/enhance.py as a whole process, at its defaults, against the plain reference GSS.

SPEECH is a folder with utterances.tsv. The reference runs on a sample of the turns, and its time is scaled.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import Cost, run_process, use_one_thread
from sessions import SPLITS, BenchmarkSession, short_turns, write_session

from cabintalk.data.audio import RATE
from cabintalk.data.directory import DataDir
from cabintalk.jobs.command import plain_parser, run_command
from cabintalk.report.table import markdown_table, with_interval
from cabintalk.scoring.bootstrap import bootstrap_interval

ENHANCE = Path(__file__).resolve().parents[1] / "steps" / "enhance.py"
CASES = (("hard", 4), ("hard", 2), ("hard", 8), ("room", 4))  # scene and microphones


def enhance(session: BenchmarkSession, repeats: int = 1) -> tuple[Cost, list[np.ndarray]]:
    """The cost, and the turns of the first repeat."""
    with tempfile.TemporaryDirectory() as scratch:
        write_session(session, Path(scratch, "in"), repeats)
        cost = run_process([sys.executable, ENHANCE, Path(scratch, "in"), Path(scratch, "out")])
        recordings = list(DataDir(Path(scratch, "out")).recordings())[: len(session.turns)]
        return cost, [recording.load()[0] for recording in recordings]


def compare(session: BenchmarkSession, sample: int) -> tuple[Cost, list[str]]:
    """Our cost, and a row of the table."""
    cost, outputs = enhance(session)
    chosen = np.linspace(0, len(outputs), sample, endpoint=False).astype(int) + len(outputs) // sample // 2
    before = os.times()
    reference = {index: session.reference_gss(index) for index in chosen.tolist()}
    user, system = (np.subtract(os.times(), before)[:2] * len(outputs) / sample).tolist()
    theirs, ours = session.sdr(reference), session.sdr({index: outputs[index] for index in reference})
    row = [f"{user + system:.0f}", f"{cost.cpu:.1f}", f"{(user + system) / cost.cpu:.0f}x", f"{user / cost.cpu:.0f}x"]
    for base, gains in zip(theirs.T, (ours - theirs).T, strict=True):
        row += [f"{base.mean():.1f}", with_interval(gains.mean(), bootstrap_interval(gains, np.ones_like(gains)), "+")]
    return cost, row


def main() -> None:
    parser = plain_parser(__doc__)
    parser.add_argument("speech", type=Path, metavar="SPEECH")
    parser.add_argument("--split", choices=SPLITS, default="eval")
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--sample", type=int, default=20, help="turns that the reference separates")
    args = parser.parse_args()
    use_one_thread()
    quality, scaling = [], []
    for scene, microphones in CASES:
        session = short_turns(args.speech, scene, args.minutes, args.split, microphones=microphones)
        cost, row = compare(session, args.sample)
        quality.append([scene, str(microphones), *row])
        if (scene, microphones) == CASES[0]:
            for repeats, own in (1, cost), (10, enhance(session, 10)[0]):
                minutes = repeats * session.audio.shape[1] / RATE / 60
                scaling.append([f"{minutes:.1f}", f"{own.wall:.1f}", f"{own.cpu:.1f}", f"{own.peak_megabytes:.0f}"])
    header = ["scene", "microphones", "reference CPU s", "our CPU s", "speed", "without its system time"]
    header += ["reference SDR", "ours, dB more", "above 150 Hz", "ours, dB more"]
    print(markdown_table(header, quality), end="\n\n")
    print(markdown_table(["minutes", "wall s", "CPU s", "MB in the largest process"], scaling))


if __name__ == "__main__":
    run_command(main)
