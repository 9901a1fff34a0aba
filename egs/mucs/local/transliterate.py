#!/usr/bin/env python3
"""Copy a data directory with its transcripts in Latin letters.

Given a decode directory instead, write its Latin words in the script of the language that the recogniser found.
"""

from pathlib import Path

from indic_text import from_latin, to_latin
from msgspec.structs import replace

from cabintalk.asr.transcript import NBEST, Piece, read_decode_dir, write_decode_dir
from cabintalk.data.directory import DataDir, turn_writer
from cabintalk.data.origin import read_origin, write_origin
from cabintalk.errors import require_extra
from cabintalk.jobs.command import RunOptions, run_command, step_parser
from cabintalk.jobs.step import Step, Workspace


def in_own_script(piece: Piece) -> Piece:
    words = [replace(word, text=from_latin(word.text, piece.language)) for word in piece.words]
    nbest = [replace(own, text=from_latin(own.text, piece.language)) for own in piece.nbest]
    return replace(piece, words=[word for word in words if word.text], nbest=nbest)


def main() -> None:
    parser = step_parser(__doc__, jobs=False, conf=False)
    parser.add_argument("source", type=Path, metavar="IN")
    parser.add_argument("out", type=Path, metavar="OUT")
    args = parser.parse_args()
    require_extra("recipes", "indic_transliteration")
    data = None if (args.source / NBEST).exists() else DataDir(args.source)

    def body(workspace: Workspace) -> None:
        if data:
            with turn_writer(workspace.dir) as write:
                for recording, turn in data.recorded_turns():
                    write(recording, replace(turn, text=turn.text and to_latin(turn.text)))
        else:
            decoded = read_decode_dir(args.source)
            write_decode_dir(workspace.dir, [(turn, list(map(in_own_script, pieces))) for turn, pieces in decoded])
            write_origin(workspace.dir, read_origin(args.source))

    inputs = data.manifests if data else [args.source / NBEST]
    Step("transliterate", args.out, None, inputs).run(body, RunOptions.from_args(args))


if __name__ == "__main__":
    run_command(main)
