"""WORK/report.html: one page that needs no other file."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

from cabintalk.data.manifests import Supervision
from cabintalk.data.transcripts import read_rttm
from cabintalk.files import read_json
from cabintalk.jobs.step import read_record
from cabintalk.report.errors import error_details, input_data
from cabintalk.report.html import embedded, lanes_of, write_page
from cabintalk.report.plots import as_png, curves_figure, det_figure, rounds_figure
from cabintalk.report.results import REPORT, RESULTS, Row, rescore
from cabintalk.report.table import Paper, condition_cells, result_cells
from cabintalk.scoring.detection import Detection

TIMELINE_SECONDS = 120
FIGURES = "figures"  # where a recipe leaves pictures of its own for the page


def write_report(work: Path, baselines: Sequence[str], paper: Paper) -> None:
    results = read_json(work / RESULTS, dict[str, Any])
    rows: list[Row] = [row for row in results["results"] if "condition" not in row]
    by_metric = itertools.groupby(sorted(rows, key=lambda row: row["metric"]), key=lambda row: row["metric"])
    recognised = [
        (row, input_data((work / row["hyp"]).parent, ["score_decode"])) for row in _ranked(rows, "wer", "cer")
    ]
    # A headset is no system for far microphones, so one that reads the front end's output is preferred.
    usable = sorted(
        ((row, data) for row, data in recognised if data), key=lambda own: not input_data(own[1].path, ["enhance"])
    )
    session = _timeline(work, rows, list(usable[0][1].turns()) if usable else [])
    figures = sorted(work.glob(f"{FIGURES}/*.png"))
    write_page(
        work / REPORT,
        "report.html",
        title=f"Results of {work.resolve().name}",
        kind=results["data"],
        results=[result_cells(work, list(own), baselines, paper) for _, own in by_metric],
        conditions=list(condition_cells(results["results"])),
        rounds=_rounds(rows),
        figures={file.stem.replace("-", " "): embedded(file.read_bytes(), "image/png") for file in figures},
        det=_det(work, rows),
        session=session,
        errors=error_details(work, *usable[0]) if usable else None,
        curves=_curves(work),
    )


def _ranked(rows: Sequence[Row], *metrics: str) -> list[Row]:
    """The rows of eval, or else of the first set, with the system that is best on dev first."""
    rows = [row for row in rows if row["metric"] in metrics]
    on_dev = {row["system"]: row["percent"] for row in rows if row["set"] == "dev"}
    shown = [row for row in rows if row["set"] == "eval"] or [row for row in rows if row["set"] == rows[0]["set"]]
    return sorted(shown, key=lambda row: on_dev.get(row["system"], row["percent"]))


def _det(work: Path, rows: Sequence[Row]) -> dict[str, str] | None:
    if not (shown := _ranked(rows, "eer")):
        return None
    curves = {row["system"]: cast(Detection, rescore(work, row)).curve for row in shown}
    return {"set": shown[0]["set"], "image": embedded(as_png(det_figure(curves)), "image/png")}


def _rounds(rows: Sequence[Row]) -> dict[str, Any] | None:
    """The rounds of pseudo-labelling, on eval if they were scored there."""
    found = [(match, row) for row in rows if (match := re.fullmatch(r"PLG(\d+)(?:-(\w+))?", row["system"]))]
    if not found:
        return None
    shown = max(row["set"] for _, row in found)
    rates, hours = defaultdict[str, dict[int, float]](dict), {}
    for match, row in (own for own in found if own[1]["set"] == shown):
        rates[match[2] or "fusion"][int(match[1])] = row["percent"]
        hours[int(match[1])] = row.get("training_hours", 0.0)
    names = sorted(rates, key=lambda name: name == "fusion")
    lines = [
        [f"B{at}", f"{hours[at]:.2f}", *(f"{rates[name][at]:.1f}" if at in rates[name] else "" for name in names)]
        for at in sorted(hours)
    ]
    image = as_png(rounds_figure({name: rates[name] for name in names}, hours, found[0][1]["metric"].upper()))
    return {"set": shown, "header": ["round", "hours", *names], "lines": lines, "image": embedded(image, "image/png")}


def _timeline(work: Path, rows: Sequence[Row], turns: list[Supervision]) -> dict[str, Any] | None:
    """The session with most speakers: the true turns and, if there are any, the best diarizer's."""
    sides = {"true": turns}
    for row in _ranked(rows, "der")[:1]:
        sides = {"true": read_rttm(work / row["ref"]), row["system"]: read_rttm(work / row["hyp"])}
    if len({(own.session, own.talker) for own in sides["true"]}) <= len({own.session for own in sides["true"]}):
        return None  # no session has two speakers
    name = Counter(session for session, _ in sorted({(own.session, own.talker) for own in sides["true"]})).most_common(
        1
    )[0][0]
    lanes = []
    for side, own in sides.items():
        spans = [
            (t.talker.removeprefix(f"{name}-"), t.session_start, t.session_start + t.duration, "")
            for t in own
            if t.session == name
        ]
        lanes += lanes_of(spans, f"{side}: ")
    end = max(end for lane in lanes for _, end, _ in lane.spans)
    return {"name": name, "lanes": lanes, "seconds": min(TIMELINE_SECONDS, end)}


def _curves(work: Path) -> str | None:
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    models = {}
    for folder in sorted(work.glob("exp/*/tensorboard")):
        if (record := read_record(folder.parent)) and record.files and not folder.parent.suffix.startswith(".old-"):
            events = EventAccumulator(str(folder)).Reload()
            tags = [tag for tag in ("train/loss", "dev/loss") if tag in events.Tags()["scalars"]]
            models[folder.parent.name] = {
                tag[:-5]: [(own.step, own.value) for own in events.Scalars(tag)] for tag in tags
            }
    models = {name: curves for name, curves in models.items() if curves}
    return embedded(as_png(curves_figure(models)), "image/png") if models else None
