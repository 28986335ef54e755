"""What a row found, and how it is printed."""

import operator
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from benchmarks.systems import System

Relation = Literal["at least", "above", "at most"]
_HOLDS: dict[Relation, Callable[[float, float], bool]] = {
    "at least": operator.ge,
    "above": operator.gt,
    "at most": operator.le,
}


@dataclass
class Target:
    subject: str
    value: float | None  # None when the run left out a system that it needs
    relation: Relation
    bound: float
    unit: str
    met: bool | None = field(init=False)

    def __post_init__(self) -> None:
        self.met = None if self.value is None else _HOLDS[self.relation](self.value, self.bound)


@dataclass
class Table:
    title: str
    figures: dict[str, dict[str, float]]  # by line, then by column
    targets: list[Target] = field(default_factory=list)
    note: str = ""
    columns: Sequence[str] = ()  # their order, where that of the figures will not do

    def limit(
        self, line: str, column: str, relation: Relation, bound: float, unit: str = ""
    ) -> None:
        value = self.figures.get(line, {}).get(column)
        self.targets.append(Target(f"{line}: {column}", value, relation, bound, unit))

    def ratio(self, line: str, other: str, column: str, relation: Relation, bound: float) -> None:
        ours, theirs = (self.figures.get(each, {}).get(column) for each in (line, other))
        value = None if ours is None or not theirs else ours / theirs
        self.targets.append(Target(f"{line} / {other}: {column}", value, relation, bound, "x"))


RATE, RATIO = "per second", "Jobsite's ratio"


def rate_table(title: str, rates: Mapping[str, Sequence[float]], ours: System) -> Table:
    """Medians of the rounds, with their range, and how many times faster `ours` is."""
    figures = {
        label: {RATE: statistics.median(each), "lowest": min(each), "highest": max(each)}
        for label, each in rates.items()
    }
    if ours.label in figures:
        for label, line in figures.items():
            if not label.startswith("Jobsite"):
                line[RATIO] = figures[ours.label][RATE] / line[RATE]
    return Table(title, figures)


def median_figures(
    samples: Mapping[str, Sequence[Mapping[str, float]]],
) -> dict[str, dict[str, float]]:
    """For each line and column, the median of the rounds."""
    return {
        label: {column: statistics.median(each[column] for each in rounds) for column in rounds[0]}
        for label, rounds in samples.items()
    }


def percentile(samples: Iterable[float], share: float) -> float:
    ordered = sorted(samples)
    return ordered[min(int(len(ordered) * share), len(ordered) - 1)]


def render(table: Table) -> str:
    """As Markdown that also reads well in a terminal."""
    unmeasured = sum(each.met is None for each in table.targets)
    parts = [
        f"### {table.title}",
        table.note,
        figures_grid(table),
        targets_grid([table]),
        f"Targets that need a system which this run left out: {unmeasured}." if unmeasured else "",
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def figures_grid(table: Table) -> str:
    used = [column for line in table.figures.values() for column in line]
    columns = [column for column in dict.fromkeys([*table.columns, *used]) if column in used]
    lines = [
        [label, *(_number(line.get(column)) for column in columns)]
        for label, line in table.figures.items()
    ]
    return _grid(["", *columns], lines)


def targets_grid(tables: Sequence[Table]) -> str:
    """Of several tables, each target is named after its table too."""
    lines = [
        [
            f"{table.title}: {each.subject}" if len(tables) > 1 else each.subject,
            _number(each.value) + each.unit,
            f"{each.relation} {each.bound:g}{each.unit}",
            "met" if each.met else "NOT MET",
        ]
        for table in tables
        for each in table.targets
        if each.met is not None
    ]
    return _grid(["Target", "measured", "wanted", ""], lines)


def _number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.{0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2}f}"


def _grid(head: list[str], lines: list[list[str]]) -> str:
    if not lines:
        return ""
    widths = [max(3, *map(len, column)) for column in zip(head, *lines, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    return "\n".join(
        "| " + " | ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]) + " |"
        for line in (head, rule, *lines)
    )
