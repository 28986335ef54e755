"""Every page and action of the console, on stores of several shapes."""

import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial

from benchmarks import consoles, tours
from benchmarks.browsing import Visitor, attributes, expect
from benchmarks.consoles import Stock
from benchmarks.drivers.incident import FAILING, QUEUES
from benchmarks.harness import Harness
from benchmarks.report import Table

_TOURS_A_ROUND = 3
_MORE_QUEUES = tuple(f"shop-{number}" for number in range(200 - len(QUEUES)))
_STOCKS = {
    "small": Stock(100, 100, 100),
    "incident": consoles.INCIDENT,
    "200 queues": Stock(10_000, 1000, 2000, QUEUES + _MORE_QUEUES),
    "100 kB": Stock(100, 100, 100, note_length=100_000),
}
_PEER = "django-rq, incident"
_DELETE_ALL = "Delete all failures"

Times = dict[str, float]


def every_page_and_action(harness: Harness) -> Table:
    """Each store is this row's own, since the actions change it."""
    count = harness.options.rounds * _TOURS_A_ROUND
    columns: dict[str, Times] = {}
    if harness.wants("jobsite"):
        for name, stock in _STOCKS.items():
            console = consoles.Jobsite(harness, stock)
            with console.working(FAILING):
                _add_spares(console, count)
            tour = partial(tours.of_jobsite, console)
            columns[name] = _medians(console.visitor, tour, count) | _on_all_failures(console)
    if harness.wants("django-rq"):
        peer = consoles.DjangoRq(harness)
        _add_spares(peer, count)
        columns[_PEER] = _medians(peer.visitor, partial(tours.of_django_rq, peer), count)
        delete = partial(peer.visitor.send, "POST", f"{peer.failing_queue}failed/clear/", {}, 302)
        columns[_PEER][_DELETE_ALL] = _milliseconds(delete)
        peer.expect(0, "failure", FAILING)
    figures: dict[str, Times] = defaultdict(dict)
    for column, times in columns.items():
        for name, milliseconds in times.items():
            figures[name][column] = milliseconds
    note = f"Medians of {count} tours. What is done to all failures is done once."
    return Table("Every page and action of the console, ms", dict(figures), note=note)


def _add_spares(console: consoles.Console, tour_count: int) -> None:
    console.add(FAILING, "failure", tour_count * tours.FAILURES_USED)
    console.add(FAILING, "scheduled", tour_count * tours.SCHEDULED_USED)


def _medians(visitor: Visitor, tour: Callable[[], Iterable[tours.Step]], count: int) -> Times:
    samples: dict[str, list[float]] = defaultdict(list)
    visitor.close()
    for _ in range(count):
        for step in tour():
            method, start = "GET" if step.form is None else "POST", time.perf_counter()
            text = visitor.send(method, step.path, step.form, step.status)
            samples[step.name].append((time.perf_counter() - start) * 1000)
            expect(text, step.holds)
    return {name: statistics.median(each) for name, each in samples.items()}


def _on_all_failures(console: consoles.Jobsite) -> Times:
    visitor, count = console.visitor, console.driver.ask("count", "failure", FAILING)

    def export() -> None:
        expect(visitor.get("/jobs/export/?q=state:failure"), rf"\n{FAILING}\.", count)

    def delete() -> None:
        console.act_on_all("delete", "state:failure", count)
        console.wait_for(0, "failure", FAILING)

    def undo_links() -> list[str]:
        return attributes(visitor.get("/audit/?q=state:failure"), '"([^"]+/undo/)"')

    def restore() -> None:
        console.server.wait_until(undo_links, "offer to restore the jobs")
        visitor.send("POST", undo_links()[0], {})
        console.wait_for(count, "failure", FAILING)

    work = {"Export all failures": export, _DELETE_ALL: delete, "Restore all failures": restore}
    return {name: _milliseconds(each) for name, each in work.items()}


def _milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1000
