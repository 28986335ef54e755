"""How long the console's pages take, from the request to the last byte."""

import statistics
import time
from functools import partial
from typing import NamedTuple

from benchmarks import consoles
from benchmarks.browsing import Visitor, expect
from benchmarks.harness import Harness
from benchmarks.report import Table

_REQUESTS = 20
# Jobsite keeps the figures of its charts for two seconds.
_PAUSE = 2.1
_FIRST = "overview after a pause"
_SHARES = {"overview": 0.5, "100 failures": 0.5, "one job": 1}
_ERROR = "gave no answer|was declined|no such customer"


class _Page(NamedTuple):
    path: str
    holds: dict[str, int | None]  # patterns, and how often each must be there


def load_times(harness: Harness) -> Table:
    ours = (
        [consoles.incident(harness), consoles.million(harness)] if harness.wants("jobsite") else []
    )
    trials = {each.label: partial(_times, each.visitor, _our_pages(each)) for each in ours}
    if harness.wants("django-rq"):
        peer = consoles.DjangoRq(harness)
        trials[peer.label] = partial(_times, peer.visitor, _django_rq_pages(peer))
    figures = {
        label: {name: statistics.median(times[name] for times in rounds) for name in rounds[0]}
        for label, rounds in harness.rounds(trials).items()
    }
    table = Table("The console's pages, ms", figures)
    for each in ours:
        for name, share in _SHARES.items():
            table.ratio(each.label, consoles.DjangoRq.label, name, "at most", share)
    return table


def _our_pages(console: consoles.Jobsite) -> list[_Page]:
    rows = min(console.failures, 100)
    return [
        _Page("/", {f">{console.failures:,}<": None, f">{console.successes_each:,}<": None}),
        _Page("/jobs/?q=state:failure&size=100", {"<tr data-id=": rows, _ERROR: rows}),
        _Page(f"/jobs/{console.failed_job}/", dict.fromkeys((_ERROR, "incident.py", "Monthly"))),
    ]


def _django_rq_pages(console: consoles.DjangoRq) -> list[_Page]:
    queue, counts = console.failing_queue, (console.failures, console.successes_each)
    return [
        _Page("/rq/", {rf">\s*{count}\s*<": None for count in counts}),
        _Page(f"{queue}failed/", {'name="_selected_action"': min(console.failures, 100)}),
        _Page(f"{queue}{console.failed_job}/", dict.fromkeys(("FAILED", "Monthly"))),
    ]


def _times(visitor: Visitor, pages: list[_Page]) -> dict[str, float]:
    time.sleep(_PAUSE)
    visitor.close()
    first = _time(visitor, pages[0])
    times = {
        name: statistics.median(_time(visitor, page) for _ in range(_REQUESTS))
        for name, page in zip(_SHARES, pages, strict=True)
    }
    return {**times, _FIRST: first}


def _time(visitor: Visitor, page: _Page) -> float:
    start = time.perf_counter()
    text = visitor.get(page.path)
    seconds = time.perf_counter() - start
    for pattern, times in page.holds.items():
        expect(text, pattern, times)
    return seconds * 1000
