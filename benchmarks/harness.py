"""What a row measures with: the stores, each system's producer and worker, and rounds."""

import contextlib
import functools
import json
import sys
import tempfile
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from benchmarks import servers
from benchmarks.drivers.common import ARGUMENT
from benchmarks.processes import BenchmarkError, Driver, Process, accepts, free_port
from benchmarks.systems import SITE_SETTINGS, Settings, System

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)

_RESULTS_READ = 50


@dataclass(frozen=True)
class Options:
    systems: Sequence[str] = ()  # none means all
    scale: float = 1
    rounds: int = 3
    settings: Mapping[str, Settings] = field(default_factory=dict)  # by system


class Harness(contextlib.ExitStack):
    """Whatever is entered into it ends with the run."""

    def __init__(self, options: Options) -> None:
        super().__init__()
        self.options = options
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="jobsite-")))
        self.offered: set[str] = set()  # the systems that the rows have asked about
        self._servers: dict[bool, servers.Server] = {}
        self._producers: dict[str, Driver] = {}
        self._migrated: set[object] = set()

    def wants(self, name: str) -> bool:
        self.offered.add(name)
        return not self.options.systems or name in self.options.systems

    def choose(self, systems: Iterable[System], *, idle: bool = False) -> list[System]:
        """Those that this run includes, installed and with their settings."""
        chosen = [system for system in systems if self.wants(system.name)]
        for install in {system.install for system in chosen if system.install}:
            install()
        return [
            each.having(each.when_idle if idle else {}).having(
                self.options.settings.get(each.name, {})
            )
            for each in chosen
        ]

    def scaled(self, count: int) -> int:
        return max(round(count * self.options.scale), 10)

    def rounds(self, trials: Mapping[K, Callable[[], T]]) -> dict[K, list[T]]:
        """Each round runs every trial once, so that a slow spell of the machine hits them all."""
        samples: dict[K, list[T]] = {key: [] for key in trials}
        for number in range(self.options.rounds):
            for key in reversed(list(trials)) if number % 2 else trials:
                samples[key].append(trials[key]())
            print(f"  round {number + 1} of {self.options.rounds}", file=sys.stderr)
        return samples

    def server(self, *, embedded: bool = False) -> servers.Server:
        if embedded not in self._servers:
            start = servers.embedded_store if embedded else servers.shared_redis
            self._servers[embedded] = self.enter_context(start(self.folder))
            self._servers[embedded].wait_until_up()
        return self._servers[embedded]

    @functools.cached_property
    def _distant_url(self) -> str:
        port, target = free_port(), self.server().url.rpartition(":")[2]
        command = [sys.executable, "-m", "benchmarks.drivers.distance", str(port), target]
        self.enter_context(Process(command)).wait_until(lambda: accepts(port), "listen")
        return f"redis://127.0.0.1:{port}"

    def variables(self, system: System) -> dict[str, str]:
        """The environment of the system's programs."""
        url = self._distant_url if system.distant else self.server(embedded=system.embedded).url
        return {
            "BENCHMARK_DATABASE": str(self.folder / "site.sqlite3"),
            "BENCHMARK_REDIS_URL": url,
            "BENCHMARK_SETTINGS": json.dumps(system.settings),
            "JOBSITE_HOME": str(self.folder),
            "JOBSITE_REDIS_URL": "" if system.embedded else url,
            **{name: value.format(**system.settings) for name, value in system.variables.items()},
        }

    @contextlib.contextmanager
    def trial(self, system: System) -> Iterator["Trial"]:
        """One measurement, on an empty store."""
        server, variables = self.server(embedded=system.embedded), self.variables(system)
        command = system.fill_in(system.producer, variables["BENCHMARK_REDIS_URL"])
        key = repr((command, variables))
        if key not in self._producers:
            if SITE_SETTINGS in variables.values():
                self._migrate(system, variables)
            self._producers[key] = self.enter_context(Driver(command, variables))
        server.flush()
        yield Trial(system, server, self._producers[key], variables)
        self._producers[key].ask("forget")

    def _migrate(self, system: System, variables: Mapping[str, str]) -> None:
        if (apps := system.settings.get("apps")) not in self._migrated:
            self._migrated.add(apps)
            Driver(
                [system.fill_in(system.producer, "")[0], "-m", "django", "migrate"], variables
            ).output()


@dataclass
class Trial:
    system: System
    server: servers.Server
    producer: Driver
    variables: Mapping[str, str]

    def worker(self) -> Process:
        url = self.variables["BENCHMARK_REDIS_URL"]
        return Process(self.system.fill_in(self.system.worker, url), self.variables)

    def wait_for(self, worker: Process, count: int) -> None:
        worker.wait_until(lambda: self.producer.ask("finished") >= count, f"{count} results", 0.02)

    def expect(self, request: str, count: int) -> None:
        if (found := self.producer.ask(request)) != count:
            raise BenchmarkError(f"{self.system.label} has {found} jobs {request}, not {count}.")

    def verify_finished(self, count: int, outcome: int | str = len(ARGUMENT)) -> None:
        """No job is left, each has ended, and those read back have that result or error."""
        self.expect("queued", 0)
        self.expect("finished", count)
        results = self.producer.ask("results", max(count // _RESULTS_READ, 1))
        if isinstance(outcome, str):
            results = [outcome if outcome in str(error) else error for error in results]
        if set(results) != {outcome}:
            raise BenchmarkError(f"{self.system.label} stored wrong results: {results}")
