"""The step that deals unlabelled turns into batches. No transcript gets past it."""

import bisect
import itertools
import logging
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from cabintalk.data.directory import DataDir, turn_writer
from cabintalk.data.manifests import Supervision
from cabintalk.errors import InputError, counted
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.step import Step, Workspace
from cabintalk.seeding import SEED_BITS, seed_for

log = logging.getLogger(__name__)


def without_text(turn: Supervision, prefix: str = "") -> Supervision:
    """Built from the fields that hold no words: `custom` and alignments might."""
    names = prefix + turn.id, prefix + turn.recording_id
    return Supervision(*names, turn.start, turn.duration, turn.channel, None, turn.language, turn.speaker)


def split_pools(pools: Sequence[Path], out: Path, sizes: Sequence[float], options: RunOptions) -> list[Path]:
    """The data directories OUT/B1, OUT/B2 and so on. Ids get their pool's number, as two pools may share some."""
    sources, folders = [DataDir(pool) for pool in pools], [f"B{number}" for number in range(1, len(sizes) + 1)]
    edges = [share / sum(sizes) * 2**SEED_BITS for share in itertools.accumulate(sizes[:-1])]

    def body(workspace: Workspace) -> None:
        seconds = [0.0] * len(sizes)
        with ExitStack() as stack:
            writers = [stack.enter_context(turn_writer(workspace.dir / name)) for name in folders]
            for number, source in enumerate(sources, 1):
                prefix = f"{number:0{len(str(len(sources)))}d}-"
                for recording, turn in source.recorded_turns():
                    batch = bisect.bisect(edges, seed_for("batch", turn.id))
                    writers[batch](replace(recording, id=prefix + recording.id), without_text(turn, prefix))
                    seconds[batch] += turn.duration
        if not all(seconds):
            names = ", ".join(map(str, pools))
            raise InputError(f"{names}: too few turns for {counted(len(sizes), 'round')}; give fewer `batches`")
        log.info("%s: batches of %s h", out, ", ".join(f"{own / 3600:.2f}" for own in seconds))

    Step("split_pools", out, sizes, [path for source in sources for path in source.manifests]).run(body, options)
    return [out / name for name in folders]
