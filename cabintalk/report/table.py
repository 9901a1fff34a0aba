"""Results as a Markdown table."""

from collections.abc import Sequence
from pathlib import Path

from cabintalk.data.transcripts import read_kaldi_text
from cabintalk.report.results import Row
from cabintalk.scoring.error_rate import Scored, score


def markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    cells = [[" ".join(cell.split()).replace("|", r"\|") for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)


def with_interval(value: float, interval: Sequence[float], sign: str = "") -> str:
    return f"{value:{sign}.1f} [{interval[0]:{sign}.1f}, {interval[1]:{sign}.1f}]"


def results_table(work: Path, rows: Sequence[Row], baseline: str | None) -> str:
    """Each row's rate and, where the references are the same, its paired difference from the baseline's."""
    lines = []
    for row in sorted(rows, key=lambda row: (row["set"], row["metric"], -row["percent"])):
        line = [
            row["set"],
            row["system"],
            row["metric"].upper(),
            with_interval(row["percent"], row["interval"]),
        ]
        line.append(f"{row['errors']}/{row['length']}")
        if baseline:
            peers = [other for other in rows if (other["set"], other["metric"]) == (row["set"], row["metric"])]
            line.append(_difference(work, row, next((p for p in peers if p["system"] == baseline), row)))
        lines.append(line)
    header = ["set", "system", "metric", "% [95% interval]", "errors"]
    return markdown_table([*header, f"points against {baseline}"] if baseline else header, lines)


def _difference(work: Path, row: Row, base: Row) -> str:
    if row is base or (work / row["ref"]).read_bytes() != (work / base["ref"]).read_bytes():
        return ""
    return with_interval(*_rescore(work, row).against(_rescore(work, base)), sign="+")


def _rescore(work: Path, row: Row) -> Scored:
    return score(row["metric"], read_kaldi_text(work / row["ref"]), read_kaldi_text(work / row["hyp"]))
