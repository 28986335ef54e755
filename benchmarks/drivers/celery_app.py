from datetime import UTC, datetime
from typing import Any

from celery import Celery
from celery.exceptions import Ignore
from redis import Redis

from benchmarks.drivers import common, jobs
from benchmarks.drivers.common import PROBE, QUEUES, RESULTS_URL, SETTINGS, URL, Producer

_CONFIGURATION: dict[str, Any] = {
    # It keeps a connection for as many jobs as this says, whatever CONN_MAX_AGE does.
    "CELERY_DB_REUSE_MAX": 1_000_000 if SETTINGS.get("keeps_connection") else None,
    "task_default_queue": QUEUES[0],
    "task_queues": {name: {} for name in QUEUES},
    # Each step is one more list to pop from, so there are only as many as the jobs use.
    "broker_transport_options": {"priority_steps": list(range(SETTINGS.get("priorities", 0) + 1))},
}


def retrying(self: Any, text: str) -> int:
    try:
        return jobs.flaky(text)
    except ValueError as error:
        self.retry(exc=error, countdown=0, throw=False)
        # Raising Retry would store a state, which takes time and would count as a result.
        raise Ignore from None


# With DJANGO_SETTINGS_MODULE, it sets Django up by itself and looks after the connections.
app = Celery(broker=URL, backend=RESULTS_URL, **_CONFIGURATION)
for _name, _function in {**jobs.PLAIN, jobs.QUERY: jobs.query, jobs.ISOLATED: common.noop}.items():
    app.task(_function, name=_name)
app.task(common.noop, name=jobs.TIMED, time_limit=jobs.TIMEOUT)
app.task(retrying, name=jobs.FLAKY, bind=True, max_retries=1)


def result(handle: Any) -> object:
    value = app.backend.get_task_meta(handle.id, cache=False)["result"]
    return str(value) if isinstance(value, Exception) else value


if __name__ == "__main__":
    # A sender that knows the result store subscribes to each job's result, which only `wait` needs.
    sender = app if SETTINGS.get("waits") else Celery(broker=URL, **_CONFIGURATION)
    broker = Redis.from_url(URL)
    Producer(
        enqueue=lambda name, text, **options: sender.send_task(name, (text,), **options),
        enqueue_at=lambda text, due: sender.send_task(
            PROBE, (text,), eta=datetime.fromtimestamp(due, UTC)
        ),
        result=result,
        wait=lambda handle: handle.get(jobs.TIMEOUT),
        queued=lambda: common.listed(broker),
        finished=Redis.from_url(RESULTS_URL).dbsize,
    ).serve()
