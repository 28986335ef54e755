"""OADA jobs from their link in `pending` until they are filed and unlinked, and single requests."""

import contextlib
import dataclasses
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from benchmarks.harness import Harness
from benchmarks.installing import PEERS
from benchmarks.processes import Driver, Process, free_port
from benchmarks.report import RATE, RATIO, Table, rate_table
from benchmarks.systems import EMBEDDED, JOBSITE

_OURS = dataclasses.replace(JOBSITE, label="Jobsite")
_REMOTE, _PEER = "Jobsite, with a remote server", "@oada/jobs 1.0.4, with a remote server"
_ONE_JOB = "one job until its result, ms"
_COMMAND = [sys.executable, "-m", "jobsite"]
_WORKER = [*_COMMAND, "worker", "--import", "benchmarks.drivers.oada_app"]
_CLIENT = [sys.executable, "-m", "benchmarks.drivers.oada_client"]
_NODE = ["node", str(PEERS / "oada-jobs.mjs")]
_PEER_CONCURRENCY = 100
_SERVICE = "benchmark0"
_JOBS, _SERVICES, _BACKLOG, _DAY = 3000, 200, 10_000, 50_000

Variables = Mapping[str, str]
# What measures a line's rate, and what times one job.
Trial = tuple[Callable[[], float], Callable[[], float]]


def link_to_filed(harness: Harness) -> Table:
    trials: dict[str, Trial] = {}
    with contextlib.ExitStack() as running:
        for system in (_OURS, EMBEDDED):
            if harness.wants(system.name):
                harness.server(embedded=system.embedded).flush()
                variables = harness.variables(system)
                running.enter_context(_ready(_WORKER, variables))
                client = running.enter_context(Driver(_CLIENT, variables))
                trials[system.label] = _trial(client, _SERVICE, harness.scaled(_JOBS))
        trials |= _as_clients(harness, running)
        rates = harness.rounds({label: rate for label, (rate, _) in trials.items()})
        table = rate_table("OADA jobs, from link to filed", rates, _OURS)
        for label, (_, one_job) in trials.items():
            table.figures[label][_ONE_JOB] = one_job()
    # The peer is compared with the line that has the same way to go.
    if (peer := table.figures.get(_PEER)) and peer.pop(RATIO, None) and _REMOTE in rates:
        peer[RATIO] = statistics.median(rates[_REMOTE]) / peer[RATE]
    if harness.wants(JOBSITE.name):
        table.figures |= {f"Jobsite, {sort}": {RATE: rate} for sort, rate in _other_sorts(harness)}
    table.limit(_OURS.label, RATE, "at least", 1000)
    return table


def single_requests(harness: Harness) -> Table:
    figures: dict[str, dict[str, float]] = {}
    if harness.wants(JOBSITE.name):
        harness.server().flush()
        with _server(harness) as server, Driver(_CLIENT, _to(server)) as client:
            for config, size, times in (("small", "100 bytes", 200), ("large", "100 kB", 30)):
                found = client.ask("requests", config, harness.scaled(times))
                figures |= {f"{request}, {size}": line for request, line in found.items()}
            count = harness.scaled(_DAY)
            figures[f"GET a list of {count:,} links"] = client.ask("read_day", count)
    return Table("The OADA server, median ms for one request", figures)


def _as_clients(harness: Harness, running: contextlib.ExitStack) -> dict[str, Trial]:
    """Both have the same server, TLS proxy and layout: the only ones that the peer can use."""
    wants_ours, wants_peer = harness.wants("jobsite-remote"), harness.wants("oada-jobs")
    if not (wants_ours or wants_peer):
        return {}
    Driver([sys.executable, "-m", "tests.support.install_node"]).output()
    server, port = running.enter_context(_server(harness)), str(free_port())
    key, certificate = (str(harness.folder / name) for name in ("key.pem", "certificate.pem"))
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost"]
    command += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    proxy = [*_NODE, "proxy", port, server["domain"].rpartition(":")[2], key, certificate]
    running.enter_context(_ready(proxy, {}))
    client, trials = running.enter_context(Driver(_CLIENT, _to(server))), {}
    if wants_peer:
        client.ask("use_older_layout", "peer")
        work = [
            *_NODE,
            "work",
            "peer",
            f"127.0.0.1:{port}",
            server["token"],
            f"{_PEER_CONCURRENCY}",
        ]
        running.enter_context(_ready(work, {"NODE_EXTRA_CA_CERTS": certificate}))
        trials[_PEER] = _trial(client, "peer", harness.scaled(_JOBS // 5))
    if wants_ours:
        client.ask("use_older_layout", _SERVICE)
        variables = harness.variables(JOBSITE) | _to({**server, "domain": f"127.0.0.1:{port}"})
        variables |= {"SSL_CERT_FILE": certificate, "JOBSITE_PREFIX": "client"}
        running.enter_context(_ready(_WORKER, variables))
        trials[_REMOTE] = _trial(client, _SERVICE, harness.scaled(_JOBS // 2))
    return trials


def _trial(client: Driver, service: str, jobs: int) -> Trial:
    # The first job makes the day's list.
    for warming in (1, jobs // 10):
        _rate(client, [service], warming)
    return partial(_rate, client, [service], jobs), partial(client.ask, "one_job", service, 30)


def _other_sorts(harness: Harness) -> Iterator[tuple[str, float]]:
    """One run each, on the built-in server."""
    harness.server().flush()
    variables, jobs = harness.variables(JOBSITE), harness.scaled(_JOBS // 3)
    with Driver(_CLIENT, variables) as client:
        client.ask("make", [_SERVICE], backlog := harness.scaled(_BACKLOG), "measure", "small")
        client.ask("link")
        start = time.perf_counter()
        with _ready(_WORKER, variables):
            rate = client.ask("wait_for_all") / (time.perf_counter() - start)
            client.ask("verify", "success", 2)
            yield f"starting up with {backlog:,} pending", rate
            run = partial(_rate, client, [_SERVICE])
            yield "jobs that log 10 lines", run(jobs, "log", updates=12)
            yield "jobs that fail", run(jobs, "fail")
            yield "jobs that sleep 10 ms", run(jobs, "sleep")
            yield "configs of 100 kB", run(jobs // 10, config="large")
        harness.server().flush()
        names = [f"benchmark{number}" for number in range(harness.scaled(_SERVICES))]
        with _ready(_WORKER, {**variables, "BENCHMARK_OADA_SERVICES": str(len(names))}):
            _rate(client, names, len(names))
            yield f"over {len(names)} services", _rate(client, names, 2 * jobs)


def _rate(
    client: Driver,
    services: Sequence[str],
    jobs: int,
    job_type: str = "measure",
    config: str = "small",
    updates: int = 2,
) -> float:
    """From the first link until `pending` is empty. The resources are made before."""
    client.ask("make", services, jobs, job_type, config)
    start = time.perf_counter()
    client.ask("link")
    rate: float = client.ask("wait_for_all") / (time.perf_counter() - start)
    client.ask("verify", "failure" if job_type == "fail" else "success", updates)
    return rate


@contextlib.contextmanager
def _ready(command: Sequence[str], variables: Variables, sign: str = "is ready") -> Iterator[None]:
    with Process(command, variables) as process:
        process.wait_until(lambda: sign in process.output(), "be ready", 0.02)
        yield


@contextlib.contextmanager
def _server(harness: Harness) -> Iterator[dict[str, str]]:
    """`jobsite up`, as a domain and a token. It shares the Redis, under a prefix of its own."""
    own = {"JOBSITE_HOME": str(harness.folder / "oada-server"), "JOBSITE_PREFIX": "server"}
    variables, port = harness.variables(JOBSITE) | own, str(free_port())
    command = [*_COMMAND, "up", "--no-worker", "--port", port, "--yerbie-port", "0"]
    with _ready(command, variables, "Jobsite is up"):
        printed = Driver([*_COMMAND, "apitoken", "create", "benchmark"], variables).output()
        yield {"domain": f"http://127.0.0.1:{port}", "token": printed.split()[-1]}


def _to(server: Mapping[str, str]) -> dict[str, str]:
    return {"BENCHMARK_OADA_SERVER": json.dumps(server)}
