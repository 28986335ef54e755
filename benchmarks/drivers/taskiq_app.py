import asyncio
from collections.abc import Callable
from typing import Any

from redis import Redis
from taskiq import SimpleRetryMiddleware
from taskiq_redis import ListQueueBroker, RedisAsyncResultBackend

from benchmarks.drivers import common, jobs
from benchmarks.drivers.common import NOOP, PROBE, RESULTS_URL, SETTINGS, URL, Producer

_POOL = {"max_connection_pool_size": SETTINGS["connections"], "socket_timeout": None}
# The list broker acknowledges nothing, which makes it the fastest. Its pop blocks without end.
broker = ListQueueBroker(URL, **_POOL).with_result_backend(
    RedisAsyncResultBackend(RESULTS_URL, **_POOL)
)
if SETTINGS.get("retries"):
    broker.add_middlewares(SimpleRetryMiddleware())


def on_the_loop(function: Callable[[str], Any]) -> Callable[[str], Any]:
    """taskiq would hand a plain function to a thread, which is slower."""

    async def run(text: str) -> Any:
        return function(text)

    return run


tasks = {
    NOOP: broker.task(NOOP)(common.anoop),
    PROBE: broker.task(PROBE)(common.aprobe),
    jobs.SLEEP: broker.task(jobs.SLEEP)(jobs.sleep),
    jobs.ASLEEP: broker.task(jobs.ASLEEP)(jobs.asleep),
    jobs.FAIL: broker.task(jobs.FAIL)(on_the_loop(jobs.fail)),
    jobs.LOGGING: broker.task(jobs.LOGGING)(on_the_loop(jobs.use_logging)),
    jobs.TIMED: broker.task(jobs.TIMED, timeout=jobs.TIMEOUT)(common.anoop),
    jobs.FLAKY: broker.task(jobs.FLAKY, retry_on_error=True)(on_the_loop(jobs.flaky)),
}


async def enqueue(name: str, text: str) -> Any:
    return await tasks[name].kiq(text)


async def result(job: Any) -> Any:
    stored = await job.get_result()
    return str(stored.error) if stored.is_err else stored.return_value


async def wait(job: Any) -> Any:
    # It can only poll, and does so without a pause.
    return (await job.wait_result(check_interval=0, timeout=jobs.TIMEOUT)).return_value


if __name__ == "__main__":
    redis = Redis.from_url(URL)
    Producer(
        enqueue=enqueue,
        enqueue_many=lambda name, orders: asyncio.gather(
            *(tasks[name].kiq(text) for text, _ in orders)
        ),
        result=result,
        wait=wait,
        queued=lambda: redis.llen(broker.queue_name),
        finished=Redis.from_url(RESULTS_URL).dbsize,
    ).serve()
