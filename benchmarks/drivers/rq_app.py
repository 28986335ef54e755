"""Its worker imports this module as its configuration, for QUEUES."""

import contextlib
from typing import Any

from redis import Redis
from rq import Queue, Retry
from rq.exceptions import DuplicateJobError

from benchmarks.drivers import common, jobs
from benchmarks.drivers.common import QUEUES, SETTINGS, URL, Order, Producer

if SETTINGS.get("django"):
    import django

    django.setup()

redis = Redis.from_url(URL)
queues = {name: Queue(name, connection=redis) for name in QUEUES}
default = queues[QUEUES[0]]
tasks = {**jobs.PLAIN, jobs.QUERY: jobs.query, jobs.FLAKY: jobs.flaky}
tasks[jobs.TIMED] = tasks[jobs.ISOLATED] = common.noop
_OPTIONS = {jobs.TIMED: {"timeout": jobs.TIMEOUT}, jobs.FLAKY: {"retry": Retry(max=1)}}


def enqueue_once(name: str, text: str, key: str) -> Any:
    with contextlib.suppress(DuplicateJobError):
        return default.enqueue(tasks[name], text, job_id=key, unique=True)
    return default.fetch_job(key)


def in_bulk(name: str, orders: list[Order]) -> list[Any]:
    if "key" in orders[0][1]:  # enqueue_many cannot deduplicate
        return [enqueue_once(name, text, **options) for text, options in orders]
    by_queue: dict[str, list[Any]] = {}
    for text, options in orders:
        data = Queue.prepare_data(tasks[name], (text,), **_OPTIONS.get(name, {}))
        by_queue.setdefault(options.get("queue", default.name), []).append(data)
    steps = redis.pipeline()
    added = [
        job for each, data in by_queue.items() for job in queues[each].enqueue_many(data, steps)
    ]
    steps.execute()
    return added


def result(job: Any, timeout: int = 0) -> Any:
    latest = job.latest_result(timeout)
    return latest.exc_string or latest.return_value


def finished() -> int:
    steps = redis.pipeline()
    for queue in queues.values():
        steps.zcard(queue.finished_job_registry.key)
        steps.zcard(queue.failed_job_registry.key)
    return sum(steps.execute())


if __name__ == "__main__":
    Producer(
        enqueue=lambda name, text: default.enqueue(tasks[name], text),
        enqueue_many=in_bulk,
        result=result,
        wait=lambda job: result(job, jobs.TIMEOUT),
        queued=lambda: sum(map(len, queues.values())),
        finished=finished,
    ).serve()
