from datetime import UTC, datetime

from celery import Celery
from redis import Redis

from benchmarks.drivers import common
from benchmarks.drivers.common import NOOP, PROBE, RESULTS_URL, URL, Producer

app = Celery(broker=URL, backend=RESULTS_URL)
app.task(common.noop, name=NOOP)
app.task(common.probe, name=PROBE)

if __name__ == "__main__":
    # A sender that knew the result store would subscribe to each job's result, which is slower.
    sender, jobs = Celery(broker=URL), Redis.from_url(URL)
    Producer(
        enqueue=lambda name, text: sender.send_task(name, (text,)).id,
        enqueue_at=lambda text, due: (
            sender.send_task(PROBE, (text,), eta=datetime.fromtimestamp(due, UTC)).id
        ),
        result=lambda job_id: app.backend.get_task_meta(job_id)["result"],
        queued=lambda: jobs.llen("celery"),
        finished=Redis.from_url(RESULTS_URL).dbsize,
    ).serve()
