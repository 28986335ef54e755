import sys
from datetime import UTC, datetime
from typing import Any

if "greenlet" in sys.argv:
    from gevent import monkey

    monkey.patch_all()

from huey import PriorityRedisHuey, RedisHuey
from huey.exceptions import TaskException
from redis import ConnectionPool

from benchmarks.drivers import common, jobs
from benchmarks.drivers.common import PROBE, SETTINGS, URL, Producer

huey = (PriorityRedisHuey if SETTINGS.get("priorities") else RedisHuey)(
    "benchmark",
    # The default limit would be too low for the greenlets.
    connection_pool=ConnectionPool.from_url(URL, max_connections=1000),
    store_intermediate_errors=False,
    notify_result=bool(SETTINGS.get("waits")),
)
tasks = {name: huey.task(name=name)(function) for name, function in jobs.PLAIN.items()}
tasks[jobs.TIMED] = huey.task(name=jobs.TIMED, timeout=jobs.TIMEOUT)(common.noop)
tasks[jobs.FLAKY] = huey.task(name=jobs.FLAKY, retries=1)(jobs.flaky)
if SETTINGS.get("django"):
    import django

    django.setup()
    from huey.contrib.djhuey import close_db

    tasks[jobs.QUERY] = huey.task(name=jobs.QUERY)(close_db(jobs.query))


def result(handle: Any) -> Any:
    try:
        return huey.result(handle.id, preserve=True)
    except TaskException as error:
        return error.metadata["error"]


if __name__ == "__main__":
    Producer(
        enqueue=lambda name, text, **options: tasks[name](text, **options),
        enqueue_at=lambda text, due: tasks[PROBE].schedule(
            (text,), eta=datetime.fromtimestamp(due, UTC)
        ),
        result=result,
        wait=lambda handle: handle.get(blocking=True, timeout=jobs.TIMEOUT, preserve=True),
        queued=huey.pending_count,
        finished=huey.result_count,
    ).serve()
