#!/usr/bin/env python3
"""Build the decoding graph of a hybrid model and an n-gram model. It serves every network trained from that GMM."""

from pathlib import Path

from cabintalk.hybrid.make_graph import make_graph
from cabintalk.jobs.command import RunOptions, run_command, step_parser


def main() -> None:
    parser = step_parser(__doc__, jobs=False, conf=False)
    parser.add_argument("model", type=Path, metavar="MODEL")
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("--lm", type=Path, help="an ARPA file or its folder (default: the model's, of its transcripts)")
    args = parser.parse_args()
    make_graph(args.model, args.lm, args.out, RunOptions.from_args(args))


if __name__ == "__main__":
    run_command(main)
