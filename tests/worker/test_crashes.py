import os
import signal

import pytest

from queues import enqueue_many
from queues.store import get_store, reading
from tests.support import tasks
from tests.support.holding import counts
from tests.support.programs import descendants_of, is_running
from tests.support.tasks import noted, release
from tests.support.waiting import eventually
from tests.worker.test_running import failure_of


def outcomes_of(store, job):
    return [
        end.outcome for end in store.run(reading.read_job(job.queue_name, job.key)).attempt_ends
    ]


def test_a_job_that_kills_its_process_fails_and_the_others_finish(store, start_worker):
    healthy = enqueue_many(tasks.echo.prepare(n) for n in range(50))
    poison = tasks.crash.enqueue()
    healthy += enqueue_many(tasks.aecho.prepare(n) for n in range(50, 100))
    worker = start_worker()
    assert (failure_of(poison).kind, poison.attempts) == ("lost", 5)
    assert [job.wait(20) for job in healthy] == list(range(100))
    assert max(job.attempts for job in healthy) <= 2
    assert worker.output.count("was ended by signal 9") == 1


def test_runners_die_with_their_supervisor_and_the_job_runs_again(
    store, configure, start_worker, folder
):
    configure(lease=1)
    job = tasks.hold.using(timeout=3600).enqueue(folder)
    worker = start_worker()
    eventually(lambda: noted(folder))
    runners = descendants_of(worker.pid)
    worker.signal(signal.SIGKILL)
    eventually(lambda: not any(map(is_running, runners)))
    release(folder)
    start_worker()
    job.wait(20)
    assert outcomes_of(store, job) == ["lost", "success"]


@pytest.mark.parametrize("hog", [tasks.hog_gil, tasks.block_loop], ids=["GIL", "event loop"])
def test_a_job_that_blocks_its_process_keeps_its_lease(store, configure, start_worker, hog):
    configure(lease=1)
    start_worker("--processes", "2")
    job = hog.enqueue(3)
    job.wait(20)
    assert outcomes_of(store, job) == ["success"]


def test_a_frozen_worker_that_wakes_up_does_not_get_its_result_in(
    store, configure, start_worker, folder
):
    configure(lease=1)
    job = tasks.hold.enqueue(folder)
    frozen = start_worker()
    eventually(lambda: noted(folder))
    pids = [frozen.pid, *descendants_of(frozen.pid)]
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    start_worker()
    eventually(lambda: len(noted(folder)) == 2)
    release(folder)
    winner = job.wait(20)
    for pid in reversed(pids):
        os.kill(pid, signal.SIGCONT)
    assert frozen.stop() == 0
    assert job.refresh().result == winner not in pids
    assert outcomes_of(store, job) == ["lost", "success"]


def test_a_worker_that_cannot_renew_its_lease_stops_the_job(
    own_server, configure, start_worker, folder
):
    server = own_server(appendonly="yes", appendfsync="always")
    configure(lease=1)
    job = tasks.ahold.enqueue(folder)
    worker = start_worker()
    eventually(lambda: noted(folder))
    server.kill()
    eventually(lambda: "cancelled" in noted(folder))
    release(folder)
    server.start()
    job.wait(20)
    worker.expect("The store is back")
    assert counts(get_store()) == {"success": 1}
