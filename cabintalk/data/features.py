"""Feature directories: lhotse cuts, mono with one supervision each, and their stored fbank."""

import itertools
import logging
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import msgspec

from cabintalk.config import Settings
from cabintalk.data.audio import RATE, fit_length
from cabintalk.data.augment import change_speed
from cabintalk.data.directory import DataDir
from cabintalk.data.fbank import BINS, FRAME_SHIFT, fbank
from cabintalk.data.manifests import Recording, Supervision
from cabintalk.data.origin import read_origin, write_origin
from cabintalk.data.parcels import Parcel, pack
from cabintalk.data.tokens import words_of
from cabintalk.files import read_json, write_json, write_jsonl
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.step import Step, Workspace
from cabintalk.seeding import SEED_BITS, seed_for

CUTS = "cuts.jsonl.gz"
SUMMARY = "summary.json"
PILE_BITS = 7
PARCEL_SECONDS = 300
SHORTEST_TURN = 0.02  # seconds

Speeds = Annotated[tuple[Annotated[float, msgspec.Meta(ge=0.5, le=2)], ...], msgspec.Meta(min_length=1)]
log = logging.getLogger(__name__)


class FeatureSettings(Settings, frozen=True):
    speeds: Speeds = (1.0,)


class Summary(msgspec.Struct):
    """What training must know of all the cuts before it starts."""

    cuts: int
    seconds: float
    file_size: int
    words: dict[str, list[str]]  # of their transcripts, by language; a Chinese character is a word


class _Job(msgspec.Struct):
    settings: FeatureSettings
    folder: Path
    out: Path


def make_features(source: Path, out: Path, settings: FeatureSettings, options: RunOptions) -> None:
    """The step: a cut for each turn at each speed, from the turn's first channel."""
    data = DataDir(source)

    def body(workspace: Workspace) -> None:
        short = []

        def long_enough(pair: tuple[Recording, Supervision]) -> bool:
            if is_short := pair[1].duration < SHORTEST_TURN:
                short.append(f"turn {pair[1].id}: shorter than {SHORTEST_TURN} s")
            return not is_short

        parcels = pack(filter(long_enough, data.recorded_turns()), PARCEL_SECONDS)
        results = workspace.stream(extract_features, _Job(settings, workspace.dir, workspace.out), parcels)
        workspace.report_skipped(short)
        summary = write_cuts(workspace, itertools.chain.from_iterable(results))
        write_origin(workspace.dir, read_origin(source))
        log.info("%s: %d cuts, %.2f h", out, summary.cuts, summary.seconds / 3600)

    Step("make_features", out, settings, data.manifests, data.audio_files()).run(body, options)


def write_cuts(workspace: Workspace, cuts: Iterable[dict[str, Any]]) -> Summary:
    """In random order, so that a short buffer shuffles well in training. A pile at a time is sorted in memory."""
    count, seconds, words = 0, 0.0, defaultdict[str, set[str]](set)
    with ExitStack() as stack:
        piles = [stack.enter_context(tempfile.TemporaryFile(dir=workspace.dir)) for _ in range(1 << PILE_BITS)]
        for cut in cuts:
            count, seconds, seed = count + 1, seconds + cut["duration"], seed_for(cut["id"])
            (label,) = cut["supervisions"]
            words[label.get("language") or ""].update(words_of(label.get("text") or ""))
            piles[seed >> (SEED_BITS - PILE_BITS)].write(b"%020d%b\n" % (seed, msgspec.json.encode(cut)))
        for pile in piles:
            pile.seek(0)
        write_jsonl(workspace.dir / CUTS, (msgspec.Raw(line[20:-1]) for pile in piles for line in sorted(pile)))
    summary = Summary(
        count, seconds, (workspace.dir / CUTS).stat().st_size, {name: sorted(own) for name, own in words.items()}
    )
    write_json(workspace.dir / SUMMARY, summary)
    return summary


def read_summary(folder: Path) -> Summary | None:
    """None where another tool wrote the cuts, or has changed them."""
    summary = read_json(folder / SUMMARY, Summary) if (folder / SUMMARY).exists() else None
    return summary if summary and summary.file_size == (folder / CUTS).stat().st_size else None


def extract_features(job: _Job, parcel: Parcel) -> list[dict[str, Any]]:
    from lhotse import Features, LilcomChunkyWriter

    archive = Path("features", f"{parcel.number}.lca")
    (job.folder / archive).parent.mkdir(exist_ok=True)
    cuts = []
    with LilcomChunkyWriter(job.folder / archive) as writer:
        for recording, turn in parcel.turns:
            samples = recording.load_turn(turn)
            for speed, cut in _cuts(recording, turn, job.settings.speeds):
                frames = fbank(fit_length(change_speed(samples, speed), round(cut.duration * RATE)))
                cut.features = Features(
                    type="kaldi-fbank",
                    num_frames=len(frames),
                    num_features=BINS,
                    frame_shift=FRAME_SHIFT,
                    sampling_rate=RATE,
                    start=cut.start,
                    duration=cut.duration,
                    storage_type=writer.name,
                    storage_path=str(job.out / archive),
                    storage_key=writer.write(cut.id, frames),
                    recording_id=cut.recording_id,
                    channels=cut.channel,
                )
                cuts.append(cut.to_dict())
    return cuts


def _cuts(recording: Recording, turn: Supervision, speeds: tuple[float, ...]) -> Iterator[tuple[float, Any]]:
    import lhotse

    channel = turn.channels[0]
    supervision = msgspec.to_builtins(msgspec.structs.replace(turn, start=0.0, channel=channel))
    cut = lhotse.MonoCut(
        turn.id,
        turn.start,
        turn.duration,
        channel,
        supervisions=[lhotse.SupervisionSegment.from_dict(supervision)],
        recording=lhotse.Recording.from_dict(msgspec.to_builtins(recording)).resample(RATE),
    )
    for speed in dict.fromkeys(speeds):
        yield speed, cut if speed == 1 else cut.perturb_speed(speed)
