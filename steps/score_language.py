#!/usr/bin/env python3
"""Score the languages that a multilingual model found, into OUT/score. Turns without a language are not scored.

A recogniser that names none, such as a hybrid one, is judged by its words: give --train.
"""

from collections import Counter, defaultdict
from pathlib import Path

from cabintalk.asr.languages import Languages
from cabintalk.asr.transcript import FOUND_LANGUAGES
from cabintalk.data.directory import SUPERVISIONS, DataDir
from cabintalk.data.manifests import as_field
from cabintalk.data.text import language_code
from cabintalk.data.transcripts import read_kaldi_text
from cabintalk.jobs.command import RunOptions, run_command, step_parser
from cabintalk.report.results import score_labels


def by_words(texts: dict[str, str], train: DataDir) -> dict[str, str]:
    counts = defaultdict[str, Counter[str]](Counter)
    for turn in train.turns():
        counts[language_code(turn.language)].update((turn.text or "").split())
    languages = Languages(counts)
    return {name: languages.of(text.split()) for name, text in texts.items() if text}


def main() -> None:
    parser = step_parser(__doc__, jobs=False, conf=False)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("decode", type=Path, metavar="DECODE")
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("--train", type=Path, metavar="DATA", help="transcripts that show each language's words")
    parser.add_argument("--system", help="its name in results.json (default: DECODE's name)")
    parser.add_argument("--set", help="its name in results.json (default: DATA's name)")
    args = parser.parse_args()
    data, train = DataDir(args.data), DataDir(args.train) if args.train else None
    found = args.decode / ("text" if train else FOUND_LANGUAGES)
    if not found.exists():
        parser.error(f"{args.decode} has no {found.name}; decode with a multilingual model, or give --train")

    def labels() -> tuple[dict[str, str], dict[str, str]]:
        truth = {as_field(turn.id): language_code(turn.language) for turn in data.turns() if turn.language}
        return truth, by_words(read_kaldi_text(found), train) if train else read_kaldi_text(found)

    names = {"system": args.system or args.decode.resolve().name, "set": args.set or args.data.resolve().name}
    inputs = [*data.manifests, found, *([train.path / SUPERVISIONS] if train else [])]
    score_labels(args.out, labels, inputs, names, RunOptions.from_args(args))


if __name__ == "__main__":
    run_command(main)
