"""Timeouts, cancellation and shutdown."""

import os
import signal

import pytest

from queues import enqueue_many
from queues.store import reading, registry
from tests.support import tasks
from tests.support.holding import change, counts
from tests.support.programs import descendants_of, is_running
from tests.support.tasks import noted, release
from tests.support.waiting import eventually
from tests.worker.test_running import failure_of


@pytest.mark.parametrize("hold", [tasks.hold, tasks.ahold], ids=["def", "async"])
def test_a_timeout_stops_python_code_and_spares_the_process(store, start_worker, folder, hold):
    start_worker()
    before = tasks.process_id.enqueue().wait(10)
    job = hold.using(timeout=0.1, retries=1, backoff=0).enqueue(folder)
    error = failure_of(job)
    assert (error.kind, job.attempts) == ("timeout", 2)
    assert "hold" in error.traceback
    assert tasks.process_id.enqueue().wait(10) == before


@pytest.mark.parametrize(
    "how", ["sleep", "socket", "program", "native loop", "to_thread", "sync_to_async"]
)
def test_a_timeout_kills_what_will_not_stop_before_the_retry(store, start_worker, folder, how):
    start_worker()
    block = tasks.block_in_thread if "_" in how else tasks.block
    job = block.using(timeout=0.2, retries=1, backoff=0).enqueue(folder, how)
    per_attempt = 2 if how == "program" else 1
    pids = eventually(lambda: len(noted(folder)) > per_attempt and noted(folder))
    assert not any(is_running(int(pid)) for pid in pids[:per_attempt])
    assert (failure_of(job).kind, job.attempts) == ("timeout", 2)
    assert not any(is_running(int(pid)) for pid in noted(folder))
    assert tasks.echo.enqueue(1).wait(10) == 1


def test_only_the_guilty_job_pays_and_its_task_then_runs_alone(
    store, configure, start_worker, tmp_path
):
    configure(shutdown_grace=0.3)
    worker = start_worker()
    neighbour = tasks.hold.enqueue(str(tmp_path))
    guilty = tasks.block.using(timeout=0.1)
    (other := tmp_path / "other").mkdir()
    assert failure_of(guilty.enqueue(str(other), "sleep")).kind == "timeout"
    eventually(lambda: len(noted(tmp_path)) == 2)
    worker.expect("gets a process of its own")

    assert failure_of(guilty.enqueue(str(other), "sleep")).kind == "timeout"
    release(tmp_path)
    neighbour.wait(10)
    assert (neighbour.attempts, len(noted(tmp_path))) == (1, 2)


@pytest.mark.parametrize(
    "start",
    [
        tasks.hold.enqueue,
        tasks.ahold.enqueue,
        lambda folder: tasks.block.enqueue(folder, "sleep"),
        lambda folder: tasks.hog_gil.enqueue(600, folder),
    ],
    ids=["def", "async", "blocked", "holding the GIL"],
)
def test_cancelling_stops_a_running_job(store, start_worker, folder, start):
    start_worker()
    job = start(folder)
    eventually(lambda: noted(folder))
    change(store, "cancel", job)
    assert failure_of(job).kind == "cancelled"
    assert job.state == "cancelled"


@pytest.mark.parametrize("everyone", [False, True], ids=["the supervisor", "every process"])
def test_a_shutdown_lets_short_jobs_end_and_puts_long_ones_back_for_free(
    store, configure, start_worker, tmp_path, everyone
):
    configure(shutdown_grace=1.5)
    (long := tmp_path / "long").mkdir()
    short = tasks.hold.enqueue(str(tmp_path))
    long_jobs = [
        tasks.hold.enqueue(str(long)),
        tasks.ahold.enqueue(str(long)),
        tasks.block.enqueue(str(long), "sleep"),
    ]
    worker = start_worker("--threads", "3")
    eventually(lambda: len(noted(long)) == 3 and noted(tmp_path))
    waiting = tasks.echo.enqueue()
    processes = [worker.pid, *descendants_of(worker.pid)]
    for pid in processes if everyone else processes[:1]:
        os.kill(pid, signal.SIGTERM)
    worker.expect("Stopping")
    release(tmp_path)

    assert worker.wait() == 0
    assert short.refresh().state == "success"
    assert {(job.refresh().state, job.attempts) for job in [*long_jobs, waiting]} == {("queued", 0)}
    assert store.run(reading.read_job("default", long_jobs[2].key)).record.extra.losses == 0
    assert not any(map(is_running, processes))
    assert store.run(registry.workers()) == []


def test_a_second_signal_cuts_the_grace(store, start_worker, folder):
    enqueue_many(tasks.hold.prepare(folder) for _ in range(2))
    worker = start_worker()
    eventually(lambda: any(each.busy_threads for each in store.run(registry.workers())))
    worker.signal(signal.SIGINT)
    worker.expect("Ctrl-C again")
    worker.signal(signal.SIGINT)
    assert worker.wait(timeout=10) == 0
    assert counts(store) == {"queued": 2}


def test_an_operator_can_drain_a_worker(store, configure, start_worker, folder):
    configure(shutdown_grace=0)
    job = tasks.hold.enqueue(folder)
    worker = start_worker()
    (info,) = eventually(lambda: noted(folder) and store.run(registry.workers()))
    assert store.run(registry.order_worker(info.id, "drain"))
    worker.expect("Draining")
    later = tasks.echo.enqueue()
    release(folder)
    assert worker.wait() == 0
    assert (job.refresh().state, later.refresh().state) == ("success", "queued")
