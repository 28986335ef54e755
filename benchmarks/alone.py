"""For rows that measure Jobsite alone, with this process as the producer."""

import contextlib
import subprocess
import sys
from collections.abc import Iterator

from benchmarks.harness import Harness
from benchmarks.processes import Process
from benchmarks.systems import JOBSITE
from queues import conf, task
from queues.context import Context
from queues.core.records import State
from queues.store import get_store, summaries


@task
def echo(text: str) -> int:
    return len(text)


@task(takes_context=True)
def chatter(context: Context, lines: int) -> None:
    for number in range(lines):
        context.log.info("line", number)


@task(takes_context=True, retries=1, backoff=0.1)
async def flaky(context: Context) -> None:
    if context.attempt == 1:
        raise ValueError("The first attempt always fails.")


@contextlib.contextmanager
def empty_store(harness: Harness) -> Iterator[None]:
    """This process then enqueues to the run's Redis."""
    harness.server().flush()
    conf.use(conf.Settings(redis_url=harness.server().url))
    try:
        yield
    finally:
        conf.use(None)


def start_worker(harness: Harness, *options: str, **variables: str) -> Process:
    command = [sys.executable, "-m", "jobsite", "worker", "--import", __name__, *options]
    return Process(command, {**harness.variables(JOBSITE), **variables})


def count(*states: State) -> int:
    queues = get_store().run(summaries.summarize_queues())
    return sum(queue.counts[state] for queue in queues for state in states)


def family_of(pid: int) -> list[tuple[int, float]]:
    """(process id, resident MiB) of a process and its children."""
    table = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid=,rss="], text=True)
    rows = [list(map(int, line.split())) for line in table.splitlines()]
    return [(each, resident / 1024) for each, parent, resident in rows if pid in (each, parent)]
