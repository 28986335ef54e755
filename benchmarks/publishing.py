"""Puts a run's figures into docs/performance.md, each table below a comment that names its row."""

import re
from collections.abc import Mapping

from benchmarks.processes import ROOT
from benchmarks.report import Table, figures_grid, targets_grid

PAGE = ROOT / "docs" / "performance.md"
CHART = PAGE.with_suffix(".svg")

_PLACE = re.compile(
    r"^(?P<comment><!-- (?P<kind>figures|targets): (?P<rows>[\w -]+) -->)\n(?:\n(?:\|.*\n)+)?",
    re.MULTILINE,
)


def places(page: str) -> set[str]:
    """The rows whose figures the page has a place for."""
    return {found["rows"] for found in _PLACE.finditer(page) if found["kind"] == "figures"}


def rewrite(page: str, tables: Mapping[str, Table]) -> str:
    """A table stays as it is unless the run has measured every row that its comment names."""

    def fill(found: re.Match[str]) -> str:
        rows = found["rows"].split()
        if not all(row in tables and tables[row].figures for row in rows):
            return found[0]
        if found["kind"] == "figures":
            grid = figures_grid(tables[rows[0]])
        else:
            grid = targets_grid([tables[row] for row in rows])
        return f"{found['comment']}\n\n{grid}\n"

    return _PLACE.sub(fill, page)
