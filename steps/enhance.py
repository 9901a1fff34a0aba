#!/usr/bin/env python3
"""Turn multi-microphone sessions into one mono recording for each turn.

gss        guided source separation from all microphones
iva        the AuxIVA output at the talker's seat: the challenge's baseline
delay-sum  the mean of the microphones, aligned on the talker
select     the microphone that localisation finds nearest to the talker
seat-mic   the microphone at the talker's seat, as recorded

For one talker in noise, from CGMM masks, without the microphones that have failed:
mvdr       minimum variance, distortionless
gev        maximum SNR
gsc        a generalised sidelobe canceller, steered by eigenvector transfer functions
gsc-postfilter  that, and a filter against the noise that a MaxNSR blocking matrix finds

All but seat-mic first cancel echo in sessions that have loudspeaker references.
"""

from pathlib import Path
from typing import get_args

from cabintalk.config import load_settings
from cabintalk.frontend.settings import EnhanceSettings, Method
from cabintalk.jobs.command import RunOptions, run_command, step_parser
from cabintalk.pipelines.enhance import enhance


def main() -> None:
    parser = step_parser(__doc__)
    parser.add_argument("source", type=Path, metavar="IN")
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("--method", choices=get_args(Method), help="default: gss")
    parser.add_argument("--device", choices=["cpu", "cuda"], help="default: cpu")
    parser.add_argument("--vad", type=Path, metavar="DECODE", help="refine CGMM masks by the words of a first pass")
    parser.add_argument("--irm", metavar="MODEL", help="refine CGMM masks by a model from steps/train_mask.py")
    args = parser.parse_args()
    settings = load_settings(
        args.conf, EnhanceSettings, method=args.method, device=args.device, **{"cgmm.irm": args.irm}
    )
    enhance(args.source, args.out, settings, RunOptions.from_args(args), args.vad)


if __name__ == "__main__":
    run_command(main)
