import math
import time

import dramatiq
from dramatiq.brokers.redis import RedisBroker
from dramatiq.results import Results
from dramatiq.results.backends import RedisBackend
from redis import Redis

from benchmarks.drivers import common
from benchmarks.drivers.common import NOOP, PROBE, RESULTS_URL, URL, Producer

# A producer with one thread can hold its connection, which saves it the pool.
broker = RedisBroker(client=Redis.from_url(URL, single_connection_client=__name__ == "__main__"))
backend = RedisBackend(url=RESULTS_URL)
broker.add_middleware(Results(backend=backend, store_results=True))
dramatiq.set_broker(broker)
tasks = {
    NOOP: dramatiq.actor(common.noop, actor_name=NOOP),
    PROBE: dramatiq.actor(common.probe, actor_name=PROBE),
}

if __name__ == "__main__":
    Producer(
        enqueue=lambda name, text: tasks[name].send(text),
        enqueue_at=lambda text, due: tasks[PROBE].send_with_options(
            args=(text,), delay=math.ceil((due - time.time()) * 1000)
        ),
        result=lambda message: message.get_result(backend=backend),
        queued=lambda: broker.client.llen("dramatiq:default"),
        finished=backend.client.dbsize,
    ).serve()
