#!/usr/bin/env python3
"""Make a data directory from another format.

table  SOURCE is an utterances.tsv, or a folder that holds one, with the columns
       id, audio (relative to the table), speaker, language and text
kaldi  SOURCE has wav.scp and, if they apply, segments, text, utt2spk, utt2lang and spk2gender
rttm   SOURCE is a folder of sessions' audio, with any RTTM, STM, TextGrid and UEM files, or it holds
       outputs of `cabintalk transcribe`, whose transcript.stm or .json you may have corrected
"""

from pathlib import Path

from cabintalk.data.channel_map import parse_roles
from cabintalk.data.kaldi import import_kaldi
from cabintalk.data.table import import_table
from cabintalk.jobs.command import RunOptions, run_command, step_parser
from cabintalk.pipelines.import_sessions import import_sessions

OWN_OPTIONS = {"table": ["split"], "kaldi": ["language", "run_pipes"], "rttm": ["language", "channels", "complete"]}


def main() -> None:
    parser = step_parser(__doc__, conf=False)
    parser.add_argument("format", choices=list(OWN_OPTIONS))
    parser.add_argument("source", type=Path, metavar="SOURCE")
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--skip-bad", action="store_true", help="list and leave out what is unreadable")
    parser.add_argument("--split", metavar="NAME", help="table: keep only the rows with this in their split column")
    parser.add_argument("--language", metavar="CODE", help="kaldi, rttm: such as en (default: zh for Chinese text)")
    parser.add_argument("--run-pipes", action="store_true", help="kaldi: run the commands in wav.scp")
    parser.add_argument("--channels", metavar="MAP", help="rttm: each channel's role, such as mic,mic,ref,ignore")
    parser.add_argument("--complete", action="store_true", help="rttm: look for no speech outside the annotations")
    args = parser.parse_args()
    for name in {name for own in OWN_OPTIONS.values() for name in own} - set(OWN_OPTIONS[args.format]):
        if getattr(args, name):
            parser.error(f"--{name.replace('_', '-')} does not apply to {args.format}")
    options = RunOptions.from_args(args)
    if args.format == "table":
        import_table(args.source, args.data, args.split, args.skip_bad, options)
    elif args.format == "kaldi":
        import_kaldi(args.source, args.data, args.language, args.run_pipes, args.skip_bad, options)
    else:
        roles = parse_roles(args.channels) if args.channels else []
        import_sessions(args.source, args.data, roles, args.language, args.complete, args.skip_bad, options)


if __name__ == "__main__":
    run_command(main)
