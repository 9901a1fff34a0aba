#!/usr/bin/env python3
"""Diarization on simulated cabins with unseen speakers, on recorded meetings, and its speed.

TS-VAD trains on the `train` speakers of the speech folders that have a split column.
"""

import shutil
import sys
from pathlib import Path

import numpy as np
from conversations import CONDITIONS, write_set
from measure import run_process

from cabintalk.data.audio import RATE, audio_files_under, write_audio
from cabintalk.data.directory import DataDir, Session, write_data_dir
from cabintalk.data.manifests import Recording, Supervision, probe_recording
from cabintalk.data.transcripts import RTTM, read_rttm, read_uem
from cabintalk.diarization.diarize import as_turns, diarize, find_turns
from cabintalk.diarization.first_pass import speech_cues
from cabintalk.diarization.settings import Decision, DiarizeSettings, TsVadSettings
from cabintalk.diarization.train import train_diarizer
from cabintalk.diarization.turns import decide
from cabintalk.diarization.vad import STFT, Microphones, running_mean
from cabintalk.jobs.command import RunOptions, plain_parser, run_command
from cabintalk.report.table import markdown_table, with_interval
from cabintalk.scoring.diarization import score_der
from cabintalk.training.settings import TrainingSettings

COLLAR = 0.25
REPEATS = {"train": 2, "dev": 1, "eval": 2}
TS_VAD = TsVadSettings(
    width=48,
    voice_dropout=0.8,
    batch_crops=8,
    training=TrainingSettings(epochs=16, learning_rate=0.004, precision="float32"),
)
STEP = Path(__file__).resolve().parents[1] / "steps" / "diarize.py"


def loudest_microphone(session: Session) -> list[Supervision]:
    """Our VAD, with each frame given to the microphone that is then loudest above the rumble."""
    microphones, scores = Microphones.of(session.recording, session.references), []
    for first, last in microphones.blocks():
        change = np.diff(microphones.load(first, last), append=0)
        energy = running_mean(np.add.reduceat(change**2, np.arange(0, change.shape[1], STFT.shift), axis=1), 25)
        scores.append((energy == energy.max(0)) * speech_cues(microphones.hear((first, last)))[0])
    return as_turns(microphones, decide(np.hstack(scores), Decision()), list(range(len(microphones.channels))))


def accuracy(truth: list[Supervision], systems: dict[str, list[Supervision]]) -> str:
    def counts(turns: list[Supervision]) -> dict[str, int]:
        return {name: len({turn.talker for turn in turns if turn.session == name}) for name in sessions}

    sessions, lines = {turn.session for turn in truth}, []
    for name, found in systems.items():
        parts = [
            [[turn for turn in own if turn.session.startswith(f"{c}_")] for own in (truth, found)] for c in CONDITIONS
        ]
        pooled = score_der(truth, found, COLLAR)
        lines.append(
            [
                name,
                *(f"{score_der(own, theirs, COLLAR).summary()['percent']:.1f}" for own, theirs in parts),
                with_interval(pooled.summary()["percent"], pooled.summary()["interval"]),
                with_interval(*pooled.against(score_der(truth, systems["clustering"], COLLAR)), "+")
                * (name != "clustering"),
                f"{score_der(truth, found).summary()['percent']:.1f}",
                f"{len(counts(truth).items() & counts(found).items())}/{len(sessions)}",
            ]
        )
    return markdown_table(["system", *CONDITIONS, "pooled", "against clustering", "no collar", "count right"], lines)


def on_meetings(folder: Path) -> str:
    truth, spans = read_rttm(folder / "test.rttm"), read_uem(folder / "test.uem")
    recordings = [probe_recording(file.stem, [file]) for file in audio_files_under(folder) if file.stem in spans]
    systems = {
        "one speaker, all the time": [Supervision(own.id, own.id, 0, own.duration) for own in recordings],
        "one speaker, our VAD": [
            turn for own in recordings for turn in find_turns(own, None, DiarizeSettings(speakers=1))
        ],
        "clustering": [turn for own in recordings for turn in find_turns(own, None, DiarizeSettings())],
    }
    kinds, scored = ("errors", "missed", "false_alarm", "confusion"), {}
    for name, found in systems.items():
        scored[name] = score_der(truth, found, COLLAR, spans).summary()
    lines = [[name, *(f"{100 * own[kind] / own['length']:.1f}" for kind in kinds)] for name, own in scored.items()]
    return markdown_table(["system", "DER", "missed", "false alarm", "confusion"], lines)


def speed(recording: Recording, work: Path) -> str:
    """The whole process, on one session played over and over."""
    lines = []
    for minutes in (20, 180):
        folder = work / f"{minutes}min"
        files = [folder / f"{number}.wav" for number in recording.channels]
        for file, channel in zip(files, recording.load(), strict=True):
            write_audio(file, np.resize(channel, minutes * 60 * RATE))
        write_data_dir(folder / "data", [Session(probe_recording("long", files), [])])
        wall, cpu, peak = run_process([sys.executable, STEP, folder / "data", folder / "found"])
        shutil.rmtree(folder)
        lines.append([str(minutes), f"{wall:.1f}", f"{cpu:.1f}", f"{60 * minutes / wall:.0f}x", f"{peak:.0f}"])
    return markdown_table(["minutes", "wall s", "CPU s", "of real time", "MB"], lines)


def main() -> None:
    parser = plain_parser(__doc__)
    parser.add_argument("speech", type=Path, nargs="+", metavar="SPEECH", help="speech folders")
    parser.add_argument("work", type=Path, metavar="WORK")
    parser.add_argument("--set", choices=["dev", "eval"], default="eval")
    parser.add_argument("--speaker", type=Path, action="append", default=[], metavar="EXP", help="adds TS-VAD on these")
    parser.add_argument("--meetings", type=Path, metavar="DIR", help="recorded audio, with test.rttm and test.uem")
    parser.add_argument("--speed", action="store_true", help="time 20 minutes and three hours")
    args = parser.parse_args()
    work, options = args.work, RunOptions()
    for split in {args.set, *(("train", "dev") if args.speaker else ())}:
        write_set(args.speech, split, REPEATS[split], work / split)
    data = DataDir(work / args.set)
    diarize(data.path, work / f"{args.set}_clustering", None, DiarizeSettings(), options)
    systems = {
        "loudest microphone": [turn for session in data.sessions() for turn in loudest_microphone(session)],
        "clustering": read_rttm(work / f"{args.set}_clustering" / RTTM),
    }
    if args.speaker:
        train_diarizer([work / "train"], work / "dev", work / "ts_vad", args.speaker, TS_VAD, options)
        diarize(data.path, work / f"{args.set}_ts-vad", work / "ts_vad", DiarizeSettings(), options)
        systems["ts-vad"] = read_rttm(work / f"{args.set}_ts-vad" / RTTM)
    print(accuracy(list(data.turns()), systems), end="\n\n")
    if args.meetings:
        print(on_meetings(args.meetings), end="\n\n")
    if args.speed:
        print(speed(next(own for own in data.recordings() if own.id.startswith("10dB") and "_4_" in own.id), work))


if __name__ == "__main__":
    run_command(main)
