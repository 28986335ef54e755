"""OADA jobs from their link in `pending` until they are filed and unlinked, with one worker."""

import contextlib
import dataclasses
import sys
import tempfile
from collections.abc import Iterator
from functools import partial

from benchmarks.harness import Harness
from benchmarks.processes import Driver, Process, free_port
from benchmarks.report import RATE, Table, rate_table
from benchmarks.systems import EMBEDDED, JOBSITE, System

_OURS = dataclasses.replace(JOBSITE, label="Jobsite")
_APP = [sys.executable, "-m", "benchmarks.drivers.oada_app"]
_COMMAND = [sys.executable, "-m", "jobsite"]
# By name: the label, the system whose store it uses, and whether the OADA server is remote.
_SET_UPS = {
    JOBSITE.name: (_OURS.label, JOBSITE, False),
    EMBEDDED.name: (EMBEDDED.label, EMBEDDED, False),
    "jobsite-remote": ("Jobsite, with a second one as its remote server", JOBSITE, True),
}
_JOBS = 5000


def link_to_filed(harness: Harness) -> Table:
    trials = {
        label: partial(_rate, harness, system, is_remote)
        for name, (label, system, is_remote) in _SET_UPS.items()
        if harness.wants(name)
    }
    table = rate_table("OADA jobs, from link to filed", harness.rounds(trials), _OURS)
    table.limit(_OURS.label, RATE, "at least", 1000)
    return table


def _rate(harness: Harness, system: System, is_remote: bool) -> float:
    harness.server(embedded=system.embedded).flush()
    variables = harness.variables(system)
    with _remote(variables) if is_remote else contextlib.nullcontext(variables) as variables:  # noqa: SIM117
        with Process(_APP, variables) as worker:
            worker.wait_until(lambda: "is ready" in worker.output(), "be ready", 0.05)
            return float(Driver([*_APP, str(harness.scaled(_JOBS))], variables).output())


@contextlib.contextmanager
def _remote(variables: dict[str, str]) -> Iterator[dict[str, str]]:
    """It shares the Redis, under a prefix of its own."""
    with tempfile.TemporaryDirectory(prefix="jobsite-") as folder:
        own = {**variables, "JOBSITE_HOME": f"{folder}/home", "JOBSITE_PREFIX": "remote"}
        port = str(free_port())
        command = [*_COMMAND, "up", "--no-worker", "--port", port, "--yerbie-port", "0"]
        with Process(command, own) as server:
            server.wait_until(lambda: "Jobsite is up" in server.output(), "be up", 0.05)
            token = Driver([*_COMMAND, "apitoken", "create", "benchmark"], own).output().split()[-1]
            domain = f"http://127.0.0.1:{port}"
            yield {**variables, "BENCHMARK_OADA_DOMAIN": domain, "BENCHMARK_OADA_TOKEN": token}
