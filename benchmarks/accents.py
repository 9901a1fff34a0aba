#!/usr/bin/env python3
"""Accent-ASR against the same encoder without it, on accented synthetic voices that are held out from training.

WORK is that of a finished ./run.sh. Each seed trains both models from nothing, for the same number of updates, on its
clean speech.
"""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from msgspec.structs import replace

from cabintalk.asr.decode import decode
from cabintalk.asr.settings import AsrSettings, SearchSettings
from cabintalk.asr.train import train_asr
from cabintalk.config import load_settings
from cabintalk.data.batching import Source
from cabintalk.data.directory import DataDir
from cabintalk.data.table import import_table
from cabintalk.data.transcripts import read_kaldi_text
from cabintalk.files import write_lines
from cabintalk.jobs.command import RunOptions, plain_parser, run_command, usable_cores
from cabintalk.report.table import markdown_table, with_interval
from cabintalk.scoring.error_rate import score

SEEDS = (0, 1, 2)
EPOCHS = 10
VOICES = "{seed: 1, speakers: 24, utterances: 16, accented: 1}"  # another seed: other pitches, rates and accents
SYNTHESIZE = Path(__file__).resolve().parents[1] / "local" / "synthesize_speech.py"


def recognised(work: Path, out: Path, accent: bool, seed: int) -> dict[str, str]:
    settings, options = load_settings(work / "conf" / "M2.yaml", AsrSettings), RunOptions(nj=1)
    model = replace(settings.model, accent=replace(settings.model.accent, enabled=accent))
    training = replace(settings.training, seed=seed, epochs=EPOCHS, learning_rate=0.003)
    exp, fbank = out / f"{'accent' if accent else 'plain'}{seed}", work / "fbank"
    sets = [Source(fbank / "train_near", 0.5)], fbank / "dev_gss"
    train_asr(*sets, exp, AsrSettings(model, training), options, speaker=work / "exp" / "accent_speaker")
    decode(str(exp), out / "test", decoded := exp.with_suffix(".test"), SearchSettings(), options)
    return read_kaldi_text(decoded / "text")


def main() -> None:
    parser = plain_parser(__doc__)
    parser.add_argument("work", type=Path, metavar="WORK")
    parser.add_argument("out", type=Path, metavar="OUT")
    args = parser.parse_args()
    write_lines(args.out / "voices.yaml", [VOICES])
    subprocess.run([sys.executable, SYNTHESIZE, "--conf", args.out / "voices.yaml", args.out / "speech"], check=True)
    import_table(args.out / "speech", args.out / "test", None, False, RunOptions())
    runs = [(accent, seed) for accent in (True, False) for seed in SEEDS]
    with ThreadPoolExecutor(usable_cores()) as pool:
        texts = dict(zip(runs, pool.map(lambda run: recognised(args.work, args.out, *run), runs), strict=True))
    truth, lines = {turn.id: turn.text or "" for turn in DataDir(args.out / "test").turns()}, []
    for name, seeds in {**{str(seed): (seed,) for seed in SEEDS}, "pooled": SEEDS}.items():
        # A turn's seeds are joined into one line, so that they are resampled together.
        references = {key: text * len(seeds) for key, text in truth.items()}
        plain, fused = (
            score("cer", references, {key: "".join(texts[accent, seed][key] for seed in seeds) for key in truth})
            for accent in (False, True)
        )
        rates = (f"{own.summary()['percent']:.2f}" for own in (plain, fused))
        lines.append([name, *rates, with_interval(*fused.against(plain), "+")])
    print(markdown_table(["seed", "plain CER, %", "Accent-ASR CER, %", "difference"], lines))


if __name__ == "__main__":
    run_command(main)
