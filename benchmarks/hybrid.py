#!/usr/bin/env python3
"""Hybrid systems on a clean speech folder that has its own lexicon.txt and an ARPA model, such as AN4.

Weights are chosen on held-out training speakers. With --eval, each system is trained again with those speakers too.
"""

from pathlib import Path

from measure import write_splits
from msgspec.structs import replace

from cabintalk.asr.rescore import WEIGHTS, rescore
from cabintalk.asr.settings import RescoreSettings
from cabintalk.config import load_settings
from cabintalk.data.batching import Source
from cabintalk.data.directory import DataDir, write_data_dir
from cabintalk.hybrid.align import align_data
from cabintalk.hybrid.make_graph import make_graph
from cabintalk.hybrid.settings import GmmSettings, HybridSearchSettings, NetworkSettings
from cabintalk.hybrid.train_gmm import train_gmm
from cabintalk.hybrid.train_network import train_network
from cabintalk.jobs.command import RunOptions, run_command, step_parser
from cabintalk.pipelines.decode_hybrid import decode_hybrid
from cabintalk.report.results import collect_results, score_decode
from cabintalk.report.table import Paper, markdown_table, result_cells

CONF = Path(__file__).resolve().parents[1] / "conf" / "hybrid"
GMM = load_settings(CONF / "small_gmm.yaml", GmmSettings)
DNN = load_settings(CONF / "small_dnn.yaml", NetworkSettings, **{"training.epochs": 14, "training.batch_seconds": 8})
DCNN = replace(DNN, network=replace(DNN.network, kind="dcnn", channels=(16, 16), layers=2, taps=5))


def run_set(speech: Path, work: Path, train: Path, test: str, options: RunOptions) -> None:
    exp, data, lm = work / f"exp_{test}", work / "data" / test, next(speech.glob("*.arpa"))
    for name, settings in ("monophone", replace(GMM, until="monophone", iterations=36)), ("fmllr", GMM):
        train_gmm([train], exp / name, settings, speech / "lexicon.txt", options)
        make_graph(exp / name, lm, exp / f"{name}_graph", options)
    align_data(exp / "fmllr", train, aligned := exp / "aligned", options)
    align_data(exp / "fmllr", work / "data" / "dev", exp / "aligned_dev", options)
    for name, network in ("dnn", DNN), ("dcnn", DCNN):
        train_network(exp / "fmllr", [Source(aligned)], exp / "aligned_dev", exp / name, network, options)
    for system in ("monophone", "fmllr", "dnn", "dcnn", "dnn+dcnn"):
        graph, first = (
            exp / f"{'monophone' if system == 'monophone' else 'fmllr'}_graph",
            work / "first" / f"{test}_{system}",
        )
        decode_hybrid(graph, [exp / own for own in system.split("+")], data, first, HybridSearchSettings(), options)
        weights = load_settings(
            work / "decode" / f"dev_{system}" / WEIGHTS if test == "eval" else None, RescoreSettings
        )
        rescore(first, out := work / "decode" / first.name, [], weights, data if test == "dev" else None, options)
        score_decode(data, out, [system], test, options)


def main() -> None:
    parser = step_parser(__doc__, conf=False)
    parser.add_argument("speech", type=Path, metavar="SPEECH")
    parser.add_argument("work", type=Path, metavar="WORK")
    parser.add_argument("--eval", action="store_true", help="score the test speakers too")
    args = parser.parse_args()
    data, options = args.work / "data", RunOptions.from_args(args)
    write_splits(args.speech, data)
    run_set(args.speech, args.work, data / "train", "dev", options)
    if args.eval:
        write_data_dir(data / "all", (own for name in ("train", "dev") for own in DataDir(data / name).sessions()))
        run_set(args.speech, args.work, data / "all", "eval", options)
    print(markdown_table(*result_cells(args.work, collect_results(args.work, "recorded"), ["fmllr"], Paper())))


if __name__ == "__main__":
    run_command(main)
