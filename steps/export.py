#!/usr/bin/env python3
"""Export a model or a data directory for other toolkits.

An experiment directory becomes ONNX files, in float and int8, which sherpa-onnx runs as they are:
encoder, decoder and joiner for a transducer, or model.onnx for the CTC head.
A data directory becomes OUT/cuts.jsonl.gz with fbank, which an icefall recipe trains from.
"""

from pathlib import Path

from cabintalk.asr.export import export_model
from cabintalk.data.directory import RECORDINGS
from cabintalk.data.features import FeatureSettings, make_features
from cabintalk.jobs.command import RunOptions, run_command, step_parser


def main() -> None:
    parser = step_parser(__doc__, conf=False)
    parser.add_argument("source", type=Path, metavar="EXP|DATA")
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("--head", choices=["ctc", "transducer"], help="default: the transducer, if there is one")
    args = parser.parse_args()
    if (args.source / RECORDINGS).exists():
        make_features(args.source, args.out, FeatureSettings(), RunOptions.from_args(args))
    else:
        export_model(args.source, args.out, args.head, RunOptions.from_args(args))


if __name__ == "__main__":
    run_command(main)
