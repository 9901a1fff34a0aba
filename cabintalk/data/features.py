"""Feature directories: lhotse cuts, mono with one supervision each, and their stored fbank."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import msgspec

from cabintalk.config import Settings
from cabintalk.data.audio import RATE, fit_length
from cabintalk.data.augment import change_speed
from cabintalk.data.directory import DataDir
from cabintalk.data.fbank import BINS, FRAME_SHIFT, fbank
from cabintalk.data.manifests import Recording, Supervision
from cabintalk.data.parcels import Parcel, pack
from cabintalk.files import write_jsonl
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.step import Step, Workspace
from cabintalk.seeding import seed_for

CUTS = "cuts.jsonl.gz"
PARCEL_SECONDS = 300
SHORTEST_TURN = 0.02  # seconds

Speeds = Annotated[tuple[Annotated[float, msgspec.Meta(ge=0.5, le=2)], ...], msgspec.Meta(min_length=1)]
log = logging.getLogger(__name__)


class FeatureSettings(Settings, frozen=True):
    speeds: Speeds = (1.0,)


class _Job(msgspec.Struct):
    settings: FeatureSettings
    folder: Path
    out: Path


def make_features(source: Path, out: Path, settings: FeatureSettings, options: RunOptions) -> None:
    """The step: a cut for each turn at each speed, from the turn's first channel."""
    data = DataDir(source)

    def body(workspace: Workspace) -> None:
        turns = list(data.recorded_turns())
        short = [turn for _, turn in turns if turn.duration < SHORTEST_TURN]
        workspace.report_skipped([f"turn {turn.id}: shorter than {SHORTEST_TURN} s" for turn in short])
        parcels = pack([pair for pair in turns if pair[1].duration >= SHORTEST_TURN], PARCEL_SECONDS)
        job = _Job(settings, workspace.dir, workspace.out)
        results = workspace.map(extract_features, job, parcels, [parcel.seconds for parcel in parcels])
        # Stored in random order, so that a short buffer shuffles well in training.
        cuts = sorted((cut for result in results for cut in result), key=lambda cut: seed_for(cut["id"]))
        write_jsonl(workspace.dir / CUTS, cuts)
        log.info("%s: %d cuts, %.2f h", out, len(cuts), sum(cut["duration"] for cut in cuts) / 3600)

    Step("make_features", out, settings, data.manifests, data.audio_files()).run(body, options)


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
