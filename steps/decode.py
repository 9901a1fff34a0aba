#!/usr/bin/env python3
"""Transcribe every turn of a data directory.

MODEL is an experiment directory, a Whisper model's name (whisper-base) or folder, or a sherpa-onnx model folder.
OUT gets text, hyp.stm, hyp.ctm and nbest.jsonl.gz. A hybrid model's graph goes to OUT.graph.
"""

from pathlib import Path
from typing import get_args

from cabintalk.asr.decode import decode
from cabintalk.asr.settings import Search, SearchSettings
from cabintalk.config import load_settings
from cabintalk.hybrid.files import is_hybrid
from cabintalk.jobs.command import RunOptions, run_command, step_parser
from cabintalk.pipelines.decode_hybrid import decode_with_own_graph


def main() -> None:
    parser = step_parser(__doc__)
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("--beam", type=int, help="default: 8 for our models, 1 for pretrained ones")
    parser.add_argument("--search", choices=get_args(Search), help="for our models (default: by the model's heads)")
    parser.add_argument("--lm", metavar="LM", help="for our models: an ARPA file, or a folder from steps/train_lm.py")
    parser.add_argument("--lm-weight", type=float, metavar="W", help="default: 0.3")
    parser.add_argument("--hot-words", metavar="FILE", help="for our models: phrases to favour, one a line")
    parser.add_argument("--anchor", metavar="AUDIO", help="for anchored models: a clip of the talker to follow")
    parser.add_argument("--language-nbest", type=int, metavar="N", help="hypotheses that choose among decoders")
    parser.add_argument("--language", metavar="CODE", help="for pretrained models (default: each turn's own)")
    parser.add_argument("--device", choices=["cpu", "cuda"], help="default: cpu")
    args = parser.parse_args()
    given = {name: value for name, value in vars(args).items() if name in SearchSettings.__struct_fields__}
    settings, options = load_settings(args.conf, SearchSettings, **given), RunOptions.from_args(args)
    if is_hybrid(Path(args.model)):
        decode_with_own_graph(Path(args.model), args.data, args.out, settings, options)
    else:
        decode(args.model, args.data, args.out, settings, options)


if __name__ == "__main__":
    run_command(main)
