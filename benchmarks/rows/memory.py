"""What a job costs in Redis, while it waits and once it has succeeded."""

from benchmarks.drivers.common import ARGUMENT, NOOP
from benchmarks.harness import Harness
from benchmarks.report import Table
from benchmarks.systems import BULLMQ, JOBSITE, PEERS, System

# Redis's tables double at powers of two: 30,000 jobs nearly fill one, and 70,000 are just past.
_COUNTS = (2000, 30_000, 70_000, 100_000)
# The others would take minutes over the larger counts.
_FAST = (JOBSITE.name, BULLMQ.name)


def bytes_per_job(harness: Harness) -> Table:
    note = f"The argument has {len(ARGUMENT)} bytes, and the task's name {len(NOOP)}."
    table = Table("Redis bytes per job", {}, note=note)
    for system in harness.choose([JOBSITE, *PEERS]):
        for count in map(harness.scaled, _COUNTS if system.name in _FAST else _COUNTS[:1]):
            line = f"{system.label}, {count:,} jobs"
            table.figures[line] = _measure(harness, system, count)
            if system.name == JOBSITE.name:
                table.limit(line, "queued", "at most", 600)
                table.limit(line, "finished", "at most", 700)
    return table


def _measure(harness: Harness, system: System, count: int) -> dict[str, float]:
    with harness.trial(system) as trial:
        trial.producer.ask("in_bulk", count)
        trial.expect("queued", count)
        queued = trial.server.flush()
    with harness.trial(system) as trial:
        trial.producer.ask("in_bulk", count)
        with trial.worker() as worker:
            trial.wait_for(worker, count)
        trial.verify_finished(count)
        finished = trial.server.flush()
    return {"queued": queued / count, "finished": finished / count}
