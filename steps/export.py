#!/usr/bin/env python3
"""Export a trained model's encoder and CTC head as OUT/model.onnx and OUT/tokens.txt, for sherpa-onnx."""

from pathlib import Path

from cabintalk.asr.export import export_ctc
from cabintalk.jobs.command import RunOptions, run_command, step_parser


def main() -> None:
    parser = step_parser(__doc__, jobs=False, conf=False)
    parser.add_argument("exp", type=Path, metavar="EXP")
    parser.add_argument("out", type=Path, metavar="OUT")
    args = parser.parse_args()
    export_ctc(args.exp, args.out, RunOptions.from_args(args))


if __name__ == "__main__":
    run_command(main)
