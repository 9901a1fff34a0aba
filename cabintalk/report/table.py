"""Results as a table, beside a paper's."""

import argparse
import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from cabintalk.config import Settings
from cabintalk.jobs.command import plain_parser
from cabintalk.report.conditions import condition_name
from cabintalk.report.results import Row, rescore


class PaperRow(Settings, frozen=True):
    system: str
    set: str
    metric: str
    percent: float
    min_dcf: float | None = None

    def __str__(self) -> str:
        return f"{self.percent:.2f}" + (f", {self.min_dcf:.3f}" if self.min_dcf else "")


class Paper(Settings, frozen=True):
    """Published figures, which are on the paper's own corpus."""

    results: tuple[PaperRow, ...] = ()

    def figure(self, row: Row) -> str:
        """English is scored in words where the paper has characters."""
        key = row["system"], row["set"], row["metric"].replace("wer", "cer")
        return next((str(own) for own in self.results if (own.system, own.set, own.metric) == key), "")


def table_parser(description: str | None) -> argparse.ArgumentParser:
    parser = plain_parser(description)
    parser.add_argument("work", type=Path, metavar="WORK")
    parser.add_argument(
        "--baseline",
        metavar="SYSTEM",
        action="append",
        default=[],
        help="show paired differences from it; of several, from the first with the same references",
    )
    parser.add_argument("--paper", type=Path, metavar="FILE", help="published figures to show beside ours")
    return parser


def markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    cells = [[" ".join(cell.split()).replace("|", r"\|") for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)


def with_interval(value: float, interval: Sequence[float] | None, sign: str = "") -> str:
    return f"{value:{sign}.1f}" + (f" [{interval[0]:{sign}.1f}, {interval[1]:{sign}.1f}]" if interval else "")


def result_cells(
    work: Path, rows: Sequence[Row], baselines: Sequence[str], paper: Paper
) -> tuple[list[str], list[list[str]]]:
    """A header and lines. A row is compared with the first of `baselines` that has the same references."""
    rows = [row for row in rows if "condition" not in row]
    scored = functools.cache(lambda number: rescore(work, rows[number]))

    def difference(number: int) -> str:
        row = rows[number]
        peers = {own["system"]: at for at, own in enumerate(rows) if _same_test(work, row, own, baselines)}
        name = next((name for name in baselines if name in peers), row["system"])
        if name == row["system"]:
            return ""
        gap = with_interval(*rescore(work, row).against(scored(peers[name])), sign="+")
        return gap if len(baselines) == 1 else f"{gap} {name}"

    order = sorted(range(len(rows)), key=lambda at: (rows[at]["metric"], rows[at]["set"], -rows[at]["percent"]))
    lines = [
        {
            "set": row["set"],
            "system": row["system"],
            "metric": metric_name(row["metric"]),
            "% [95% interval]": with_interval(row["percent"], row["interval"]),
            "errors": f"{row['errors']:.0f}/{row['length']:.0f}" if "errors" in row else "",
            "chance": f"{row['chance']:.1f}" if "chance" in row else "",
            "minDCF": f"{row['min_dcf']:.3f}" if "min_dcf" in row else "",
            f"points against {baselines[0] if len(baselines) == 1 else ''}".strip(): difference(number),
            "hours": f"{row['training_hours']:.2f}" if row.get("training_hours") else "",
            "pretrained": ", ".join(row.get("pretrained", ())),
            "the paper's": paper.figure(row),
        }
        for number, row in ((number, rows[number]) for number in order)
    ]
    header = [name for name in (lines[0] if lines else ()) if any(line[name] for line in lines)]
    return header, [[line[name] for name in header] for line in lines]


def condition_cells(rows: Sequence[Row]) -> Iterator[tuple[list[str], list[list[str]]]]:
    """For each set and metric that has conditions: a line for each system, and a column for each condition."""
    grids = defaultdict[tuple[str, str], dict[str, dict[str, str]]](dict)
    for row in (own for own in rows if "condition" in own):
        line = grids[row["set"], row["metric"]].setdefault(row["system"], {})
        line[condition_name(row["condition"])] = f"{row['percent']:.1f}"
    for (set_name, metric), grid in sorted(grids.items()):
        columns = list(dict.fromkeys(name for line in grid.values() for name in line))
        lines = [[system, *(line.get(name, "") for name in columns)] for system, line in sorted(grid.items())]
        yield [f"{metric_name(metric)} on {set_name}", *columns], lines


def metric_name(metric: str) -> str:
    return metric if metric == "accuracy" else metric.upper().replace("CP", "cp")


def _same_test(work: Path, row: Row, other: Row, systems: Sequence[str]) -> bool:
    if other["system"] not in systems or any(row[key] != other[key] for key in ("set", "metric")):
        return False
    return row["ref"] == other["ref"] or (work / row["ref"]).read_bytes() == (work / other["ref"]).read_bytes()
