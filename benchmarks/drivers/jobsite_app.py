from datetime import UTC, datetime
from typing import Any

from benchmarks.drivers import common, jobs
from benchmarks.drivers.common import NOOP, PROBE, SETTINGS, Order, Producer
from queues import BatchJob, Context, Job, enqueue_many, get_job, task
from queues.core.records import State
from queues.store import get_store
from queues.store.summaries import summarize_queues

_OPTIONS = {"queue": "queue_name", "priority": "priority", "key": "unique"}


def add_updates(context: Context, text: str) -> int:
    for _ in range(jobs.LINES):
        context.log.info(jobs.LINE)
    return len(text)


def in_a_batch(batch: list[BatchJob]) -> int:
    return len(batch[0].args[0])


_coroutines = {NOOP: common.anoop, PROBE: common.aprobe} if SETTINGS.get("coroutines") else {}
_plain = {**jobs.PLAIN, jobs.ASLEEP: jobs.asleep, jobs.QUERY: jobs.query, **_coroutines}
_declared: list[Any] = [
    *(task(function, name=name) for name, function in _plain.items()),
    task(common.noop, name=jobs.TIMED, timeout=jobs.TIMEOUT),
    task(jobs.flaky, name=jobs.FLAKY, retries=1, backoff=0),
    task(name=jobs.UPDATES, takes_context=True)(add_updates),
    task(common.noop, name=jobs.ISOLATED, isolate=True),
    task(name=jobs.BATCHED, batch=100, batch_wait=0.01)(in_a_batch),
]
tasks = {each.name: each for each in _declared}


async def aenqueue(name: str, text: str) -> Any:
    return await tasks[name].aenqueue(text)


def in_bulk(name: str, orders: list[Order]) -> object:
    def using(options: dict[str, Any]) -> Any:
        return chosen.using(**{_OPTIONS[option]: value for option, value in options.items()})

    chosen = tasks[name]
    return enqueue_many(
        (using(options) if options else chosen).prepare(text) for text, options in orders
    )


def result(handle: Job) -> object:
    job = get_job(handle.id)
    return job.error.message if job.error else job.result


def count(*states: State) -> int:
    queues = get_store().run(summarize_queues())
    return sum(queue.counts[state] for queue in queues for state in states)


if __name__ == "__main__":
    if SETTINGS.get("django"):
        import django

        django.setup()
    Producer(
        enqueue=aenqueue
        if SETTINGS.get("awaits")
        else lambda name, text: tasks[name].enqueue(text),
        enqueue_many=in_bulk,
        enqueue_at=lambda text, due: (
            tasks[PROBE].using(run_after=datetime.fromtimestamp(due, UTC)).enqueue(text)
        ),
        result=result,
        wait=lambda job: job.wait(jobs.TIMEOUT),
        log_of=lambda job: [update.status for update in job.updates],
        queued=lambda: count("queued"),
        finished=lambda: count("success", "failure"),
    ).serve()
