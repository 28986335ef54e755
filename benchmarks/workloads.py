"""The sorts of job that are compared, and how each system is set up for each."""

from dataclasses import dataclass, replace

from benchmarks.drivers import jobs
from benchmarks.drivers.common import Mix
from benchmarks.systems import BULLMQ, CELERY, DRAMATIQ, HUEY, JOBSITE, RQ, TASKIQ, System


@dataclass(frozen=True)
class Workload:
    label: str
    mix: Mix
    # Those that have the feature. Each one's `jobs` is about a second's work.
    systems: list[System]
    # Whether its jobs are enqueued in another way than plain ones.
    enqueues_differently: bool = False


SYSTEMS = (JOBSITE, BULLMQ, CELERY, RQ, DRAMATIQ, HUEY, TASKIQ)
_IN_PYTHON = (JOBSITE, CELERY, RQ, DRAMATIQ, HUEY, TASKIQ)


def _all(share: float, *systems: System, **settings: int) -> list[System]:
    """With that share of the jobs that each gets when they do nothing."""
    return [_one(each.having(settings), round(each.jobs * share)) for each in systems]


def _one(system: System, count: int, flags: str = "", **settings: int | str) -> System:
    return replace(system.having(settings), jobs=count, worker=f"{system.worker} {flags}")


_RQ_POOL = replace(RQ, worker=RQ.worker.replace(" worker ", " worker-pool --num-workers {pool} "))
_RQ_FORKING = RQ.having({"worker": "Worker"})
_ON_DJANGO = [
    _one(JOBSITE.on_django(apps="queues"), 2000),
    _one(CELERY.on_django(), 500),
    _one(DRAMATIQ.on_django(), 700),
    _one(HUEY.on_django(), 800),
]

WORKLOADS = [
    Workload("Nothing", Mix(), _all(1, *SYSTEMS), enqueues_differently=True),
    Workload("With a timeout", Mix(jobs.TIMED), _all(0.8, *_IN_PYTHON)),
    Workload(
        "Nine priorities",
        Mix(priorities=9),
        _all(0.8, JOBSITE, BULLMQ, CELERY, HUEY, priorities=9),
        enqueues_differently=True,
    ),
    Workload(
        "200 queues",
        Mix(),
        [
            *_all(0.5, JOBSITE, CELERY, DRAMATIQ, queues=200),
            _one(BULLMQ, 25_000, queues=200, concurrency=2),
            _one(RQ, 200, queues=200, bulk=1000),
        ],
        enqueues_differently=True,
    ),
    Workload(
        "Unique keys", Mix(unique=True), _all(0.8, JOBSITE, BULLMQ, RQ), enqueues_differently=True
    ),
    Workload(
        "100 kB of arguments",
        Mix(length=100_000),
        [
            _one(JOBSITE, 2000),
            _one(BULLMQ, 1500, bulk=10, concurrency=20),
            _one(RQ, 150),
            _one(CELERY, 300),
            *(_one(each, 800) for each in (DRAMATIQ, HUEY, TASKIQ)),
        ],
        enqueues_differently=True,
    ),
    Workload(
        "A store 1 ms away",
        Mix(),
        [
            replace(each, distant=True)
            for each in (
                _one(JOBSITE, 50_000),
                _one(BULLMQ, 25_000, senders=8),
                _one(CELERY, 250),
                _one(_RQ_POOL, 1000, pool=32),
                _one(DRAMATIQ, 2000, threads=32),
                _one(HUEY, 4000, workers=50, kind="greenlet"),
                _one(TASKIQ, 400),
            )
        ],
        enqueues_differently=True,
    ),
    Workload("Three lines in the job's log", Mix(jobs.UPDATES), _all(0.5, JOBSITE, BULLMQ)),
    Workload("Three calls of `logging`", Mix(jobs.LOGGING), _all(0.5, *_IN_PYTHON)),
    Workload("Failing", Mix(jobs.FAIL), [_one(JOBSITE, 10_000), *_all(0.5, *SYSTEMS[1:])]),
    Workload(
        "Failing once, then retried",
        Mix(jobs.FLAKY),
        [
            _one(JOBSITE, 10_000),
            *_all(0.35, BULLMQ, CELERY, RQ, HUEY),
            _one(DRAMATIQ, 800, poll_ms=1),
            _one(TASKIQ, 1000, retries=1),
        ],
    ),
    Workload("A model query, new connection", Mix(jobs.QUERY), _ON_DJANGO),
    Workload(
        "A model query, kept connection",
        Mix(jobs.QUERY),
        # The worker that does not fork never closes a connection.
        [each.having({"keeps_connection": 1}) for each in (*_ON_DJANGO, _one(RQ.on_django(), 300))],
    ),
    Workload("Sleeping 10 ms, the default 8 threads", Mix(jobs.SLEEP), [_one(JOBSITE, 1000)]),
    Workload(
        "Sleeping 10 ms, 100 threads",
        Mix(jobs.SLEEP),
        [
            _one(JOBSITE, 10_000, "--threads 100"),
            # Celery is faster on processes than on threads or greenlets, and RQ has only those.
            _one(CELERY, 1500, concurrency=24),
            _one(_RQ_POOL, 1200, pool=16),
            _one(DRAMATIQ, 2000, threads=100),
            _one(HUEY, 2500, workers=100, kind="greenlet"),
            _one(TASKIQ, 2000, "--max-threadpool-threads 100"),
        ],
    ),
    Workload(
        "Awaiting 10 ms, the default 100 at once",
        Mix(jobs.ASLEEP),
        [_one(JOBSITE, 10_000), _one(BULLMQ, 10_000, concurrency=100), _one(TASKIQ, 2500)],
    ),
    Workload(
        "Awaiting 10 ms, 1,000 at once",
        Mix(jobs.ASLEEP),
        [
            _one(JOBSITE, 50_000, "--concurrency 1000"),
            _one(BULLMQ, 25_000, concurrency=1000),
            _one(TASKIQ, 2500, concurrency=1000),
        ],
    ),
    Workload(
        "In a process of its own",
        Mix(jobs.ISOLATED),
        [_one(JOBSITE, 4000), _one(CELERY, 1000), _one(_RQ_FORKING, 100)],
    ),
    Workload("In batches of 100", Mix(jobs.BATCHED), _all(0.5, JOBSITE)),
]
