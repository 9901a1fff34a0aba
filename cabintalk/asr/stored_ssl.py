"""The step that computes a frozen SSL model's output once, as the features of a copy of some cuts."""

import functools
import itertools
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from cabintalk.data.audio import RATE
from cabintalk.data.batching import Cut
from cabintalk.data.features import CUTS, PARCEL_SECONDS, write_cuts
from cabintalk.data.origin import read_origin, write_origin
from cabintalk.data.parcels import runs
from cabintalk.files import read_jsonl
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.step import RECORD, Step, Workspace, read_record
from cabintalk.nn.settings import SslSettings
from cabintalk.nn.ssl_files import ssl_files, ssl_folder

if TYPE_CHECKING:
    from cabintalk.nn.ssl import SslEncoder

STEP = "store_ssl"
BATCH_SECONDS = 20

log = logging.getLogger(__name__)


class _Job(msgspec.Struct, frozen=True):
    ssl: SslSettings
    folder: Path
    out: Path


def holds_ssl(folder: Path) -> bool:
    return (record := read_record(folder)) is not None and record.step == STEP


def store_ssl(source: Path, out: Path, ssl: SslSettings, options: RunOptions) -> None:
    def body(workspace: Workspace) -> None:
        job = _Job(msgspec.structs.replace(ssl, model=str(ssl_folder(ssl.model))), workspace.dir, workspace.out)
        found = runs(read_jsonl(source / CUTS, dict[str, Any]), lambda cut: cut["duration"], PARCEL_SECONDS)
        parcels = (((number, cuts), seconds) for number, (cuts, seconds) in enumerate(found))
        summary = write_cuts(workspace, itertools.chain.from_iterable(workspace.stream(hear_cuts, job, parcels)))
        write_origin(workspace.dir, read_origin(source))
        log.info("%s: %d cuts through %s", out, summary.cuts, ssl.model)

    inputs = [path for name in (CUTS, RECORD) if (path := source / name).exists()]
    Step(STEP, out, {"layers": ssl.layers}, inputs, ssl_files(ssl.model)).run(body, options)


def hear_cuts(job: _Job, parcel: tuple[int, list[dict[str, Any]]]) -> list[dict[str, Any]]:
    import torch
    from lhotse import LilcomChunkyWriter

    from cabintalk.nn.padding import length_batches, pad_clips
    from cabintalk.training.hardware import has_bfloat16

    number, cuts = parcel
    clips = [msgspec.json.decode(msgspec.json.encode(cut), type=Cut).load_audio() for cut in cuts]
    archive, encoder = Path("features", f"{number}.lca"), _encoder(job.ssl)
    (job.folder / archive).parent.mkdir(exist_ok=True)
    reduced = torch.autocast("cpu", torch.bfloat16, enabled=has_bfloat16(torch.device("cpu")))
    with LilcomChunkyWriter(job.folder / archive, tick_power=-4) as writer, torch.inference_mode(), reduced:
        for batch in length_batches(list(map(len, clips)), BATCH_SECONDS * RATE):
            layers, lengths = encoder(*pad_clips([clips[at] for at in batch], RATE // 4))
            for at, states, length in zip(batch, layers[:, :, -1].numpy(), lengths.clamp(min=1).tolist(), strict=True):
                shape = {"type": "ssl", "num_frames": length, "num_features": encoder.width, "frame_shift": 0.02}
                key = writer.write(cuts[at]["id"], states[:length].copy())
                place = {"storage_type": writer.name, "storage_path": str(job.out / archive), "storage_key": key}
                cuts[at]["features"] |= shape | place
    return cuts


@functools.cache
def _encoder(ssl: SslSettings) -> "SslEncoder":
    from cabintalk.nn.ssl import SslEncoder

    return SslEncoder.pretrained(ssl).eval()
