#!/usr/bin/env python3
"""Transcribe every turn of a data directory with a hybrid model. Several networks average their state posteriors.

GRAPH comes from steps/make_graph.py. OUT gets what steps/decode.py writes, and lattices.txt.
"""

from pathlib import Path

from cabintalk.config import load_settings
from cabintalk.hybrid.settings import HybridSearchSettings
from cabintalk.jobs.command import RunOptions, run_command, step_parser
from cabintalk.pipelines.decode_hybrid import decode_hybrid


def main() -> None:
    parser = step_parser(__doc__)
    parser.add_argument("graph", type=Path, metavar="GRAPH")
    parser.add_argument("models", type=Path, nargs="+", metavar="MODEL")
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("--device", choices=["cpu", "cuda"], help="of the networks (default: cpu)")
    args = parser.parse_args()
    settings = load_settings(args.conf, HybridSearchSettings, device=args.device)
    decode_hybrid(args.graph, args.models, args.data, args.out, settings, RunOptions.from_args(args))


if __name__ == "__main__":
    run_command(main)
