"""Scoring a system's output, and gathering such scores into `results.json`."""

import logging
import os
import shutil
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cabintalk.asr.transcript import STM
from cabintalk.data.directory import DataDir
from cabintalk.data.manifests import Supervision, as_field
from cabintalk.data.origin import ORIGIN, read_origin
from cabintalk.data.text import is_mandarin
from cabintalk.data.transcripts import RTTM, read_kaldi_text, stm_line, write_kaldi_text, write_rttm
from cabintalk.data.trials import METHOD, SCORES, read_scores, read_trials
from cabintalk.errors import InputError
from cabintalk.files import read_json, write_json, write_lines
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.step import FORMAT_VERSION, Step, Workspace
from cabintalk.report.conditions import WHOLE, Parts
from cabintalk.scoring.accuracy import Accuracy
from cabintalk.scoring.detection import Detection
from cabintalk.scoring.error_rate import TOKENISERS, Scored, mean_of, score
from cabintalk.scoring.error_report import errs_lines, recogs_lines
from cabintalk.scoring.metrics import Result, score_files

SCORE = "score"  # the scoring step's folder, inside a decode directory
ROWS = "rows.json"
RESULTS = "results.json"
REPORT = "report.html"

Row = dict[str, Any]
log = logging.getLogger(__name__)


def score_decode(
    source: Path, decode: Path, systems: Sequence[str], set_name: str, options: RunOptions, parts: Parts = WHOLE
) -> None:
    """The step: DECODE/score, in characters for Mandarin and otherwise in words. No references, no rows.

    A system that goes by several names gets a row under each.
    """
    data = DataDir(source)

    def body(workspace: Workspace) -> None:
        turns = list(data.turns())
        known = {as_field(turn.id): turn for turn in turns if turn.text is not None}
        if not known:
            log.info("%s has no transcripts, so %s gets no score", source, decode)
            write_json(workspace.dir / ROWS, [])
            return
        untranscribed = {as_field(turn.id) for turn in turns} - known.keys()
        workspace.report_skipped([f"turn {key} has no transcript" for key in sorted(untranscribed)])
        hypotheses = {key: text for key, text in read_kaldi_text(decode / "text").items() if key not in untranscribed}
        metric, references = _unit_metric(turns), {key: turn.text or "" for key, turn in known.items()}

        def row(scored: Scored, suffix: str = "", **more: object) -> Row:
            for name, texts in ("ref", references), ("hyp", hypotheses):
                own = {key: texts[key] for key in (*scored.alignments, *scored.extra) if key in texts}
                tokens = {key: " ".join(TOKENISERS[metric](text)) for key, text in own.items()}
                write_kaldi_text(workspace.dir / f"{name}{suffix}", tokens)
            return {"set": set_name, **more, **scored.summary(), "ref": f"ref{suffix}", "hyp": f"hyp{suffix}"}

        scored = score(metric, references, hypotheses, source)
        write_lines(workspace.dir / "recogs", recogs_lines(scored))
        write_lines(workspace.dir / "errs", errs_lines(scored))
        groups = [(condition, scored.part(keys)) for condition, keys in parts.groups(known, source)]
        rows = [row(own, f".{number}", condition=condition) for number, (condition, own) in enumerate(groups, 1)]
        if parts.whole == "mean" and groups:
            rows.insert(0, row(scored) | {"mean_over": parts.by} | mean_of([own for _, own in groups]))
        elif parts.whole != "none":
            rows.insert(0, row(scored))
        _write_rows(workspace, [{"system": name, **own, **_origin(decode)} for name in systems for own in rows])

    settings = {"system": systems, "set": set_name, "parts": parts}
    Step("score_decode", decode / SCORE, settings, [*data.manifests, decode / "text"]).run(body, options)


def _origin(decode: Path) -> Row:
    origin = read_origin(decode)
    return {"training_hours": origin.hours, "pretrained": origin.pretrained} if (decode / ORIGIN).exists() else {}


def score_sessions(
    source: Path, folder: Path, system: str, set_name: str, given: Path | None, options: RunOptions
) -> None:
    """The step: FOLDER/score, by DER if FOLDER holds found turns, and by cpCER or cpWER if it is a decode directory.

    `given` is the same recogniser's output on the true turns. Its rate is what recognition costs, and the rest is
    what diarization does.
    """
    data, is_decode = DataDir(source), (folder / STM).exists()
    suffix, found = ("stm", folder / STM) if is_decode else ("rttm", folder / RTTM)

    def body(workspace: Workspace) -> None:
        turns = list(data.turns())
        lacking = {turn.session for turn in turns if is_decode and turn.text is None}
        workspace.report_skipped([f"session {name} has turns without a transcript" for name in sorted(lacking)])
        if not (turns := [turn for turn in turns if turn.session not in lacking]):
            log.info("%s has no references, so %s gets no score", source, folder)
            write_json(workspace.dir / ROWS, [])
            return
        reference, metric = workspace.dir / f"ref.{suffix}", f"cp{_unit_metric(turns)}" if is_decode else "der"
        if is_decode:
            write_lines(reference, (stm_line(turn, turn.text or "") for turn in turns))
        else:
            write_rttm(reference, turns)

        def row(name: str, file: Path, copy: str) -> Row:
            summary = score_files(metric, reference, shutil.copyfile(file, workspace.dir / copy)).summary()
            return {"system": name, "set": set_name, **summary, "ref": reference.name, "hyp": copy, **_origin(folder)}

        rows = [row(system, found, f"hyp.{suffix}")]
        if given:
            rows.append(row(f"{system}-given-turns", given / STM, "given.stm"))
            rows[0] |= {"recognition": rows[1]["percent"], "diarization": rows[0]["percent"] - rows[1]["percent"]}
        _write_rows(workspace, rows)

    inputs = [*data.manifests, found, *([given / STM] if given else [])]
    Step("score_sessions", folder / SCORE, {"system": system, "set": set_name}, inputs).run(body, options)


def _unit_metric(turns: Sequence[Supervision]) -> str:
    return "cer" if is_mandarin(Counter(turn.language for turn in turns).most_common(1)[0][0]) else "wer"


def _write_rows(workspace: Workspace, rows: list[Row]) -> None:
    write_json(workspace.dir / ROWS, rows)
    for row in [own for own in rows if "condition" not in own] or rows:
        more = "".join(
            f"; {name}: {row[name]:.3g}" for name in ("min_dcf", "recognition", "diarization") if name in row
        )
        how = "".join(f"; {name}: {row[name]}" for name in ("enrolment", "norm") if name in row)
        log.info("%s on %s: %s %.2f%%%s%s", row["system"], row["set"], row["metric"].upper(), row["percent"], more, how)


def score_verification(trial_list: Path, folder: Path, system: str, set_name: str, options: RunOptions) -> None:
    """The step: FOLDER/score, from FOLDER/scores. A list without labels gives no rows."""

    def body(workspace: Workspace) -> None:
        trials = read_trials(trial_list)
        if np.isnan(trials.values).all():
            log.info("%s has no labels, so %s gets no score", trial_list, folder)
            write_json(workspace.dir / ROWS, [])
            return
        method = read_json(folder / METHOD, dict[str, str]) if (folder / METHOD).exists() else {}
        files = {"ref": os.path.relpath(trial_list.resolve(), workspace.out), "hyp": f"../{SCORES}"}
        row = {"system": system, "set": set_name, **Detection.of(trials, read_scores(folder / SCORES)).summary()}
        _write_rows(workspace, [row | method | files])

    settings = {"system": system, "set": set_name}
    Step("score_verification", folder / SCORE, settings, [trial_list, folder / SCORES]).run(body, options)


def score_labels(
    folder: Path,
    labels: Callable[[], tuple[dict[str, str], dict[str, str]]],
    inputs: Sequence[Path],
    names: Row,
    options: RunOptions,
) -> None:
    """The step: FOLDER/score, by accuracy. `labels` reads the true and the found ones, and `names` start the row."""

    def body(workspace: Workspace) -> None:
        truth, found = labels()
        for name, own in ("ref", truth), ("hyp", found):
            write_kaldi_text(workspace.dir / name, own)
        rows = [names | Accuracy.of(truth, found, inputs[0]).summary() | {"ref": "ref", "hyp": "hyp"}] if truth else []
        _write_rows(workspace, rows)

    Step("score_labels", folder / SCORE, names, inputs).run(body, options)


def rescore(work: Path, row: Row) -> Result:
    return score_files(row["metric"], work / row["ref"], work / row["hyp"])


def collect_results(work: Path, data_kind: str) -> list[Row]:
    """Write WORK/results.json from the finished scoring steps in WORK/*/*/score."""
    rows = []
    for file in sorted(work.glob(f"*/*/{SCORE}/{ROWS}")):
        folder = file.parent.relative_to(work)
        if folder.parent.suffix.startswith(".old-") or folder.parent.name.startswith("."):  # set aside by the runner
            continue
        for row in read_json(file, list[Row]):
            rows.append(row | {side: os.path.normpath(folder / row[side]) for side in ("ref", "hyp")})
    names = Counter((row["system"], row["set"], row["metric"], str(row.get("condition"))) for row in rows)
    for (system, set_name, *_), count in names.items():
        if count > 1:
            raise InputError(f"{work} scores {system} on {set_name} twice; rename a system or remove one")
    write_json(work / RESULTS, {"format_version": FORMAT_VERSION, "data": data_kind, "results": rows})
    return rows
