#!/usr/bin/env python3
"""GMM-HMM training and alignment against Kaldi's binaries, on the training split of a speech folder with a lexicon.

Both start from the same cepstra, and have the same stages, sizes, iterations, realignments and transform updates.
Kaldi's deltas are computed once, and not in a pipe for each pass as its scripts do.
"""

import itertools
import logging
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import get_args

from kaldi_tools import key, shell, write_archive
from measure import cpu_time, use_one_thread
from msgspec.structs import replace

from cabintalk.config import load_settings
from cabintalk.data.audio import read_audio
from cabintalk.data.lexicon import read_lexicon
from cabintalk.data.table import read_table
from cabintalk.files import write_lines
from cabintalk.hybrid.features import cepstra
from cabintalk.hybrid.gmm_training import GROWING, TRANSFORM_ITERATIONS, Example, GmmTraining, realigns
from cabintalk.hybrid.settings import GmmSettings, Stage
from cabintalk.hybrid.vocabulary import Vocabulary
from cabintalk.jobs.command import plain_parser, run_command
from cabintalk.report.table import markdown_table

SETTINGS = load_settings(Path(__file__).resolve().parents[1] / "conf" / "hybrid" / "small_gmm.yaml", GmmSettings)
SCALES = "--acoustic-scale=0.1 --self-loop-scale=0.1"
ALIGN = f"gmm-align-compiled {SCALES} --beam=8 --retry-beam=60 mdl ark:fsts ark:feats ark:ali"
SPEECH = "ali-to-post ark:ali ark:- | weight-silence-post 0 1 mdl ark:- ark:-"
COMPILE = "compile-train-graphs tree mdl L.fst ark:text ark:fsts"
PROJECT = "transform-feats full.mat ark:spliced ark:feats"
STARTS = {
    "monophone": "add-deltas --delta-window=3 ark:cepstra ark:feats\n"
    "gmm-init-mono --train-feats=ark:feats topo 39 mdl tree\n"
    f"{COMPILE}; align-equal-compiled ark:fsts ark:feats ark:ali",
    "triphone": "",
    "lda-mllt": "splice-feats --left-context=3 --right-context=3 ark:cepstra ark:spliced\n"
    f"{SPEECH} | acc-lda --rand-prune=4 mdl ark:spliced ark:- acc; est-lda --dim=40 full.mat acc; {PROJECT}",
    "fmllr": "cp feats plain",
}
TRANSFORMS = {
    "lda-mllt": f"{SPEECH} | gmm-acc-mllt --rand-prune=4 mdl ark:feats ark:- acc; est-mllt new.mat acc\n"
    f"gmm-transform-means new.mat mdl mdl; compose-transforms new.mat full.mat full.mat; {PROJECT}",
    "fmllr": f"{SPEECH} | gmm-post-to-gpost mdl ark:feats ark:- ark:- |\n"
    "gmm-est-fmllr-gpost --fmllr-num-iters=20 --spk2utt=ark:spk2utt mdl ark:plain ark,s,cs:- ark:trans\n"
    "transform-feats --utt2spk=ark:utt2spk ark:trans ark:plain ark:feats",
}
TREE = f"""acc-tree-stats --ci-phones=1:2 mdl ark:feats ark:ali stats; cluster-phones stats sets questions.int
compile-questions topo questions.int questions; build-tree --max-leaves={SETTINGS.pdfs} stats roots questions topo tree
gmm-init-model tree stats topo new.mdl; convert-ali mdl new.mdl tree ark:ali ark:new.ali; mv new.ali ali; mv new.mdl mdl
{COMPILE}"""


def kaldi_script(stages: Sequence[Stage]) -> Iterator[str]:
    for stage in stages:
        yield STARTS[stage]
        yield from [TRANSFORMS[stage]] if stage == "fmllr" else []
        yield from [TREE] if stage != "monophone" else []
        most = SETTINGS.monophone_gaussians if stage == "monophone" else SETTINGS.gaussians
        for iteration in range(SETTINGS.iterations):
            yield from [ALIGN] * realigns(stage, iteration)
            yield TRANSFORMS.get(stage, "") * (iteration in TRANSFORM_ITERATIONS)
            size = round(most * min(1, (iteration + 1) / (GROWING * SETTINGS.iterations)))
            yield f"gmm-acc-stats-ali mdl ark:feats ark:ali - | gmm-est --power=0.25 --mix-up={size} mdl - mdl"
        yield ALIGN


def write_kaldi_inputs(folder: Path, examples: Sequence[Example], vocabulary: Vocabulary) -> None:
    """Its phones and words count from 1, and silence is the first phone."""
    phones, words = range(1, len(vocabulary.phones) + 1), sorted({word for own in examples for word in own.words})
    states = (
        f"<State> {at} <PdfClass> {at} <Transition> {at} 0.75 <Transition> {at + 1} 0.25 </State>" for at in range(3)
    )
    entry = f"<ForPhones> {' '.join(map(str, phones))} </ForPhones> {' '.join(states)} <State> 3 </State>"
    arcs, fresh = ["0 0 1 0 0.693", "0"], itertools.count(1)
    for number, word in enumerate(words, 1):
        for way in vocabulary.for_training(word):
            path = [0, *itertools.islice(fresh, len(way) - 1), 0]
            arcs += [f"{path[at]} {path[at + 1]} {phone + 1} {number * (at == 0)}" for at, phone in enumerate(way)]
    speakers = itertools.groupby(enumerate(examples), lambda own: own[1].speaker)
    files = {
        "topo": [f"<Topology> <TopologyEntry> {entry} </TopologyEntry> </Topology>"],
        "L.txt": arcs,
        "sets": list(map(str, phones)),
        "roots": [f"not-shared {'split' if phone > 2 else 'not-split'} {phone}" for phone in phones],
        "text": [
            " ".join([key(at), *(str(words.index(word) + 1) for word in own.words)]) for at, own in enumerate(examples)
        ],
        "utt2spk": [f"{key(at)} {own.speaker}" for at, own in enumerate(examples)],
        "spk2utt": [" ".join([name, *(key(at) for at, _ in own)]) for name, own in speakers],
    }
    for name, lines in files.items():
        write_lines(folder / name, lines)
    write_archive(folder / "cepstra", (own.cepstra for own in examples))
    shell("fstcompile L.txt | fstarcsort --sort_type=olabel > L.fst", folder)


def main() -> None:
    parser = plain_parser(__doc__)
    parser.add_argument("speech", type=Path, metavar="SPEECH")
    parser.add_argument("kaldi", type=Path, metavar="KALDI", help="the folder of its binaries")
    args = parser.parse_args()
    use_one_thread()
    logging.disable(logging.INFO)
    os.environ["PATH"] = f"{args.kaldi.resolve()}{os.pathsep}{os.environ['PATH']}"
    rows, examples = sorted((u for u in read_table(args.speech) if u.split == "train"), key=lambda u: u.speaker), []
    for speaker, said in ((name, list(own)) for name, own in itertools.groupby(rows, lambda own: own.speaker)):
        clips = cepstra([read_audio(own.audio)[0] for own in said])
        examples += [Example(own.id, speaker, own.text.split(), clip) for own, clip in zip(said, clips, strict=True)]
    vocabulary = Vocabulary.of(read_lexicon(args.speech / "lexicon.txt"), (w for own in examples for w in own.words))
    GmmTraining(
        examples[:80], vocabulary, replace(SETTINGS, iterations=4), 1
    ).run()  # numba compiles once, for all runs
    with tempfile.TemporaryDirectory() as name:
        write_kaldi_inputs(folder := Path(name), examples, vocabulary)
        theirs = cpu_time(lambda: shell("\n".join(kaldi_script(get_args(Stage))), folder))[1]
        ours = cpu_time(lambda: GmmTraining(examples, vocabulary, SETTINGS, 1).run())[1]
    lines = [
        [system, f"{seconds:.1f}", f"{theirs / seconds:.1f}x"]
        for system, seconds in (("Kaldi", theirs), ("ours", ours))
    ]
    print(markdown_table(["all four stages", "CPU s", "speed"], lines))


if __name__ == "__main__":
    run_command(main)
