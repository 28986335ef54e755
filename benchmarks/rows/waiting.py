"""What a caller who wants the result waits for: the whole way there and back, or one read."""

from functools import partial

from benchmarks.harness import Harness
from benchmarks.report import Table, median_figures, percentile
from benchmarks.rows.enqueueing import apart
from benchmarks.rows.latency import WARM_UP, pauses
from benchmarks.systems import BULLMQ_PYTHON, JOBSITE, PEERS, System


def for_a_result(harness: Harness) -> Table:
    systems = [each.having({"waits": 1}) for each in (JOBSITE, *PEERS) if each != BULLMQ_PYTHON]
    trials = {
        each.label: partial(_times, harness, each) for each in harness.choose(systems, idle=True)
    }
    return Table("Waiting for a result", median_figures(harness.rounds(trials)))


def _times(harness: Harness, system: System) -> dict[str, float]:
    with harness.trial(system) as trial:
        with trial.worker() as worker:
            seconds = trial.producer.ask("round_trips", pauses(harness))
            # A result may be announced before its job is filed as finished.
            trial.wait_for(worker, len(seconds))
        trial.verify_finished(len(seconds))
        with apart(trial):
            read = min(trial.producer.ask("read_back", 1) for _ in range(3))
    return {
        "p50, ms": percentile(seconds[WARM_UP:], 0.5) * 1000,
        "p99, ms": percentile(seconds[WARM_UP:], 0.99) * 1000,
        "read by id, µs": read * 1e6,
    }
