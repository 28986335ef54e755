"""Django's own interface for tasks, through Jobsite's backend and through others."""

from functools import partial

import django

from benchmarks.harness import Harness
from benchmarks.report import Table, median_figures
from benchmarks.rows.enqueueing import apart
from benchmarks.rows.running import drain_rate
from benchmarks.systems import HUEY, JOBSITE, System

_APP = "benchmarks.drivers.django_tasks_app"
_READS = 1000


def _backend(name: str, label: str, app: str, path: str, worker: str, jobs: int) -> System:
    is_ours = name == JOBSITE.name
    python, like = ("{python}", JOBSITE) if is_ours else ("{peer_python}", HUEY)
    system = System(
        name,
        label,
        f"{python} -m {_APP}",
        f"{python} -m django {worker}",
        jobs,
        install=like.install,
    )
    return system.on_django(apps=f"{app} {_APP}", backend=path, keeps_connection=1)


_BACKENDS = [
    _backend(JOBSITE.name, "Jobsite", "queues", "queues.backend.Backend", "worker", 15_000),
    _backend(
        HUEY.name,
        HUEY.label,
        "huey.contrib.djhuey",
        "huey.contrib.djhuey.tasks_backend.HueyBackend",
        "run_huey --quiet",
        1500,
    ),
    _backend(
        "django-tasks-redis",
        "django-tasks-redis",
        "django_tasks_redis",
        "django_tasks_redis.RedisTaskBackend",
        "run_redis_tasks --continuous --verbosity 0",
        1000,
    ),
    _backend(
        "django-tasks-rq",
        "django-tasks-rq",
        "django_rq django_tasks_rq",
        "django_tasks_rq.RQBackend",
        "rqworker --job-class django_tasks_rq.Job --worker-class rq.worker.SimpleWorker "
        "--verbosity 0",
        300,
    ),
    _backend(
        "django-tasks-db",
        "django-tasks-db, on SQLite",
        "django_tasks_db",
        "django_tasks_db.DatabaseBackend",
        "db_worker --no-startup-delay --no-reload --verbosity 0",
        500,
        # No sync at each commit, as Redis has none.
    ).having({"pragmas": "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL"}),
]


def each_backend(harness: Harness) -> Table:
    table = Table("django.tasks, per second", {})
    if django.VERSION < (6,):
        table.note = "Not measured: it needs Django 6, and so Python 3.12 or later."
        return table
    trials = {each.label: partial(_rates, harness, each) for each in harness.choose(_BACKENDS)}
    table.figures = median_figures(harness.rounds(trials))
    return table


def _rates(harness: Harness, system: System) -> dict[str, float]:
    count = harness.scaled(system.jobs)
    with harness.trial(system) as trial:
        warm_up = count // 10
        trial.producer.ask("one_by_one", warm_up)
        with apart(trial):
            enqueued = (count - warm_up) / trial.producer.ask("one_by_one", count - warm_up)
        trial.expect("queued", count)
        with trial.worker() as worker:
            ran = drain_rate(trial, worker, count)
            with apart(trial):
                read = 1 / trial.producer.ask("read_back", max(count // _READS, 1))
        trial.verify_finished(count)
    return {"enqueue": enqueued, "run": ran, "get_result": read}
