import sys
from datetime import UTC, datetime

if "greenlet" in sys.argv:
    from gevent import monkey

    monkey.patch_all()

from huey import RedisHuey

from benchmarks.drivers import common
from benchmarks.drivers.common import NOOP, PROBE, URL, Producer

huey = RedisHuey("benchmark", url=URL)
tasks = {NOOP: huey.task()(common.noop), PROBE: huey.task()(common.probe)}

if __name__ == "__main__":
    Producer(
        enqueue=lambda name, text: tasks[name](text),
        enqueue_at=lambda text, due: tasks[PROBE].schedule(
            (text,), eta=datetime.fromtimestamp(due, UTC)
        ),
        result=lambda result: result.get(preserve=True),
        queued=huey.pending_count,
        finished=huey.result_count,
    ).serve()
