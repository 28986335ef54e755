from datetime import UTC, datetime

from benchmarks.drivers import common
from benchmarks.drivers.common import NOOP, PROBE, SETTINGS, Producer
from queues import enqueue_many, task
from queues.core.records import State
from queues.store import get_store
from queues.store.summaries import summarize_queue

noop = task(common.anoop if SETTINGS.get("coroutines") else common.noop, name=NOOP)
probe = task(common.aprobe if SETTINGS.get("coroutines") else common.probe, name=PROBE)
tasks = {NOOP: noop, PROBE: probe}


def count(state: State) -> int:
    return get_store().run(summarize_queue(noop.queue_name)).counts[state]


if __name__ == "__main__":
    if SETTINGS.get("django"):
        import django

        django.setup()
    Producer(
        enqueue=lambda name, text: tasks[name].enqueue(text),
        enqueue_many=lambda texts: enqueue_many(noop.prepare(text) for text in texts),
        enqueue_at=lambda text, due: probe.using(
            run_after=datetime.fromtimestamp(due, UTC)
        ).enqueue(text),
        result=lambda job: job.refresh().result,
        queued=lambda: count("queued"),
        finished=lambda: count("success"),
    ).serve()
