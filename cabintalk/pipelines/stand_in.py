"""What the commands share that make a stand-in for a corpus, and the synthetic speech that it starts from."""

from collections.abc import Callable, Iterable
from pathlib import Path

from cabintalk.config import S, load_settings
from cabintalk.data.table import read_table, table_path
from cabintalk.jobs.command import RunOptions, step_parser
from cabintalk.jobs.step import Step, Workspace
from cabintalk.simulation.settings import SynthesisSettings
from cabintalk.simulation.speech_folder import Script, synthesize_speech


def stand_in_command(
    description: str | None,
    name: str,
    model: type[S],
    write: Callable[[Workspace, Path, S], None],
    sounds: Callable[[S], Iterable[Path]] = lambda _: (),
) -> None:
    """The step `SPEECH OUT`. `write` is given the speech table; `sounds` are the further audio that it reads."""
    parser = step_parser(description)
    parser.add_argument("speech", type=Path, metavar="SPEECH")
    parser.add_argument("out", type=Path, metavar="OUT")
    args = parser.parse_args()
    settings, table = load_settings(args.conf, model), table_path(args.speech)
    media = [*(utterance.audio for utterance in read_table(table)), *sounds(settings)]
    step = Step(name, args.out, settings, [table], media)
    step.run(lambda workspace: write(workspace, table, settings), RunOptions.from_args(args))


def synthesis_command(
    description: str | None, write_scripts: Callable[[SynthesisSettings], Iterable[Script]], grammar: object = None
) -> None:
    """The step `OUT`. With the settings, `grammar` decides whether that is up to date."""
    parser = step_parser(description)
    parser.add_argument("out", type=Path, metavar="OUT")
    args = parser.parse_args()
    settings = load_settings(args.conf, SynthesisSettings)
    deciding = [grammar, settings] if grammar else settings
    synthesize_speech(write_scripts(settings), args.out, deciding, RunOptions.from_args(args))
