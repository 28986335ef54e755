"""The metrics of @oada/jobs, under its names, so that dashboards carry over."""

from collections import Counter
from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily, HistogramMetricFamily, Metric

from queues.actions.actors import Actor
from queues.actions.metrics import buckets_of, collector
from queues.core.figures import Figures
from queues.core.services import queue_of, type_of
from queues.core.times import SECOND
from queues.store import get_store, history, linked, services, summaries


@collector
def _services(actor: Actor) -> Iterator[Metric]:
    labels = ["service", "type"]
    jobs = GaugeMetricFamily(
        "oada_jobs_total", "Jobs that are, or have ended, in each state.", labels=[*labels, "state"]
    )
    times = HistogramMetricFamily("job_times", "Seconds from start to end.", labels=labels)
    store = get_store()
    for name in sorted(store.run(services.services())):
        if not actor.has_queue(queue := queue_of(name)):
            continue
        waiting = Counter(store.run(summaries.count_by_task(queue, "queued")))
        waiting.update(store.run(summaries.count_by_task(queue, "scheduled")))
        found = store.run(linked.linked_jobs(store.settings, queue, ["running"]))
        running = Counter(job.record.task for job in found)
        figures = store.run(history.task_figures(queue))
        for task in sorted({*waiting, *running, *figures}):
            sums, values = figures.get(task, Figures()), [name, type_of(name, task)]
            jobs.add_metric([*values, "queued"], waiting[task])
            jobs.add_metric([*values, "running"], running[task])
            jobs.add_metric([*values, "success"], sums["success"])
            jobs.add_metric([*values, "failure"], sums["failure"] + sums["cancelled"])
            times.add_metric(values, buckets_of(sums, "run"), sums["run"] / SECOND)
    yield from (jobs, times)
