"""Whether memory stays flat in worker, web process and store through a long, mixed load."""

import html
import http.cookiejar
import json
import re
import statistics
import sys
import time
import urllib.request
from datetime import timedelta
from typing import Any

from websockets.sync.client import connect

from benchmarks import alone
from benchmarks.harness import Harness
from benchmarks.processes import Driver, Process, free_port
from benchmarks.report import Table
from benchmarks.systems import JOBSITE
from queues import enqueue_many

_MINUTES = 15
# Until then, retention has not begun to balance what comes in.
_WARM_UP = 0.3
_EARLY, _LATE, _GROWTH = "early, MiB", "late, MiB", "late / early"


def flat_memory(harness: Harness) -> Table:
    seconds = _MINUTES * 60 * harness.options.scale
    variables = {
        **harness.variables(JOBSITE),
        "JOBSITE_HOME": str(harness.folder / "soak"),
        "JOBSITE_KEEP_FINISHED_COUNT": "10000",
        "JOBSITE_KEEP_FINISHED_AT_LEAST": "0",
    }
    jobsite, port = [sys.executable, "-m", "jobsite"], free_port()
    up = [*jobsite, "up", "--no-worker", "--port", str(port), "--yerbie-port", "0"]
    with (
        alone.empty_store(harness),
        Process(up, variables) as web,
        alone.start_worker(harness, **variables) as worker,
    ):
        web.wait_until(lambda: "/welcome/" in web.output(), "print its link")
        command = [*jobsite, "apitoken", "create", "soak"]
        token = Driver(command, variables).output().split()[-1]
        visitor = _Visitor(re.findall(r"http://\S+/welcome/\S+", web.output())[0], token)
        samples: list[dict[str, float]] = []
        start, jobs = time.monotonic(), 0
        while time.monotonic() < start + seconds:
            jobs += _enqueue_a_mix() + visitor.visit()
            samples.append(
                {
                    "Worker": sum(size for _, size in alone.family_of(worker.popen.pid)),
                    "Web process": sum(size for _, size in alone.family_of(web.popen.pid)),
                    "Store": harness.server().client.info("memory")["used_memory"] / 2**20,
                }
            )
            time.sleep(max(start + len(samples) - time.monotonic(), 0))
    note = f"{jobs:,} jobs and {len(samples):,} visits in {seconds / 60:g} minutes."
    table, settled = Table("Soak", {}, note=note), samples[int(len(samples) * _WARM_UP) :]
    third = max(len(settled) // 3, 1)
    for name in samples[0]:
        early, late = (
            statistics.mean(s[name] for s in part) for part in (settled[:third], settled[-third:])
        )
        table.figures[name] = {_EARLY: early, _LATE: late, _GROWTH: late / early}
        table.limit(name, _GROWTH, "at most", 1.05)
    return table


def _enqueue_a_mix() -> int:
    later = alone.echo.using(run_after=timedelta(seconds=2), queue_name="later")
    first = enqueue_many(alone.echo.prepare("x" * 100) for _ in range(300))
    others = [
        *(later.prepare("x" * 2000) for _ in range(50)),
        *(alone.chatter.prepare(10) for _ in range(50)),
        *(alone.flaky.prepare() for _ in range(50)),
        *(alone.echo.using(depends_on=job, unique=job.id).prepare("") for job in first[:50]),
    ]
    return len(first) + len(enqueue_many(others))


class _Visitor:
    """Loads pages, opens and leaves a live socket, and enqueues over REST."""

    def __init__(self, link: str, token: str) -> None:
        self._origin, self._token = link.partition("/welcome/")[0], token
        self._cookies = http.cookiejar.CookieJar()
        self._open = urllib.request.build_opener(
            urllib.request.HTTPCookieProcessor(self._cookies)
        ).open
        self._open(link).read()

    def visit(self) -> int:
        request = urllib.request.Request(
            f"{self._origin}/api/v1/jobs/batch",
            json.dumps({"jobs": [{"task": alone.echo.name, "args": ["x"]}] * 20}).encode(),
            {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"},
        )
        job_id = json.load(self._open(request))["items"][0]["id"]
        for path in ("/", "/jobs/", f"/jobs/{job_id}/"):
            page = self._open(self._origin + path).read().decode()
        topics = list(map(html.unescape, re.findall(r'data-live="([^"]+)"', page)))
        cookies = "; ".join(f"{each.name}={each.value}" for each in self._cookies)
        origin: Any = self._origin
        url = f"ws{self._origin.removeprefix('http')}/live/"
        with connect(url, origin=origin, additional_headers={"Cookie": cookies}) as socket:
            socket.send(json.dumps({"topics": topics}))
            socket.recv(timeout=10)
        return 20
