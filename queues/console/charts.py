"""Charts as data. static/queues/js/charts.js draws them, and parts/charts.html frames them."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import msgspec

from queues.console.formats import duration
from queues.core.figures import Figures, Timing
from queues.core.times import SECOND


class Series(NamedTuple):
    label: str
    colour: str  # a class of the stylesheet
    values: Sequence[float | None]
    summary: str


class Chart(NamedTuple):
    title: str
    instants: Sequence[int]
    series: list[Series]
    unit: Literal["count", "seconds"] = "count"

    @property
    def is_empty(self) -> bool:
        return not any(any(each.values) for each in self.series)

    @property
    def json(self) -> str:
        columns = [[each // SECOND for each in self.instants], *(s.values for s in self.series)]
        return msgspec.json.encode({"unit": self.unit, "columns": columns}).decode()


def counts_chart(
    title: str, instants: Sequence[int], label: str, colour: str, values: Sequence[int]
) -> Chart:
    return Chart(title, instants, [Series(label, colour, values, f"{sum(values):,}")])


def timing_chart(title: str, timing: Timing, periods: Mapping[int, Figures], all: Figures) -> Chart:
    def series(label: str, colour: str, share: float) -> Series:
        found = (figures.percentile(timing, share) for figures in periods.values())
        values = [value and round(value, 6) for value in found]
        return Series(label, colour, values, duration(all.percentile(timing, share)))

    lines = [series("p50", "running", 0.5), series("p95", "scheduled", 0.95)]
    return Chart(title, list(periods), lines, "seconds")
