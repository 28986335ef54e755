"""Whether time and memory grow no faster than the work, up to ten times the usual size."""

import itertools
import time
from collections.abc import Callable, Iterable

from benchmarks import alone
from benchmarks.harness import Harness
from benchmarks.report import Table
from benchmarks.systems import JOBSITE
from queues import enqueue_many
from queues.core.options import PreparedJob
from queues.core.query import JobQuery
from queues.store import get_store, listing, summaries

Maker = Callable[[int], Iterable[PreparedJob]]

_PORTION = 100_000
_ENQUEUE, _LIST, _RUN = "enqueue, ms", "overview and a page, ms", "run, ms"
_STORE, _WORKER = "store, MiB", "worker, MiB"
# Ten times the work, with the 25% by which rates move between runs.
_TENFOLD = 12.5


def _in_queues(count: int) -> Iterable[PreparedJob]:
    for number in range(count):
        yield from [alone.echo.using(queue_name=f"q{number}").prepare("x" * 100)] * 100


def _queued(count: int) -> Iterable[PreparedJob]:
    return (alone.echo.prepare("x" * 100) for _ in range(count))


_CASES: list[tuple[str, int, Maker]] = [
    ("queues of 100 jobs", 100, _in_queues),
    ("queued jobs", 500_000, _queued),
    ("bytes in each of 200 payloads", 100_000, lambda size: [alone.echo.prepare("x" * size)] * 200),
    ("log lines from each of 10 jobs", 10_000, lambda lines: [alone.chatter.prepare(lines)] * 10),
]


def at_ten_times(harness: Harness) -> Table:
    table = Table("Ten times the usual size", {})
    if not harness.wants(JOBSITE.name):
        return table
    for what, usual, make in _CASES:
        sizes = (harness.scaled(usual), 10 * harness.scaled(usual))
        small, large = (f"{size:,} {what}" for size in sizes)
        for line, size in zip((small, large), sizes, strict=True):
            with alone.empty_store(harness):
                table.figures[line] = _measure(harness, make(size))
        for column in (_ENQUEUE, _LIST, _RUN, _STORE, _WORKER):
            table.ratio(large, small, column, "at most", _TENFOLD)
    return table


def _measure(harness: Harness, jobs: Iterable[PreparedJob]) -> dict[str, float]:
    store, client, figures = get_store(), harness.server().client, {}
    total, remaining, start = 0, iter(jobs), time.perf_counter()
    while added := len(enqueue_many(itertools.islice(remaining, _PORTION))):
        total += added
    figures[_ENQUEUE] = (time.perf_counter() - start) * 1000

    def look() -> float:
        start = time.perf_counter()
        store.run(summaries.summarize_queues())
        store.run(listing.find_jobs(JobQuery(), store.settings.masker))
        return (time.perf_counter() - start) * 1000

    figures[_LIST] = min(look() for _ in range(3))
    figures[_STORE] = client.info("memory")["used_memory"] / 2**20
    with alone.start_worker(harness) as worker:
        worker.wait_until(lambda: alone.count("queued") < total, "its first job")
        start = time.perf_counter()
        sizes: list[float] = []
        while (left := total - alone.count("success")) or not sizes:
            sizes.append(sum(size for _, size in alone.family_of(worker.popen.pid)))
            worker.wait_until(lambda: total - alone.count("success") < max(left, 1), "another job")
            time.sleep((time.perf_counter() - start) / 20)
        figures[_RUN] = (time.perf_counter() - start) * 1000
    figures[_WORKER] = max(sizes)
    return figures
