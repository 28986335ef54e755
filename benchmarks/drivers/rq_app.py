from redis import Redis
from rq import Queue

from benchmarks.drivers import common
from benchmarks.drivers.common import NOOP, PROBE, URL, Producer

tasks = {NOOP: common.noop, PROBE: common.probe}

if __name__ == "__main__":
    queue = Queue(connection=Redis.from_url(URL))
    Producer(
        enqueue=lambda name, text: queue.enqueue(tasks[name], text),
        enqueue_many=lambda texts: queue.enqueue_many(
            [Queue.prepare_data(common.noop, (text,)) for text in texts]
        ),
        result=lambda job: job.return_value(refresh=True),
        queued=lambda: queue.count,
        finished=lambda: queue.finished_job_registry.get_job_count(cleanup=False),
    ).serve()
