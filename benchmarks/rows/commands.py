"""Commands from the start of their process to its end, beside those of RQ and Celery."""

import compileall
import shlex
import statistics
import time
from functools import partial

from benchmarks.drivers.common import ARGUMENT, NOOP
from benchmarks.drivers.jobs import FAIL
from benchmarks.harness import Harness, Trial
from benchmarks.processes import ROOT, BenchmarkError, Driver
from benchmarks.report import Table
from benchmarks.systems import CELERY, JOBSITE, RQ, System

_FAILURES, _EXPORTED = 1000, 20_000
_OURS = "{python} -m jobsite"
_RQ = "{peer_python} -m rq.cli"
# Without an app to import, which is its quickest.
_CELERY = "{peer_python} -m celery --broker {url}"
_COMMANDS = {
    JOBSITE.name: {
        "help": f"{_OURS} --help",
        "stats": f"{_OURS} jobs stats",
        "list": f"{_OURS} jobs list",
        "retry": f"{_OURS} jobs retry --all --yes",
        "enqueue": f"{_OURS} jobs enqueue {NOOP} {ARGUMENT}",
        "purge": f"{_OURS} jobs purge --all --yes",
    },
    RQ.name: {
        "help": f"{_RQ} --help",
        "stats": f"{_RQ} info --url {{url}}",
        "retry": f"{_RQ} requeue --url {{url}} --queue default --all",
        "enqueue": f"{_RQ} enqueue --url {{url}} benchmarks.drivers.common.noop {ARGUMENT}",
        "purge": f"{_RQ} empty --url {{url}} default",
    },
    CELERY.name: {
        "help": f"{_CELERY} --help",
        "enqueue": f"{_CELERY} call {NOOP} --queue default --args '[\"{ARGUMENT}\"]'",
        "purge": f"{_CELERY} purge --force --queues default",
    },
}


def start_to_end(harness: Harness) -> Table:
    # As installing does, and has done for the peers.
    for package in ("jobsite", "queues"):
        compileall.compile_dir(ROOT / package, quiet=1)
    trials = {
        each.label.partition(",")[0]: partial(_times, harness, each)
        for each in harness.choose([JOBSITE, RQ, CELERY])
    }
    figures: dict[str, dict[str, float]] = {}
    for label, rounds in harness.rounds(trials).items():
        for line in rounds[0]:
            figures.setdefault(line, {})[label] = statistics.median(each[line] for each in rounds)
    note = "Only Jobsite's changes are written to an audit trail, for which it sets Django up."
    return Table("Commands, ms from start to end", figures, note=note)


def _times(harness: Harness, system: System) -> dict[str, float]:
    commands, count, times = _COMMANDS[system.name], harness.scaled(_FAILURES), {}
    with harness.trial(system) as trial:
        if "retry" in commands:
            trial.producer.ask("in_bulk", count, FAIL)
            with trial.worker() as worker:
                trial.wait_for(worker, count)
        else:
            trial.producer.ask("in_bulk", count)
        if system.name == JOBSITE.name:
            _run(trial, f"{_OURS} migrate")
        # Each verb's line, what it has to print, and how many jobs it has to leave queued.
        for verb, line, printed, queued in (
            ("help", "--help", "worker", None),
            ("stats", "Count each queue's jobs", "default", None),
            ("list", "List 30 jobs", "failure", None),
            ("retry", f"Retry {count:,} failures", "", count),
            ("enqueue", "Enqueue a job", "", count + 1),
            ("purge", f"Purge {count + 1:,} jobs", "", 0),
        ):
            if verb in commands:
                times[line] = _run(trial, commands[verb], printed)
                if queued is not None:
                    trial.expect("queued", queued)
        if system.name == JOBSITE.name:
            times |= _export_and_import(harness, trial)
    return times


def _export_and_import(harness: Harness, trial: Trial) -> dict[str, float]:
    count, file = harness.scaled(_EXPORTED), shlex.quote(str(harness.folder / "backup.jsonl"))
    trial.producer.ask("in_bulk", count)
    exporting = _run(trial, f"{_OURS} jobs export --output {file}")
    trial.server.flush()
    importing = _run(trial, f"{_OURS} jobs import {file}")
    trial.expect("queued", count)
    return {f"Export {count:,} jobs": exporting, f"Import {count:,} jobs": importing}


def _run(trial: Trial, template: str, expected: str = "") -> float:
    command, start = trial.system.fill_in(template, trial.server.url), time.perf_counter()
    printed = Driver(command, trial.variables).output()
    milliseconds = 1000 * (time.perf_counter() - start)
    if expected not in printed:
        raise BenchmarkError(f"`{' '.join(command)}` printed {printed!r:.500}.")
    return milliseconds
