"""The systems that are compared, and the setting that each is fastest at."""

import shlex
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from benchmarks.installing import PEER_PYTHON, install_node_peers, install_python_peers

Settings = Mapping[str, int | str]
SITE_SETTINGS = "benchmarks.drivers.site_settings"


@dataclass(frozen=True)
class System:
    name: str
    label: str
    # Command lines, in which {python}, {peer_python}, {url} and each setting are filled in.
    producer: str
    worker: str
    # About a second's work for its worker, so that fast and slow systems are timed equally long.
    jobs: int
    settings: Settings = field(default_factory=dict)
    # What to change of the settings where a single job's delay counts, and not the rate.
    when_idle: Settings = field(default_factory=dict)
    variables: Mapping[str, str] = field(default_factory=dict)
    install: Callable[[], None] | None = install_python_peers
    embedded: bool = False
    distant: bool = False  # its programs reach Redis through a relay that delays each answer

    def having(self, settings: Settings) -> Self:
        return replace(self, settings={**self.settings, **settings})

    def on_django(self, **settings: int | str) -> Self:
        """In the small project of `drivers.site_settings`."""
        variables = {**self.variables, "DJANGO_SETTINGS_MODULE": SITE_SETTINGS}
        return replace(self.having({"django": 1, **settings}), variables=variables)

    def fill_in(self, template: str, url: str) -> list[str]:
        values = {"python": sys.executable, "peer_python": PEER_PYTHON, "url": url}
        return [part.format(**values, **self.settings) for part in shlex.split(template)]


JOBSITE = System(
    "jobsite",
    "Jobsite, def",
    "{python} -m benchmarks.drivers.jobsite_app",
    "{python} -m jobsite worker --import benchmarks.drivers.jobsite_app",
    jobs=80_000,
    install=None,
)
JOBSITE_ASYNC = replace(
    JOBSITE, name="jobsite-async", label="Jobsite, async def", settings={"coroutines": 1}
)
JOBSITE_DJANGO = replace(
    JOBSITE,
    name="jobsite-django",
    label="Jobsite, from Django",
    settings={"django": 1},
    variables={"DJANGO_SETTINGS_MODULE": "jobsite.settings"},
)
EMBEDDED = replace(
    JOBSITE, name="jobsite-embedded", label="Jobsite, embedded store", jobs=40_000, embedded=True
)
BULLMQ = System(
    "bullmq",
    "BullMQ on Node",
    "node benchmarks/peers/bullmq.mjs",
    "node benchmarks/peers/bullmq.mjs worker",
    jobs=30_000,
    settings={"concurrency": 200, "bulk": 300, "senders": 2},
    when_idle={"concurrency": 1},
    install=install_node_peers,
)
BULLMQ_PYTHON = System(
    "bullmq-python",
    "BullMQ for Python",
    "{peer_python} -m benchmarks.drivers.bullmq_app",
    "{peer_python} -m benchmarks.drivers.bullmq_app worker",
    jobs=4000,
    settings={"concurrency": 10, "bulk": 1000},
    when_idle={"concurrency": 1},
)
DRAMATIQ = System(
    "dramatiq",
    "Dramatiq",
    "{peer_python} -m benchmarks.drivers.dramatiq_app",
    "{peer_python} -m dramatiq benchmarks.drivers.dramatiq_app --processes 1 --threads {threads}",
    jobs=4000,
    settings={"threads": 2, "prefetch": 1000, "poll_ms": 1000},
    when_idle={"poll_ms": 1},
    variables={"dramatiq_queue_prefetch": "{prefetch}", "dramatiq_worker_timeout": "{poll_ms}"},
)
TASKIQ = System(
    "taskiq",
    "taskiq",
    "{peer_python} -m benchmarks.drivers.taskiq_app",
    "{peer_python} -m taskiq worker benchmarks.drivers.taskiq_app:broker --workers 1 --no-parse "
    "--log-level WARNING --max-async-tasks {concurrency} --max-prefetch {prefetch}",
    jobs=4000,
    settings={"concurrency": 100, "prefetch": 100, "connections": 100, "bulk": 45},
)
HUEY = System(
    "huey",
    "huey",
    "{peer_python} -m benchmarks.drivers.huey_app",
    "{peer_python} -m huey.bin.huey_consumer benchmarks.drivers.huey_app.huey --quiet "
    "--workers {workers} --worker-type {kind}",
    jobs=6000,
    settings={"workers": 1, "kind": "thread"},
)
# Which of the two is faster depends on where the kernel puts huey's thread, so both run.
HUEY_GEVENT = replace(
    HUEY, name="huey-gevent", label="huey on gevent", settings={"workers": 50, "kind": "greenlet"}
)
RQ = System(
    "rq",
    "RQ",
    "{peer_python} -m benchmarks.drivers.rq_app",
    "{peer_python} -m rq.cli worker --url {url} --quiet --config benchmarks.drivers.rq_app "
    "--worker-class rq.worker.{worker}",
    jobs=800,
    # SimpleWorker does not fork for each job.
    settings={"bulk": 100, "worker": "SimpleWorker"},
)
CELERY = System(
    "celery",
    "Celery",
    "{peer_python} -m benchmarks.drivers.celery_app",
    "{peer_python} -m celery --app benchmarks.drivers.celery_app worker --loglevel WARNING "
    "--pool {pool} --concurrency {concurrency} --prefetch-multiplier {prefetch} "
    "--without-gossip --without-mingle --without-heartbeat",
    jobs=2000,
    settings={"pool": "prefork", "concurrency": 1, "prefetch": 100},
    when_idle={"pool": "solo"},
)

PYTHON_PEERS = (BULLMQ_PYTHON, DRAMATIQ, TASKIQ, HUEY, RQ, CELERY)
PEERS = (BULLMQ, *PYTHON_PEERS)
