"""Every metric by its name, from a reference file and a hypothesis file."""

from pathlib import Path
from typing import Any, Protocol

from cabintalk.data.transcripts import read_rttm, read_stm, read_texts, read_uem
from cabintalk.data.trials import read_scores, read_trials
from cabintalk.scoring.accuracy import Accuracy
from cabintalk.scoring.attribution import Order, score_attribution
from cabintalk.scoring.bootstrap import Difference
from cabintalk.scoring.detection import Detection
from cabintalk.scoring.diarization import Regions, score_der
from cabintalk.scoring.error_rate import score

METRICS = ("wer", "cer", "cpwer", "cpcer", "der", "eer", "accuracy")


class Result(Protocol):
    def summary(self) -> dict[str, Any]:
        """`metric`, `percent`, its counts and its bootstrap `interval`."""

    def against(self, other: Any) -> Difference: ...


def score_files(
    metric: str,
    reference: Path,
    hypothesis: Path,
    collar: float = 0.0,
    uem: Path | None = None,
    regions: Regions = "all",
    order: Order = "time",
) -> Result:
    if metric == "eer":
        return Detection.of(read_trials(reference), read_scores(hypothesis))
    if metric == "accuracy":
        return Accuracy.of(read_texts(reference, "ref"), read_texts(hypothesis), reference)
    if metric == "der":
        spans = read_uem(uem) if uem else None
        return score_der(read_rttm(reference), read_rttm(hypothesis), collar, spans, regions, reference)
    if metric in ("cpwer", "cpcer"):
        return score_attribution(metric, read_stm(reference), read_stm(hypothesis), order, reference)
    return score(metric, read_texts(reference, "ref"), read_texts(hypothesis), reference)
