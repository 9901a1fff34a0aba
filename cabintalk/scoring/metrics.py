"""Every metric by its name, from a reference file and a hypothesis file."""

from pathlib import Path
from typing import Any, Protocol

from cabintalk.data.transcripts import read_texts
from cabintalk.data.trials import read_scores, read_trials
from cabintalk.scoring.bootstrap import Difference
from cabintalk.scoring.detection import Detection
from cabintalk.scoring.error_rate import score

METRICS = ("wer", "cer", "eer")


class Result(Protocol):
    def summary(self) -> dict[str, Any]:
        """`metric`, `percent`, its counts and its bootstrap `interval`."""

    def against(self, other: Any) -> Difference: ...


def score_files(metric: str, reference: Path, hypothesis: Path) -> Result:
    if metric == "eer":
        return Detection.of(read_trials(reference), read_scores(hypothesis))
    return score(metric, read_texts(reference, "ref"), read_texts(hypothesis), reference)
