#!/usr/bin/env python3
"""The speed of CGMM beamforming, and what a dead microphone costs, on the dev set of a finished egs/chime4/run.sh."""

import sys
from pathlib import Path

import numpy as np
from measure import run_process
from msgspec.structs import replace

from cabintalk.config import load_settings
from cabintalk.data.audio import write_audio
from cabintalk.data.directory import DataDir, Session, write_data_dir
from cabintalk.data.transcripts import read_kaldi_text
from cabintalk.hybrid.settings import HybridSearchSettings
from cabintalk.jobs.command import RunOptions, plain_parser, run_command
from cabintalk.pipelines.decode_hybrid import decode_hybrid
from cabintalk.report.table import markdown_table, with_interval
from cabintalk.scoring.error_rate import score

ENHANCE = Path(__file__).resolve().parents[1] / "steps" / "enhance.py"
DEAD = 4  # the bottom middle microphone, which usually hears best


def main() -> None:
    parser = plain_parser(__doc__)
    parser.add_argument("work", type=Path, metavar="WORK")
    parser.add_argument("out", type=Path, metavar="OUT", help="a new folder")
    args = parser.parse_args()
    work, out, sessions = args.work, args.out.resolve(), list(DataDir(args.work / "data" / "dev_6ch").sessions())
    write_audio(
        out / "dead.wav", 1e-4 * np.random.default_rng(0).standard_normal(max(own.recording.length for own in sessions))
    )

    def with_dead(session: Session) -> Session:
        sources = [
            replace(own, source=str(out / "dead.wav")) if own.channels == [DEAD] else own
            for own in session.recording.sources
        ]
        return replace(session, recording=replace(session.recording, sources=sources))

    write_data_dir(out / "six", sessions)
    write_data_dir(out / "one dead", map(with_dead, sessions))
    said, settings = (
        {own.turns[0].id: own.turns[0].text or "" for own in sessions},
        load_settings(work / "conf" / "decode.yaml", HybridSearchSettings),
    )
    scores, lines = [], []
    for name in ("six", "one dead"):
        enhanced, decoded = out / f"{name}.enhanced", out / f"{name}.decoded"
        cost = run_process([sys.executable, ENHANCE, "--nj", 1, "--method", "gsc-postfilter", out / name, enhanced])
        decode_hybrid(work / "exp" / "graph", [work / "exp" / "dnn"], enhanced, decoded, settings, RunOptions())
        scores.append(score("wer", said, read_kaldi_text(decoded / "text")))
        speed, gap = (
            sum(own.recording.duration for own in sessions) / cost.cpu,
            with_interval(*scores[-1].against(scores[0]), "+"),
        )
        lines.append([name, f"{speed:.0f}x", f"{scores[-1].summary()['percent']:.1f}", gap * (name != "six")])
    print(markdown_table(["microphones", "of real time, by CPU time", "WER, %", "difference"], lines))


if __name__ == "__main__":
    run_command(main)
