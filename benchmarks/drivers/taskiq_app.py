import asyncio
from typing import Any

from redis import Redis
from taskiq_redis import ListQueueBroker, RedisAsyncResultBackend

from benchmarks.drivers import common
from benchmarks.drivers.common import NOOP, PROBE, RESULTS_URL, SETTINGS, URL, Producer

# The list broker acknowledges nothing, which makes it the fastest. Its pop blocks without end.
broker = ListQueueBroker(URL, socket_timeout=None).with_result_backend(
    RedisAsyncResultBackend(
        RESULTS_URL, max_connection_pool_size=SETTINGS["connections"], socket_timeout=None
    )
)
tasks = {NOOP: broker.task(NOOP)(common.anoop), PROBE: broker.task(PROBE)(common.aprobe)}


async def enqueue(name: str, text: str) -> Any:
    return await tasks[name].kiq(text)


async def result(job: Any) -> Any:
    return (await job.get_result()).return_value


if __name__ == "__main__":
    jobs = Redis.from_url(URL)
    Producer(
        enqueue=enqueue,
        enqueue_many=lambda texts: asyncio.gather(*map(tasks[NOOP].kiq, texts)),
        result=result,
        queued=lambda: jobs.llen(broker.queue_name),
        finished=Redis.from_url(RESULTS_URL).dbsize,
    ).serve()
