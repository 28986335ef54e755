import pytest

from queues import enqueue_many
from tests.support import tasks
from tests.support.holding import change, counts
from tests.support.tasks import noted, release
from tests.support.waiting import eventually
from tests.worker.test_running import failure_of


@pytest.mark.parametrize(
    "batched", [tasks.in_batches, tasks.in_async_batches, tasks.in_isolated_batches], ids=repr
)
def test_a_call_gets_a_full_batch_or_what_came_and_can_fail_some(store, start_worker, batched):
    jobs = enqueue_many(batched.prepare("bad" if n == 3 else n) for n in range(120))
    start_worker("--threads", "2")
    assert failure_of(jobs.pop(3)).kind == "picky"
    assert [job.wait(20) for job in jobs] == [50] * 99 + [20] * 20
    assert [(update.status, update.data) for update in jobs[0].updates] == [
        ("mine", [0]),
        ("for all", None),
    ]


def test_competing_workers_run_each_job_once(store, start_worker):
    jobs = enqueue_many(tasks.in_batches.prepare(n) for n in range(3000))
    assert start_worker("--processes", "2", "--burst").wait() == 0
    assert counts(store) == {"success": 3000}
    assert all(len(job.updates) == 2 and job.refresh().attempts == 1 for job in jobs[::10])


def test_an_exception_fails_all_and_each_job_has_its_own_retries(store, start_worker):
    guilty = tasks.in_batches.enqueue("raise")
    patient = tasks.in_batches.using(retries=1, backoff=0).enqueue(1)
    start_worker()
    assert failure_of(guilty).message == "all of them"
    assert (patient.wait(10), patient.attempts) == (1, 2)


def test_after_a_crash_only_the_guilty_job_of_a_batch_fails(store, start_worker):
    jobs = enqueue_many(tasks.in_batches.prepare(each) for each in (1, "crash", 2))
    start_worker()
    assert failure_of(jobs.pop(1)).kind == "lost"
    assert [job.wait(20) for job in jobs] == [1, 1]


def test_a_timeout_fails_the_whole_batch(store, start_worker, folder):
    jobs = enqueue_many(tasks.hold_batch.using(timeout=0.1).prepare(folder) for _ in range(3))
    start_worker()
    assert {failure_of(job).kind for job in jobs} == {"timeout"}


def test_a_gathering_job_can_be_cancelled_and_goes_back_at_shutdown(store, start_worker, folder):
    cancelled, kept = enqueue_many(tasks.hold_batch.prepare(folder) for _ in range(2))
    worker = start_worker()
    eventually(lambda: counts(store) == {"running": 2})
    change(store, "cancel", cancelled)
    assert failure_of(cancelled).kind == "cancelled"
    assert worker.stop() == 0
    assert (kept.refresh().state, kept.attempts, noted(folder)) == ("queued", 0, [])


def test_cancelling_one_job_of_a_running_batch_spares_the_others(store, start_worker, folder):
    jobs = enqueue_many(tasks.hold_batch.prepare(folder) for _ in range(3))
    start_worker()
    eventually(lambda: noted(folder))
    change(store, "cancel", jobs[0])
    tasks.echo.enqueue().wait(10)
    release(folder)
    assert all(job.wait(10) for job in jobs[1:])
    assert noted(folder) == ["started"]


def test_its_signature_names_no_parameters_that_it_lacks():
    assert tasks.in_batches.spec.signature == "(...)"
