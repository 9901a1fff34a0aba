"""Scoring a system's output, and gathering such scores into `results.json`."""

import logging
import os
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from cabintalk.data.directory import DataDir
from cabintalk.data.manifests import as_field
from cabintalk.data.text import is_mandarin
from cabintalk.data.transcripts import read_kaldi_text, write_kaldi_text
from cabintalk.data.trials import read_scores, read_trials
from cabintalk.errors import InputError
from cabintalk.files import read_json, write_json, write_lines
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.step import FORMAT_VERSION, Step, Workspace
from cabintalk.scoring.detection import Detection
from cabintalk.scoring.error_rate import TOKENISERS, score
from cabintalk.scoring.error_report import errs_lines, recogs_lines
from cabintalk.scoring.metrics import Result, score_files
from cabintalk.speaker.trials import METHOD, SCORES

SCORE = "score"  # the scoring step's folder, inside a decode directory
ROWS = "rows.json"
RESULTS = "results.json"

Row = dict[str, Any]
log = logging.getLogger(__name__)


def score_decode(source: Path, decode: Path, system: str, set_name: str, options: RunOptions) -> None:
    """The step: DECODE/score, in characters for Mandarin and otherwise in words. No references, no rows."""
    data = DataDir(source)

    def body(workspace: Workspace) -> None:
        turns = list(data.turns())
        references = {as_field(turn.id): turn.text for turn in turns if turn.text is not None}
        if not references:
            log.info("%s has no transcripts, so %s gets no score", source, decode)
            write_json(workspace.dir / ROWS, [])
            return
        untranscribed = {as_field(turn.id) for turn in turns} - references.keys()
        workspace.report_skipped([f"turn {key} has no transcript" for key in sorted(untranscribed)])
        hypotheses = {key: text for key, text in read_kaldi_text(decode / "text").items() if key not in untranscribed}
        language = Counter(turn.language for turn in turns).most_common(1)[0][0]
        scored = score("cer" if is_mandarin(language) else "wer", references, hypotheses, source)
        for name, texts in ("ref", references), ("hyp", hypotheses):
            tokens = {key: " ".join(TOKENISERS[scored.metric](text)) for key, text in texts.items()}
            write_kaldi_text(workspace.dir / name, tokens)
        write_lines(workspace.dir / "recogs", recogs_lines(scored))
        write_lines(workspace.dir / "errs", errs_lines(scored))
        row = {"system": system, "set": set_name, **scored.summary(), "ref": "ref", "hyp": "hyp"}
        write_json(workspace.dir / ROWS, [row])
        log.info("%s on %s: %s %.2f%%", system, set_name, scored.metric.upper(), row["percent"])

    settings = {"system": system, "set": set_name}
    Step("score_decode", decode / SCORE, settings, [*data.manifests, decode / "text"]).run(body, options)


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
        write_json(workspace.dir / ROWS, [row | method | files])
        how = "".join(f"; {name}: {value}" for name, value in method.items())
        log.info("%s on %s: EER %.2f%%, minDCF %.3f%s", system, set_name, row["percent"], row["min_dcf"], how)

    settings = {"system": system, "set": set_name}
    Step("score_verification", folder / SCORE, settings, [trial_list, folder / SCORES]).run(body, options)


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
