#!/usr/bin/env python3
"""Score whether swapping the anchor swaps the transcript, into DECODE/score.

DATA comes from `steps/mix_talkers.py --both`. A mixture is right if each anchor's hypothesis is nearer to its own
talker's transcript than to the other's. Mixtures in which both say the same are left out.
"""

from pathlib import Path

import kaldialign

from cabintalk.data.directory import DataDir
from cabintalk.data.manifests import as_field
from cabintalk.data.text import word_tokens
from cabintalk.data.transcripts import read_kaldi_text
from cabintalk.errors import InputError
from cabintalk.jobs.command import RunOptions, run_command, step_parser
from cabintalk.report.results import score_labels


def followed(heard: list[str], said: list[list[str]]) -> str:
    first, second = (kaldialign.edit_distance(own, heard)["total"] / len(own) for own in said)
    return "neither" if first == second else "first" if first < second else "second"


def swaps(data: DataDir, decode: Path) -> tuple[dict[str, str], dict[str, str]]:
    hypotheses, found = read_kaldi_text(decode / "text"), {}
    for session in data.sessions():
        if len(session.turns) != 2:
            raise InputError(f"{data.path}: {session.recording.id} needs two turns; mix with --both")
        said = [word_tokens(turn.text or "") for turn in session.turns]
        if all(said) and said[0] != said[1]:
            heard = (word_tokens(hypotheses.get(as_field(turn.id), "")) for turn in session.turns)
            found[as_field(session.recording.id)] = " ".join(followed(own, said) for own in heard)
    return dict.fromkeys(found, "first second"), found


def main() -> None:
    parser = step_parser(__doc__, jobs=False, conf=False)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("decode", type=Path, metavar="DECODE")
    parser.add_argument("--system", required=True, help="its name in results.json")
    parser.add_argument("--set", required=True, help="its name in results.json")
    args = parser.parse_args()
    data, names = DataDir(args.data), {"system": args.system, "set": args.set}
    inputs = [*data.manifests, args.decode / "text"]
    score_labels(args.decode, lambda: swaps(data, args.decode), inputs, names, RunOptions.from_args(args))


if __name__ == "__main__":
    run_command(main)
