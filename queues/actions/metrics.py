"""The figures that /metrics gives Prometheus. They are the store's, so every process agrees."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)

from queues.actions.actors import Actor
from queues.actions.finding import pages
from queues.core.figures import BUCKETS_PER_DOUBLING, Figures, Timing, bucket_start
from queues.core.query import JobQuery
from queues.core.records import STATES, State
from queues.core.times import SECOND
from queues.store import get_store, history, registry, summaries
from queues.store.calls import together

Collector = Callable[[Actor], Iterable[Metric]]

# Each doubling from about a millisecond to 72 minutes. The store's buckets end exactly there.
_BOUNDS = range(10 * BUCKETS_PER_DOUBLING, 33 * BUCKETS_PER_DOUBLING, BUCKETS_PER_DOUBLING)
_OUTCOMES = ("success", "failure", "retry", "lost", "cancelled")

_collectors: list[Collector] = []


def collector(function: Collector) -> Collector:
    """Adds to /metrics. The function leaves out the queues that its actor has no access to."""
    _collectors.append(function)
    return function


class Metrics:
    def __init__(self, actor: Actor) -> None:
        actor.require("view")
        self._actor = actor

    def collect(self) -> Iterator[Metric]:
        for each in _collectors:
            yield from each(self._actor)


@collector
def _queues(actor: Actor) -> Iterator[Metric]:
    labels = ["queue"]
    jobs = GaugeMetricFamily("jobsite_queue_jobs", "Stored jobs.", labels=["queue", "state"])
    oldest = GaugeMetricFamily(
        "jobsite_oldest_wait_seconds", "How long the oldest due job has waited.", labels=labels
    )
    paused = GaugeMetricFamily("jobsite_queue_paused", "1 while paused.", labels=labels)
    workers = GaugeMetricFamily("jobsite_workers", "Live workers of the queue.", labels=labels)
    store = get_store()
    known = store.run(registry.workers())
    for queue in store.run(summaries.summarize_queues()):
        if actor.has_queue(name := queue.name):
            for state in STATES:
                jobs.add_metric([name, state], queue.counts[state])
            waited = queue.read_at - (queue.waiting_since or queue.read_at)
            oldest.add_metric([name], waited / SECOND)
            paused.add_metric([name], bool(queue.pause))
            serving = (each for each in known if name in each.queues)
            workers.add_metric([name], sum(each.is_alive(queue.read_at) for each in serving))
    yield from (jobs, oldest, paused, workers)


@collector
def _tasks(actor: Actor) -> Iterator[Metric]:
    labels = ["queue", "task"]
    jobs = GaugeMetricFamily("jobsite_jobs", "Stored jobs by task.", labels=[*labels, "state"])
    attempts = CounterMetricFamily(
        "jobsite_attempts", "Attempts that have ended.", labels=[*labels, "outcome"]
    )
    timings: dict[Timing, HistogramMetricFamily] = {
        "wait": HistogramMetricFamily("jobsite_wait_seconds", "From due to start.", labels=labels),
        "run": HistogramMetricFamily("jobsite_run_seconds", "From start to end.", labels=labels),
    }
    store = get_store()
    queues = list(filter(actor.has_queue, store.run(registry.queue_names())))
    # Running jobs are indexed by their holders, and are few.
    running: dict[str, Counter[str]] = {queue: Counter() for queue in queues}
    for page in pages(JobQuery(states=("running",), only_queues=tuple(queues))):
        for job in page:
            running[job.queue_name][job.record.task] += 1
    places: list[tuple[str, State]]
    places = [(queue, state) for queue in queues for state in STATES if state != "running"]
    stored = store.run(together(summaries.count_by_task(*place) for place in places))
    counts = dict(zip(places, stored, strict=True))
    figures = store.run(together(map(history.task_figures, queues)))
    for queue, by_task in zip(queues, figures, strict=True):
        by_state = {state: counts.get((queue, state), running[queue]) for state in STATES}
        for task in sorted(set(by_task).union(*by_state.values())):
            sums = by_task.get(task, Figures())
            for state, by_name in by_state.items():
                jobs.add_metric([queue, task, state], by_name.get(task, 0))
            for outcome in _OUTCOMES:
                attempts.add_metric([queue, task, outcome], sums[outcome])
            for timing, family in timings.items():
                family.add_metric([queue, task], buckets_of(sums, timing), sums[timing] / SECOND)
    yield from (jobs, attempts, *timings.values())


def buckets_of(figures: Figures, timing: Timing) -> list[tuple[str, float]]:
    histogram = figures.histogram(timing)
    below = [
        (str(bucket_start(bound)), float(sum(count for at, count in histogram if at < bound)))
        for bound in _BOUNDS
    ]
    return [*below, ("+Inf", sum(count for _, count in histogram))]
