"""The consoles that are compared, each with a Redis of its own and the incident in it."""

import contextlib
import functools
import re
import secrets
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks import servers
from benchmarks.browsing import Visitor, attributes, expect
from benchmarks.drivers.incident import FAILING, QUEUES
from benchmarks.harness import Harness
from benchmarks.installing import PEER_PYTHON, install_node_peers, install_python_peers
from benchmarks.processes import BenchmarkError, Driver, Process, accepts, free_port

SUCCESSES, FAILURES, SCHEDULED = 100_000, 20_000, 20_000
MILLION = 1_000_000
JOBSITE = (sys.executable, "-m", "jobsite")


class Stock(NamedTuple):
    """What a store holds. The failures are in one queue, and the rest is spread over all."""

    successes: int = SUCCESSES
    failures: int = FAILURES
    scheduled: int = SCHEDULED
    queues: tuple[str, ...] = QUEUES
    note_length: int = 0  # of one argument of each job, if not the usual


INCIDENT = Stock()


class Console:
    """It lasts as long as the harness."""

    label: str
    driver: Driver

    def __init__(self, harness: Harness, stock: Stock = INCIDENT) -> None:
        self.harness, self.stock = harness, stock
        self.folder = Path(tempfile.mkdtemp(dir=harness.folder))
        self.redis = harness.enter_context(servers.shared_redis(self.folder))
        self.redis.wait_until_up()
        self.port = free_port()
        self.visitor = Visitor(self.port)
        harness.callback(self.visitor.close)
        self.failures = harness.scaled(stock.failures)

    def add(self, queue: str, fate: str, count: int) -> str:
        """Returns the last job's id."""
        length = [self.stock.note_length] if self.stock.note_length else []
        return str(self.driver.ask("add", queue, fate, count, *length))

    def expect(self, count: int, state: str, *queues: str) -> None:
        if (found := self.driver.ask("count", state, *queues)) != count:
            raise BenchmarkError(f"{self.label} has {found} jobs in {state}, not {count}.")

    def _serve(self, server: Process) -> None:
        self.server = self.harness.enter_context(server)
        server.wait_until(lambda: accepts(self.port), "listen")

    def _add_stock(self) -> None:
        stock, queues = self.stock, self.stock.queues
        self.successes_each = self.harness.scaled(stock.successes // len(queues))
        scheduled_each = self.harness.scaled(stock.scheduled // len(queues))
        for queue in queues:
            self.add(queue, "success", self.successes_each)
            self.add(queue, "scheduled", scheduled_each)
        # The failures come last, so that the one that is looked at is the newest job.
        self.failed_job = self.add(FAILING, "failure", self.failures)
        self.stored = len(queues) * (self.successes_each + scheduled_each) + self.failures


class Jobsite(Console):
    def __init__(self, harness: Harness, stock: Stock = INCIDENT) -> None:
        super().__init__(harness, stock)
        self.variables = {
            "DJANGO_SETTINGS_MODULE": "jobsite.settings",
            "JOBSITE_HOME": str(self.folder),
            "JOBSITE_REDIS_URL": self.redis.url,
            "JOBSITE_SECRET_KEY": secrets.token_urlsafe(50),
            "JOBSITE_KEEP_FINISHED_COUNT": str(max(stock.successes, harness.scaled(MILLION))),
        }
        command = [sys.executable, "-m", "benchmarks.drivers.console_app"]
        self.driver = harness.enter_context(Driver(command, self.variables))
        with self.working(*stock.queues):
            self._add_stock()
        self.label = f"Jobsite, {self.stored:,} jobs"
        self.expect(len(stock.queues) * self.successes_each, "success", *stock.queues)
        self._serve(Process([*JOBSITE, "serve", "--port", str(self.port)], self.variables))
        self.visitor.sign_in("/sign-in/")

    @contextlib.contextmanager
    def working(self, *queues: str) -> Iterator[None]:
        """A worker runs during the block, and then until the queues are empty."""

        def is_done() -> bool:
            return not any(self.driver.ask("count", s, *queues) for s in ("queued", "running"))

        command = [*JOBSITE, "worker", *queues, "--import", "benchmarks.drivers.console_app"]
        with Process(command, self.variables) as worker:
            yield
            worker.wait_until(is_done, "empty the queues", 0.05)
            # So that it signs off, and the overview does not tell of a lost worker.
            worker.popen.terminate()
            worker.popen.wait()

    def act_on_all(self, verb: str, search: str, count: int) -> None:
        """Ask for the confirmation and give it. The action goes on in the background."""
        self.visitor.close()
        dialog = self.visitor.send("POST", "/actions/ask/", {"verb": verb, "q": search})
        expect(dialog, rf"{verb.capitalize()} {count:,} jobs\?")
        names = re.findall(r'type="hidden" name="(\w+)"', dialog)
        values = attributes(dialog, r'type="hidden" name="\w+" value="([^"]*)"')
        self.visitor.send("POST", "/actions/begin/", dict(zip(names, values, strict=True)))

    def wait_for(self, count: int, state: str, queue: str) -> None:
        self.server.wait_until(
            lambda: self.driver.ask("count", state, queue) == count, f"{count} jobs in {state}"
        )


class DjangoRq(Console):
    label = "django-rq"

    def __init__(self, harness: Harness, successes: int = SUCCESSES) -> None:
        super().__init__(harness, Stock(successes))
        install_python_peers()
        variables = {
            "DJANGO_SETTINGS_MODULE": "benchmarks.drivers.django_rq_site.settings",
            "BENCHMARK_REDIS_URL": self.redis.url,
            "BENCHMARK_DATABASE": str(self.folder / "site.sqlite3"),
            "BENCHMARK_SECRET_KEY": secrets.token_urlsafe(50),
        }
        python = (str(PEER_PYTHON), "-m")
        driver = Driver([*python, "benchmarks.drivers.django_rq_site"], variables)
        self.driver = harness.enter_context(driver)
        self._add_stock()
        self.expect(len(QUEUES) * self.successes_each, "success", *QUEUES)
        worker = harness.options.settings.get("django-rq", {}).get("worker", "sync")
        options = f"--bind {self.visitor.host} --worker-class {worker} --timeout 0".split()
        application = "django.core.wsgi:get_wsgi_application()"
        self._serve(Process([*python, "gunicorn", *options, application], variables))
        self.visitor.sign_in("/admin/login/")
        self.failing_queue = f"/rq/queues/{sorted(QUEUES).index(FAILING)}/"


class BullBoard(Console):
    label = "bull-board"

    def __init__(self, harness: Harness) -> None:
        super().__init__(harness)
        install_node_peers()
        variables = {"BENCHMARK_REDIS_URL": self.redis.url, "NODE_ENV": "production"}
        self.driver = Driver(["node", "benchmarks/peers/bull-board.mjs", str(self.port)], variables)
        self._serve(self.driver)
        self.driver.ask("add", self.failures)


# Filling takes long, so rows share these. Each row leaves the incident's jobs as it found them.
@functools.cache
def incident(harness: Harness) -> Jobsite:
    return Jobsite(harness)


@functools.cache
def million(harness: Harness) -> Jobsite:
    return Jobsite(harness, Stock(MILLION - FAILURES - SCHEDULED))
