"""Faults that show only with many workers or many jobs."""

import threading
from datetime import UTC, datetime, timedelta

import pytest

from queues import enqueue_many
from queues.store import get_store, registry
from tests.support import tasks
from tests.support.holding import Holder, change, counts, find_all
from tests.support.incident import signed_in
from tests.support.tasks import noted
from tests.support.waiting import eventually


def test_constant_reaping_takes_no_job_from_a_live_worker(store, start_worker, folder):
    done = threading.Event()

    def reap():
        while not done.wait(0.01):
            Holder(store, "reaper/1").exchange()

    reaper = threading.Thread(target=reap)
    enqueue_many(tasks.record.prepare(folder, n) for n in range(10_000))
    reaper.start()
    try:
        assert start_worker("--processes", "8", "--burst").wait(90) == 0
    finally:
        done.set()
        reaper.join()
    assert sorted(map(int, noted(folder))) == list(range(10_000))
    assert {(job.record.state, job.record.attempts) for job in find_all(store, limit=5000)} == {
        ("success", 1)
    }


def test_delays_and_runs_longer_than_the_lease_happen_once(store, configure, start_worker, folder):
    configure(lease=1)
    start_worker("--processes", "3")
    delayed = tasks.record.using(run_after=timedelta(seconds=3)).enqueue(folder, "delayed")
    for job in (tasks.record.enqueue(folder, "long", 3), delayed):
        job.wait(20)
    assert sorted(noted(folder)) == ["delayed", "long"]


def test_20000_jobs_at_once_are_handled_in_bounded_scripts(own_server):
    server, store = own_server(), get_store()
    due = datetime.now(UTC) + timedelta(seconds=0.5)
    jobs = enqueue_many(tasks.echo.using(run_after=due).prepare() for _ in range(20_000))
    holder = Holder(store, lease=3600)
    eventually(lambda: datetime.now(UTC) > due)
    assert len(holder.claim()) == 500
    assert counts(store) == {"scheduled": 19_500, "running": 500}
    while holder.claim():
        pass
    server.client.zadd("jobsite:{default}:leases", {holder.name: 1})
    Holder(store, "reaper/1").exchange()
    assert counts(store) == {"running": 19_500, "queued": 500}
    Holder(store, "other/1").fail_all()
    for verb, state in (("retry", "queued"), ("delete", "deleted")):
        change(store, verb, *jobs)
        assert counts(store) == {state: 20_000}


def test_a_worker_does_not_load_jobs_that_are_for_later(store, start_worker):
    start_worker()

    def next_report():
        now = store.run(registry.now())
        return eventually(
            lambda: [each for each in store.run(registry.workers()) if each.seen_at > now]
        )[0]

    before = next_report()
    enqueue_many(
        tasks.echo.using(run_after=timedelta(days=1)).prepare("x" * 500) for _ in range(100_000)
    )
    assert next_report().memory - before.memory < 5 * 2**20


def test_a_runner_that_leaks_is_replaced_and_no_job_pays(store, start_worker):
    worker = start_worker("--max-memory", "150", "--threads", "1")
    jobs = enqueue_many(tasks.leak.prepare(20) for _ in range(30))
    assert len({job.wait(60) for job in jobs}) > 1
    assert {job.attempts for job in jobs} == {1}
    assert "over --max-memory" in worker.output


@pytest.mark.django_db(transaction=True)
def test_pages_stay_small_beside_many_running_jobs_and_large_payloads(store):
    enqueue_many(tasks.echo.prepare(n) for n in range(5000))
    for number in range(10):
        Holder(store, f"worker-{number}/1").claim()
    large = enqueue_many(tasks.echo.prepare("x" * 10**6) for _ in range(50))
    assert counts(store) == {"running": 5000, "queued": 50}
    operator = signed_in()
    for path in ("/", "/jobs/", "/jobs/?q=state:running", "/workers/", f"/jobs/{large[0].id}/"):
        page = operator.get(path)
        assert (page.status_code, len(page.content) < 150_000) == (200, True), path
