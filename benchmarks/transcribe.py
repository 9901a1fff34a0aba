#!/usr/bin/env python3
"""`cabintalk transcribe` on simulated four-talker cabins, against the same model on their mix with the true turns."""

import sys
from pathlib import Path

from measure import run_process
from sessions import whole_sentences

from cabintalk.asr.decode import decode
from cabintalk.asr.settings import SearchSettings
from cabintalk.asr.transcript import STM
from cabintalk.data.audio import RATE, write_audio
from cabintalk.data.directory import Session, write_data_dir
from cabintalk.data.manifests import Supervision, probe_recording
from cabintalk.data.table import read_table
from cabintalk.data.text import is_mandarin
from cabintalk.data.transcripts import read_stm
from cabintalk.jobs.command import RunOptions, plain_parser, run_command
from cabintalk.report.table import markdown_table, with_interval
from cabintalk.scoring.attribution import score_attribution

TURNS = 12
COMMAND = Path(sys.executable).with_name("cabintalk")


def main() -> None:
    parser = plain_parser(__doc__)
    parser.add_argument("speech", type=Path, metavar="SPEECH")
    parser.add_argument("work", type=Path, metavar="WORK", help="a new folder")
    parser.add_argument("--model", default="whisper-base")
    parser.add_argument("--sessions", type=int, default=3)
    parser.add_argument("--set", choices=["dev", "eval"], default="eval")
    args = parser.parse_args()
    work, mixes, found, seconds = args.work, [], [], 0.0
    language = read_table(args.speech)[0].language
    for number in range(args.sessions):
        name, session = f"cabin{number}", whole_sentences(args.speech, "hard", TURNS, args.set, number)
        write_audio(work / f"{name}.wav", session.audio)
        write_audio(work / f"{name}-mix.wav", session.audio.mean(0))
        turns = [
            Supervision(
                f"{name}-{at}", name, own.start / RATE, (own.end - own.start) / RATE, 0, text, language, own.speaker
            )
            for at, (own, text) in enumerate(zip(session.turns, session.texts, strict=True))
        ]
        mixes.append(Session(probe_recording(name, [work / f"{name}-mix.wav"]), turns))
        seconds += run_process(
            [COMMAND, "transcribe", work / f"{name}.wav", "--out", work / name, "--model", args.model]
        ).wall
        found += read_stm(work / name / "transcript.stm")
    write_data_dir(work / "mix", mixes)
    decode(args.model, work / "mix", work / "mix-decoded", SearchSettings(), RunOptions())
    truth, metric = [turn for own in mixes for turn in own.turns], "cpcer" if is_mandarin(language) else "cpwer"
    mixed, ours = (score_attribution(metric, truth, own) for own in (read_stm(work / "mix-decoded" / STM), found))
    audio = sum(own.recording.duration for own in mixes)
    lines = [
        ["mix, true turns", f"{mixed.summary()['percent']:.1f}", "", ""],
        [
            "transcribe",
            f"{ours.summary()['percent']:.1f}",
            with_interval(*ours.against(mixed), "+"),
            f"{audio / seconds:.1f}x",
        ],
    ]
    print(markdown_table([f"{audio / 60:.1f} minutes", f"{metric}, %", "difference", "of real time"], lines))


if __name__ == "__main__":
    run_command(main)
