#!/usr/bin/env python3
"""Wall time, CPU time and peak memory of every command, as a whole process, on an input and on ten times as much.

SPEECH is a folder with utterances.tsv and lexicon.txt, with 30 speakers of 20 utterances or more. Models train for one
epoch or a few iterations, and both sizes are decoded with those of the larger.
"""

import itertools
import shlex
import sys
from pathlib import Path

from measure import Cost, run_process

from cabintalk.data.table import COLUMNS, read_table
from cabintalk.files import write_lines
from cabintalk.jobs.command import plain_parser, run_command
from cabintalk.report.table import markdown_table

ROOT = Path(__file__).resolve().parents[1]
SIZES = {"large": (30, 20), "small": (12, 5)}  # speakers, and utterances of each
ONCE = "training: {epochs: 1}"
SETTINGS = {
    "corpus": "{train: [{talkers: 4}], test: [{talkers: 2}], unlabelled: 0, noise_seconds: 20}",
    "asr": f"{{base: '{ROOT}/conf/asr/mini.yaml', model: {{units: letters}}, training: {{epochs: 3}}}}",
    "gmm": f"{{base: '{ROOT}/conf/hybrid/small_gmm.yaml', monophone_gaussians: 500, gaussians: 1000, iterations: 12}}",
    "dnn": f"{{base: '{ROOT}/conf/hybrid/small_dnn.yaml', {ONCE}}}",
    "once": f"{{{ONCE}}}",
    "ecapa": f"{{network: {{channels: 64, pooled_channels: 128, embedding: 64}}, {ONCE}}}",
    "ivector": "{model: ivector, features: {kind: mfcc}, ivector: {gaussians: 32, dimensions: 40, iterations: 2}}",
    "ts_vad": f"{{width: 48, {ONCE}}}",
    "mixtures": "{snr_db: [5], shifts: [0.5]}",
}
# Each runs in its size's folder. A name in brackets tells apart two uses of one script.
COMMANDS = """
utils/import_data.py table utterances.tsv clips
utils/validate_data.py clips
local/simulate_corpus.py --conf ../corpus.yaml . corpus
local/prepare_icmc.py corpus data
steps/add_noise.py data/train_far data/noise noisy
steps/enhance.py data/train_far gss [gss]
steps/enhance.py --method iva data/train_far iva [iva]
steps/enhance.py --method seat-mic data/train_far seat [seat-mic]
steps/enhance.py --method gsc-postfilter data/train_far gsc [gsc-postfilter]
steps/diarize.py data/train_far found
steps/score_sessions.py data/train_far found --system clustering --set train
steps/mix_talkers.py --conf ../mixtures.yaml clips mixed
steps/make_features.py clips fbank
steps/train_asr.py --conf ../asr.yaml fbank fbank asr
steps/decode.py ../large/asr clips decode/asr
steps/export.py ../large/asr onnx
steps/decode.py onnx clips decode/onnx [sherpa-onnx]
steps/train_lm.py clips ngram [n-gram]
steps/train_lm.py --model lstm --conf ../once.yaml clips lstm [LSTM]
steps/train_gmm.py --conf ../gmm.yaml --lexicon ../lexicon.txt clips gmm
steps/align.py ../large/gmm clips aligned
steps/train_hybrid.py --conf ../dnn.yaml ../large/gmm aligned aligned dnn
steps/make_graph.py gmm graph
steps/decode_hybrid.py ../large/graph ../large/gmm clips decode/gmm
steps/rescore.py --lm ngram --lm lstm --tune clips decode/gmm decode/rescored
steps/fuse.py --tune clips decode/asr decode/gmm decode/rescored decode/fused
steps/score_decode.py clips decode/fused
steps/score.py wer decode/fused/score/ref decode/gmm/text
steps/train_mask.py --conf ../once.yaml clips mask
steps/adapt_ssl.py --conf ../once.yaml clips ssl
steps/train_speaker.py --conf ../ecapa.yaml clips ecapa [ECAPA-TDNN]
steps/train_speaker.py --conf ../ivector.yaml clips ivector [i-vector]
steps/extract_embeddings.py ../large/ecapa clips embeddings
steps/score_trials.py embeddings trials scores
steps/fuse_scores.py --tune trials scores scores fused_scores
steps/score_verification.py trials scores --system ecapa --set train
steps/train_diarizer.py --conf ../ts_vad.yaml --speaker ../large/ivector data/train_far data/dev_far ts_vad
steps/diarize.py --model ../large/ts_vad data/train_far refined [TS-VAD]
utils/import_unlabelled.py --audio corpus/train --language en pool
steps/collect_results.py --data simulated .
steps/make_report.py .
"""


def write_speech(speech: Path, folder: Path, speakers: int, each: int) -> None:
    """A table of the first speakers who say enough, and trials of each utterance against fifty others."""
    groups = itertools.groupby(sorted(read_table(speech), key=lambda own: own.speaker), lambda own: own.speaker)
    enough = (own[:each] for _, group in groups if len(own := list(group)) >= each)
    rows = list(itertools.chain(*itertools.islice(enough, speakers)))
    table = [COLUMNS, *([str(getattr(own, name)) for name in COLUMNS] for own in rows)]
    write_lines(folder / "utterances.tsv", map("\t".join, table))
    pairs = ((own, rows[(at + step) % len(rows)]) for at, own in enumerate(rows) for step in range(1, 51))
    write_lines(folder / "trials", (f"{a.id} {b.id} {int(a.speaker == b.speaker)}" for a, b in pairs))


def main() -> None:
    parser = plain_parser(__doc__)
    parser.add_argument("speech", type=Path, metavar="SPEECH")
    parser.add_argument("work", type=Path, metavar="WORK", help="a new folder")
    args = parser.parse_args()
    for name, text in SETTINGS.items():
        write_lines(args.work / f"{name}.yaml", [text])
    (args.work / "lexicon.txt").write_bytes((args.speech / "lexicon.txt").read_bytes())
    for size, shape in SIZES.items():
        write_speech(args.speech, args.work / size, *shape)
    lines = []
    for line in COMMANDS.strip().splitlines():
        command, _, use = line.rstrip("]").partition(" [")
        script, *arguments = shlex.split(command)
        large, small = (run_process([sys.executable, ROOT / script, *arguments], args.work / size) for size in SIZES)
        name = f"`{Path(script).name}`{use and ', '}{use}"
        lines.append([name, *figures(small), *figures(large), f"{large.cpu / small.cpu:.1f}"])
    units = "wall s", "CPU s", "MB"
    print(markdown_table(["command", *units, *(f"x10: {own}" for own in units), "CPU, times as much"], lines))


def figures(cost: Cost) -> list[str]:
    return [f"{cost.wall:.1f}", f"{cost.cpu:.1f}", f"{cost.peak_megabytes:.0f}"]


if __name__ == "__main__":
    run_command(main)
