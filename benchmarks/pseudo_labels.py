#!/usr/bin/env python3
"""How much of the gap between a quarter of the labels and all of them pseudo-labels recover, on a speech folder.

A quarter of the training speakers keep their transcripts. The others' serve only to count the labels' errors.
"""

from pathlib import Path

from measure import write_splits
from msgspec.structs import replace

from cabintalk.config import load_settings
from cabintalk.data.directory import DataDir
from cabintalk.files import read_jsonl
from cabintalk.jobs.command import RunOptions, run_command, step_parser
from cabintalk.pipelines.pseudo.label import LABELS, Label
from cabintalk.pipelines.pseudo.rounds import Rounds
from cabintalk.pipelines.pseudo.settings import PseudoSettings, RoundModel
from cabintalk.report.results import collect_results, rescore
from cabintalk.report.table import markdown_table, with_interval
from cabintalk.scoring.error_rate import score

SMALL = Path(__file__).resolve().parents[1] / "conf" / "pseudo" / "small.yaml"
KEPT = (1.0, 0.8, 0.6, 0.4, 0.2)


def print_label_errors(out: Path, pool: Path, settings: PseudoSettings) -> None:
    """With labels ranked by the lesser of their confidence and agreement."""
    truth, lines = {f"1-{turn.id}": turn.text or "" for turn in DataDir(pool).turns()}, []

    def errors(labels: list[Label]) -> str:
        scored = score("wer", {own.id: truth[own.id] for own in labels}, {own.id: own.text for own in labels})
        return f"{scored.summary()['percent']:.1f}"

    for file in sorted(out.glob(f"labels_*/{LABELS}"), key=lambda file: file.parent.name[-1] + file.parent.name):
        ranked = sorted(read_jsonl(file, Label), key=lambda own: -min(own.confidence, own.agreement))
        kept = [own for own in ranked if not own.objection(settings.filter)]
        shares = (errors(ranked[: round(share * len(ranked))]) for share in KEPT)
        lines.append([file.parent.name, *shares, f"{errors(kept)}, keeping {len(kept) / len(ranked):.0%}"])
    print(markdown_table(["label WER", *(f"best {share:.0%}" for share in KEPT), "the filter"], lines))


def print_gap(work: Path, rounds: int) -> None:
    rows = {(row["system"], row["set"]): row for row in collect_results(work / "quarter", "recorded")}
    rows |= {("all", row["set"]): row for row in collect_results(work / "all", "recorded") if row["system"] == "PLG0"}
    for set_name in sorted({name for _, name in rows}):
        table = [
            [f"PLG{number}", f"{rows[f'PLG{number}', set_name]['training_hours']:.2f}"]
            + [f"{rows[f'PLG{number}{model}', set_name]['percent']:.1f}" for model in ("-ssl", "-fbank", "")]
            for number in range(rounds + 1)
        ]
        print(markdown_table([set_name, "hours", "SSL", "fbank", "fusion"], table))
        first, last, best = (rows[name, set_name] for name in ("PLG0", f"PLG{rounds}", "all"))
        gain = with_interval(*rescore(work / "quarter", last).against(rescore(work / "quarter", first)), sign="+")
        recovered = (first["percent"] - last["percent"]) / (first["percent"] - best["percent"])
        print(f"all labels: {best['percent']:.1f}; the rounds: {gain} points, {recovered:.0%} of the gap\n")


def main() -> None:
    parser = step_parser(__doc__)
    parser.add_argument("speech", type=Path, metavar="SPEECH")
    parser.add_argument("work", type=Path, metavar="WORK")
    parser.add_argument("--eval", action="store_true", help="score the test speakers too")
    parser.add_argument("--hours", type=float, help="of training with all labels (default: those of all rounds)")
    args = parser.parse_args()
    settings, options = load_settings(args.conf or SMALL, PseudoSettings), RunOptions.from_args(args)
    data, tests = args.work / "data", (args.work / "data" / "dev", args.work / "data" / "eval" if args.eval else None)
    write_splits(args.speech, data, unlabelled=0.75)
    Rounds(args.work / "quarter" / "rounds", settings, options, [data / "train"], *tests).run([data / "unlabelled"])
    print_label_errors(args.work / "quarter" / "rounds", data / "unlabelled", settings)

    def as_long(own: RoundModel) -> RoundModel:
        hours = args.hours or own.first.most_hours + len(settings.batches) * own.later.most_hours
        return replace(own, first=replace(own.first, most_hours=hours))

    whole = replace(settings, ssl=as_long(settings.ssl), fbank=as_long(settings.fbank))
    Rounds(args.work / "all" / "rounds", whole, options, [data / "train", data / "unlabelled"], *tests).train_round(
        0, []
    )
    print_gap(args.work, len(settings.batches))


if __name__ == "__main__":
    run_command(main)
