import math
import time
from typing import Any

import dramatiq
from dramatiq.brokers.redis import RedisBroker
from dramatiq.results import ResultFailure, Results
from dramatiq.results.backends import RedisBackend
from redis import Redis

from benchmarks.drivers import common, jobs
from benchmarks.drivers.common import PROBE, QUEUES, RESULTS_URL, SETTINGS, URL, Producer

# A producer with one thread can hold its connection, which saves it the pool.
_holds = __name__ == "__main__"
_MANY = 1000  # redis-py's limit would be too low for a thread on each queue
broker = RedisBroker(
    client=Redis.from_url(URL, single_connection_client=_holds, max_connections=_MANY)
)
backend = RedisBackend(
    client=Redis.from_url(RESULTS_URL, single_connection_client=_holds, max_connections=_MANY)
)
broker.add_middleware(Results(backend=backend, store_results=True))
if SETTINGS.get("django"):
    import django
    from django_dramatiq.middleware import DbConnectionsMiddleware

    django.setup()
    broker.add_middleware(DbConnectionsMiddleware())
dramatiq.set_broker(broker)
for _queue in QUEUES:
    broker.declare_queue(_queue)

tasks = {
    name: dramatiq.actor(function, actor_name=name, max_retries=0)
    for name, function in {**jobs.PLAIN, jobs.QUERY: jobs.query}.items()
}
tasks[jobs.TIMED] = dramatiq.actor(
    common.noop, actor_name=jobs.TIMED, time_limit=jobs.TIMEOUT * 1000
)
tasks[jobs.FLAKY] = dramatiq.actor(jobs.flaky, actor_name=jobs.FLAKY, max_retries=1, min_backoff=0)


def enqueue(name: str, text: str, queue: str = "") -> Any:
    message = tasks[name].message(text)
    return broker.enqueue(message.copy(queue_name=queue) if queue else message)


def result(message: Any) -> Any:
    try:
        return message.get_result(backend=backend)
    except ResultFailure as error:
        return str(error)


if __name__ == "__main__":
    Producer(
        enqueue=enqueue,
        enqueue_at=lambda text, due: tasks[PROBE].send_with_options(
            args=(text,), delay=math.ceil((due - time.time()) * 1000)
        ),
        result=result,
        wait=lambda message: message.get_result(backend=backend, block=True),
        queued=lambda: common.listed(broker.client),
        finished=backend.client.dbsize,
    ).serve()
