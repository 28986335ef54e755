"""How long a new process takes until it is of use."""

import http.client
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial

from benchmarks.harness import Harness
from benchmarks.processes import PATIENCE, Driver, Process, accepts, free_port
from benchmarks.report import Table, median_figures
from benchmarks.systems import BULLMQ, CELERY, DRAMATIQ, HUEY, JOBSITE, RQ, TASKIQ, System


def _in_python(statement: str) -> str:
    return f"import time; t = time.perf_counter(); {statement}; print(time.perf_counter() - t)"


# What a module that declares tasks has to import. Each program prints its seconds.
_IMPORTS = {
    JOBSITE.name: ("-c", _in_python("from queues import task")),
    BULLMQ.name: (
        "-e",
        'const t = performance.now(); require("./benchmarks/peers/node_modules/bullmq"); '
        "console.log((performance.now() - t) / 1000)",
    ),
    DRAMATIQ.name: ("-c", _in_python("from dramatiq.brokers.redis import RedisBroker")),
    TASKIQ.name: ("-c", _in_python("from taskiq_redis import ListQueueBroker")),
    HUEY.name: ("-c", _in_python("from huey import RedisHuey")),
    RQ.name: ("-c", _in_python("from rq import Queue")),
    CELERY.name: ("-c", _in_python("from celery import Celery")),
}


def of_processes(harness: Harness) -> Table:
    systems = harness.choose([JOBSITE, BULLMQ, DRAMATIQ, TASKIQ, HUEY, RQ, CELERY])
    trials = {each.label: partial(_times, harness, each) for each in systems}
    return Table("Starting a process, ms", median_figures(harness.rounds(trials)))


def _times(harness: Harness, system: System) -> dict[str, float]:
    with harness.trial(system) as trial:
        # So the files of the library are compiled and cached before any clock runs.
        trial.producer.ask("one_by_one", 1)
        command = system.fill_in(system.producer, trial.server.url)
        imported = float(Driver([command[0], *_IMPORTS[system.name]]).output())
        start = time.perf_counter()
        with Driver(command, trial.variables) as producer:
            producer.ask("one_by_one", 1)
            enqueued = time.perf_counter() - start
        start = time.perf_counter()
        with trial.worker() as worker:
            worker.wait_until(lambda: trial.producer.ask("finished"), "a result")
            finished = time.perf_counter() - start
            trial.wait_for(worker, 2)
        trial.verify_finished(2)
    return {
        "import": imported * 1000,
        "a program's first enqueue": enqueued * 1000,
        "a worker's first result": finished * 1000,
    }


def of_everything(harness: Harness) -> Table:
    def both() -> dict[str, float]:
        home = tempfile.mkdtemp(dir=harness.folder)
        return {"in a new folder": _up(home), "again": _up(home)}

    trials: dict[str, Callable[[], dict[str, float]]] = {}
    if harness.wants(JOBSITE.name):
        trials["jobsite up"] = both
    return Table("From `jobsite up` to its first page, ms", median_figures(harness.rounds(trials)))


def _up(home: str) -> float:
    port, start = free_port(), time.perf_counter()
    command = [sys.executable, "-m", "jobsite", "up", "--port", str(port), "--yerbie-port", "0"]
    with Process(command, {"JOBSITE_HOME": home}) as up:
        try:
            up.wait_until(lambda: accepts(port), "listen")
            connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
            connection.request("GET", "/sign-in/")
            with connection.getresponse() as page:
                if page.status != http.HTTPStatus.OK:
                    raise up.failure(f"answered {page.status}")
            connection.close()
            return (time.perf_counter() - start) * 1000
        finally:
            # So that it ends its store, which the next start would otherwise have to recover.
            up.popen.terminate()
            up.popen.wait(PATIENCE)
