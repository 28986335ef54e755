"""The incident in Jobsite. A real worker runs what is enqueued here."""

import itertools
from datetime import timedelta
from typing import Any

from benchmarks.drivers import incident
from queues import enqueue_many, task
from queues.core.records import State
from queues.store import get_store
from queues.store.summaries import summarize_queue

charge = task(incident.charge, name="shop.tasks.charge", retries=0)
_customers = itertools.count(1)
_BATCH = 20_000


def add(queue: str, fate: State, jobs: int, note_length: int = 0) -> str:
    """Returns the last job's id."""
    delay = timedelta(days=1) if fate == "scheduled" else None
    prepare = charge.using(queue_name=queue, run_after=delay).prepare
    note: dict[str, Any] = {"note": "n" * note_length} if note_length else {}
    for first in range(0, jobs, _BATCH):
        added = enqueue_many(
            prepare(**incident.arguments(customer, fails=fate == "failure") | note)
            for customer in itertools.islice(_customers, min(_BATCH, jobs - first))
        )
    return added[-1].id


def count(state: State, *queues: str) -> int:
    return sum(get_store().run(summarize_queue(queue)).counts[state] for queue in queues)


if __name__ == "__main__":
    incident.serve(add, count)
