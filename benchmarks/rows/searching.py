"""A search that no index answers, and how long the console's heaviest work holds Redis."""

import statistics
import time
from collections.abc import Callable
from functools import partial
from urllib.parse import urlencode

from benchmarks import consoles
from benchmarks.browsing import attributes, expect
from benchmarks.harness import Harness
from benchmarks.processes import PATIENCE, Process
from benchmarks.report import RATE, Table

_HOLD = "longest hold, ms"
_LONGEST_HOLD = 10
_QUEUE = "backlog"
# Each as its number of jobs, and the length of one argument.
_BACKLOGS = {"{:,} jobs": (100_000, 0), "{:,} jobs of 1 MB": (100, 1_000_000)}


def by_argument(harness: Harness) -> Table:
    table = Table("Search by argument", {})
    if not harness.wants("jobsite"):
        return table
    console = consoles.million(harness)
    # The digits of a small number are in many jobs, which Redis's sieve then lets through.
    customers = (min(4711, console.successes_each), console.stored - 1, 47)
    trials = {
        f"customer_id:{each}": partial(_watched, console, partial(_search, console, each))
        for each in customers
    }
    for search, rounds in harness.rounds(trials).items():
        seconds, holds = zip(*rounds, strict=True)
        rate = console.stored / statistics.median(seconds)
        table.figures[search] = {RATE: rate, _HOLD: statistics.median(holds), "worst": max(holds)}
        table.limit(search, RATE, "at least", 300_000)
        table.limit(search, _HOLD, "at most", _LONGEST_HOLD, " ms")
    table.note = f"Each finds its one job among {console.stored:,}."
    return table


def holds(harness: Harness) -> Table:
    table = Table("Bulk work, and how long it holds Redis at a time", {})
    if not harness.wants("jobsite"):
        return table
    console = consoles.million(harness)
    for name, (jobs, length) in _BACKLOGS.items():
        count = harness.scaled(jobs)
        for verb, work in _bulk_work(console, count, length).items():
            line = f"{verb} {name.format(count)}"
            table.figures[line] = dict(
                zip(("seconds", _HOLD), _watched(console, work), strict=True)
            )
            table.limit(line, _HOLD, "at most", _LONGEST_HOLD, " ms")
    return table


def _search(console: consoles.Jobsite, customer: int) -> None:
    """Follows each stretch's link to the next, as the browser does."""
    console.visitor.close()
    pages = [console.visitor.get("/jobs/?" + urlencode({"q": f"customer_id:{customer}"}))]
    while following := attributes(pages[-1], 'hx-get="(/search/scan/[^"]*)"'):
        pages.append(console.visitor.get(following[0]))
    expect("".join(pages), "<tr data-id=", 1)
    expect("".join(pages), rf"\(customer_id={customer},", 1)
    expect(pages[-1], r"1 found, after searching [\d,]+ jobs to the end")


def _bulk_work(console: consoles.Jobsite, count: int, length: int) -> dict[str, Callable[[], None]]:
    """In this order, each finds the jobs as it needs them."""
    search, backup = f"queue:{_QUEUE}", str(console.folder / "backup.jsonl")

    def run(*arguments: str) -> None:
        with Process([*consoles.JOBSITE, "jobs", *arguments], console.variables) as command:
            if command.popen.wait(PATIENCE):
                raise command.failure("failed")

    def enqueue() -> None:
        console.driver.ask("add", _QUEUE, "failure", count, length)

    def fail() -> None:
        with console.working(_QUEUE):
            console.wait_for(count, "failure", _QUEUE)

    def export() -> None:
        run("export", search, "--output", backup)

    def purge() -> None:
        console.act_on_all("purge", search, count)
        console.wait_for(0, "failure", _QUEUE)

    def bring_back() -> None:
        run("import", backup)
        console.expect(count, "failure", _QUEUE)

    def retry() -> None:
        console.act_on_all("retry", search, count)
        console.wait_for(count, "queued", _QUEUE)

    def delete() -> None:
        console.act_on_all("delete", search, count)
        console.wait_for(0, "queued", _QUEUE)

    return {
        "Enqueue": enqueue,
        "Fail": fail,
        "Export": export,
        "Purge": purge,
        "Import": bring_back,
        "Retry": retry,
        "Delete": delete,
    }


def _watched(console: consoles.Jobsite, work: Callable[[], None]) -> tuple[float, float]:
    """Its seconds, and the milliseconds of the slowest command in Redis's slow log."""
    redis = console.redis.client
    redis.config_set("slowlog-log-slower-than", 500, "slowlog-max-len", 100_000)
    redis.slowlog_reset()
    start = time.perf_counter()
    work()
    seconds = time.perf_counter() - start
    return seconds, max((entry["duration"] for entry in redis.slowlog_get(-1)), default=500) / 1000
