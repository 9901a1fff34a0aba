#!/usr/bin/env python3
"""i-vectors and PLDA against Kaldi's binaries, and the time to score a list of CN-Celeb's size.

SPEECH has `train` and `test` speakers. Both sides get the same features and one thread.
KALDI is its folder of binaries.
"""

import functools
import logging
import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from kaldi_tools import shell, write_archive
from measure import cpu_time, run_process, use_one_thread

from cabintalk.data.audio import read_audio
from cabintalk.data.table import Utterance, read_table
from cabintalk.data.trials import Trials, read_scores
from cabintalk.files import save_arrays, write_json, write_lines
from cabintalk.jobs.command import RunOptions, plain_parser, run_command
from cabintalk.jobs.step import Workspace
from cabintalk.report.table import markdown_table, with_interval
from cabintalk.scoring.detection import Detection
from cabintalk.seeding import rng_for
from cabintalk.speaker.backend import Backend
from cabintalk.speaker.extract import INDEX, VECTORS, Index
from cabintalk.speaker.features import speaker_frames, store_clips
from cabintalk.speaker.ivector_training import train_ivector
from cabintalk.speaker.model import BACKEND
from cabintalk.speaker.settings import BackendSettings, IvectorSettings, SpeakerFeatures

SIZES = IvectorSettings(gaussians=256, full_covariance=False, dimensions=100)
STEP = Path(__file__).resolve().parents[1] / "steps" / "score_trials.py"
# The steps of Kaldi's sid/train_diag_ubm.sh, train_ivector_extractor.sh and extract_ivectors.sh. Posteriors are
# computed once for each set, as the UBM is diagonal.
KALDI_SCRIPT = """
gmm-global-init-from-feats --num-threads=1 --num-frames=500000 --num-gauss={gaussians} --num-gauss-init={half} \\
  --num-iters=20 ark:train.ark ubm
gmm-gselect --n=30 ubm "ark:subsample-feats --n=5 ark:train.ark ark:- |" ark:gselect
for _ in 1 2 3 4; do
  gmm-global-acc-stats --gselect=ark:gselect ubm "ark:subsample-feats --n=5 ark:train.ark ark:- |" acc
  gmm-global-est --remove-low-count-gaussians=false ubm acc ubm
done
gmm-global-to-fgmm ubm - | ivector-extractor-init --ivector-dim={dimensions} --use-weights=false - extractor
for part in train test; do gmm-global-get-post --n=20 --min-post=0.025 ubm ark:$part.ark ark:$part.post; done
for _ in 1 2 3 4 5; do
  ivector-extractor-acc-stats --num-threads=1 extractor ark:train.ark ark:train.post acc
  ivector-extractor-est --num-threads=1 extractor acc extractor
done
for part in train test; do ivector-extract extractor ark:$part.ark ark:$part.post ark,t:$part.ivectors; done
"""

Sets = dict[str, list[np.ndarray]]


def ours(frames: Sets, folder: Path) -> dict[str, np.ndarray]:
    stored = store_clips(folder / "frames", frames["train"], [""] * len(frames["train"]))
    extractor = train_ivector(Workspace(folder, folder, RunOptions(nj=1)), stored, stored, SIZES)
    return {part: extractor.ivectors(own) for part, own in frames.items()}


def kaldi(frames: Sets, folder: Path) -> dict[str, np.ndarray]:
    for part, clips in frames.items():
        write_archive(folder / f"{part}.ark", clips)
    shell(
        KALDI_SCRIPT.format(gaussians=SIZES.gaussians, half=SIZES.gaussians // 2, dimensions=SIZES.dimensions), folder
    )
    lines = {part: (folder / f"{part}.ivectors").read_text().splitlines() for part in frames}
    return {part: np.array([line.split()[2:-1] for line in own], float) for part, own in lines.items()}


def all_pairs(vectors: dict[str, np.ndarray], tests: Sequence[Utterance]) -> Detection:
    """By cosine, about the training mean."""
    unit = Backend(vectors["train"].mean(0), vectors["train"]).projected(vectors["test"])
    pairs, speakers = np.column_stack(np.triu_indices(len(tests), 1)), np.array([own.speaker for own in tests])
    is_target = speakers[pairs[:, 0]] == speakers[pairs[:, 1]]
    trials = Trials(Path(), [own.id for own in tests], pairs, is_target, np.arange(len(pairs)))
    return Detection(trials, (unit @ unit.T)[tuple(pairs.T)], is_target)


def plda_gap(vectors: dict[str, np.ndarray], train: Sequence[Utterance], folder: Path) -> float:
    """Our model, written in Kaldi's text format, with enrolments of one to five clips."""

    def text(values: np.ndarray) -> str:
        return "[ " + "\n".join(" ".join(map(repr, row)) for row in np.atleast_2d(values).tolist()) + " ]"

    backend = Backend.fit(vectors["train"], [own.speaker for own in train], BackendSettings("plda"))
    tests, counts, plda = vectors["test"][:200], 1 + np.arange(200) % 5, backend.plda
    assert plda
    write_lines(folder / "plda", ["<Plda>", text(plda.centre), text(plda.transform.T), text(plda.between), "</Plda>"])
    write_lines(folder / "vectors", (f"u{at} {text(own)}" for at, own in enumerate(backend.projected(tests))))
    write_lines(folder / "counts", (f"u{at} {count}" for at, count in enumerate(counts)))
    write_lines(folder / "trials", (f"u{left} u{right}" for left, right in np.ndindex(len(tests), len(tests))))
    shell("ivector-plda-scoring --num-utts=ark:counts plda ark:vectors ark:vectors trials scores", folder)
    own = backend.enrolment_side(tests, counts) @ backend.test_side(tests).T
    return float(np.abs(own.ravel() - read_scores(folder / "scores").values).max())


def scoring_seconds(folder: Path) -> float:
    """CN-Celeb's 196 enrolments and 17,777 tests, with random embeddings."""
    rng = rng_for("trials")
    names = [f"id{at:05d}-enroll" for at in range(196)] + [f"test/id{at:05d}-speech-01-001.wav" for at in range(17_777)]
    backend = Backend.fit(
        rng.standard_normal((3000, 400)), [str(at % 300) for at in range(3000)], BackendSettings("plda")
    )
    save_arrays(folder / BACKEND, backend.arrays())
    save_arrays(folder / VECTORS, {"vectors": rng.standard_normal((len(names), 400)), "counts": np.ones(len(names))})
    write_json(folder / INDEX, Index(names, "mean"))
    write_lines(folder / "trials", (f"{left} {right} 0" for left in names[:196] for right in names[196:]))
    return run_process([sys.executable, STEP, folder, folder / "trials", folder / "scored"]).wall


def main() -> None:
    use_one_thread()
    parser = plain_parser(__doc__)
    parser.add_argument("speech", type=Path, metavar="SPEECH")
    parser.add_argument("kaldi", type=Path, metavar="KALDI")
    args = parser.parse_args()
    logging.disable(logging.INFO)
    os.environ["PATH"] = f"{args.kaldi.resolve()}{os.pathsep}{os.environ['PATH']}"
    rows = {part: [own for own in read_table(args.speech) if own.split == part] for part in ("train", "test")}
    features = SpeakerFeatures("mfcc", deltas=True)
    frames = {part: [speaker_frames(read_audio(u.audio)[0], features) for u in own] for part, own in rows.items()}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        found = {system.__name__: cpu_time(functools.partial(system, frames, folder)) for system in (kaldi, ours)}
        scored = {system: all_pairs(vectors, rows["test"]) for system, (vectors, _) in found.items()}
        lines = [
            [
                system,
                f"{seconds:.1f}",
                f"{found['kaldi'][1] / seconds:.1f}x",
                f"{scored[system].summary()['percent']:.1f}",
                with_interval(*scored[system].against(scored["kaldi"]), "+") * (system != "kaldi"),
            ]
            for system, (_, seconds) in found.items()
        ]
        print(markdown_table(["i-vectors", "CPU s", "speed", "EER, %", "points against Kaldi"], lines))
        print(
            f"\nLargest difference from ivector-plda-scoring: {plda_gap(found['ours'][0], rows['train'], folder):.1e}"
        )
        print(f"3,484,292 trials by PLDA with AS-norm: {scoring_seconds(folder):.1f} s as a whole process")


if __name__ == "__main__":
    run_command(main)
