"""The incident in RQ. Its worker would take minutes, so it runs a few jobs that Redis copies."""

import uuid
from datetime import timedelta
from typing import Any

from redis import Redis
from rq import Queue, SimpleWorker

from benchmarks.drivers import incident
from benchmarks.drivers.common import URL

_KEPT = 24 * 3600
redis = Redis.from_url(URL)


def _registry(queue: Any, state: str) -> Any:
    name = {"success": "finished", "failure": "failed"}.get(state, state)
    return getattr(queue, f"{name}_job_registry")


def add(name: str, fate: str, jobs: int) -> str:
    """Returns the last job's id."""
    queue = Queue(name, connection=redis)
    originals = []
    for customer in range(len(incident.TROUBLES)):
        options = {"kwargs": incident.arguments(customer, fails=fate == "failure")}
        if fate == "scheduled":
            originals.append(queue.enqueue_in(timedelta(days=1), incident.charge, **options))
        else:
            originals.append(queue.enqueue(incident.charge, result_ttl=_KEPT, **options))
    SimpleWorker([queue], connection=redis).work(burst=True, logging_level="CRITICAL")

    key, copies = _registry(queue, fate).key, redis.pipeline(transaction=False)
    job_id, score = originals[-1].id, redis.zscore(key, originals[-1].id)
    for number in range(len(originals), jobs):
        original, job_id = originals[number % len(originals)].id, str(uuid.uuid4())
        for kind in ("job", "results"):
            copies.copy(f"rq:{kind}:{original}", f"rq:{kind}:{job_id}")
        copies.zadd(key, {job_id: score})  # type: ignore[dict-item]
    copies.execute()
    return str(job_id)


def count(state: str, *names: str) -> int:
    queues = [Queue(name, connection=redis) for name in names]
    return sum(len(queue if state == "queued" else _registry(queue, state)) for queue in queues)


incident.serve(add, count)
