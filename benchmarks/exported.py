#!/usr/bin/env python3
"""An exported model under sherpa-onnx against PyTorch, with a beam of 1 and one thread."""

import functools
import shutil
import tempfile
from pathlib import Path

from measure import cpu_time, use_one_thread

from cabintalk.asr.decode import find_model
from cabintalk.asr.export import export_model
from cabintalk.asr.recogniser import Clip
from cabintalk.asr.settings import SearchSettings
from cabintalk.asr.transcript import text_of
from cabintalk.data.directory import DataDir
from cabintalk.jobs.command import RunOptions, plain_parser, run_command
from cabintalk.report.table import markdown_table
from cabintalk.scoring.error_rate import score


def main() -> None:
    use_one_thread()
    parser = plain_parser(__doc__)
    parser.add_argument("exp", type=Path, metavar="EXP")
    parser.add_argument("data", type=Path, metavar="DATA")
    args = parser.parse_args()
    pairs = list(DataDir(args.data).recorded_turns())
    clips, truth = [Clip(own.load_turn(turn)) for own, turn in pairs], {turn.id: turn.text or "" for _, turn in pairs}
    seconds, lines, first = sum(turn.duration for _, turn in pairs), [], list[str]()
    with tempfile.TemporaryDirectory() as name:
        export_model(args.exp, exact := Path(name, "float"), None, RunOptions())
        small = shutil.copytree(exact, Path(name, "int8"), ignore=shutil.ignore_patterns("*[rl].onnx"))
        forms = {"PyTorch": (args.exp, "*.safetensors"), "float": (exact, "*[rl].onnx"), "int8": (small, "*.onnx")}
        for form, (folder, files) in forms.items():
            model = find_model(str(folder)).load(SearchSettings(beam=1))
            pieces, spent = cpu_time(functools.partial(model, clips))
            first = first or list(map(text_of, pieces))
            same = sum(text_of(own) == text for own, text in zip(pieces, first, strict=True))
            rate = score("wer", truth, dict(zip(truth, map(text_of, pieces), strict=True))).summary()["percent"]
            size = sum(file.stat().st_size for file in folder.glob(files)) / 1e6
            lines.append([form, f"{same}/{len(clips)}", f"{rate:.1f}", f"{size:.1f}", f"{seconds / spent:.0f}x"])
    print(markdown_table(["model", "same text", "WER, %", "MB", "of real time"], lines))


if __name__ == "__main__":
    run_command(main)
