import itertools

import pytest

from queues import InvalidInput, enqueue_many, set_limits
from queues.store import summaries
from tests.support import tasks
from tests.support.holding import Holder, counts
from tests.support.tasks import noted, release
from tests.support.waiting import eventually


def test_a_concurrency_limit_holds_across_workers(store, start_worker, folder):
    set_limits("default", concurrency=3)
    start_worker("--processes", "3")
    for job in enqueue_many(tasks.span.prepare(folder, 0.01) for _ in range(150)):
        job.wait(20)
    steps = sorted(tuple(map(float, line.split())) for line in noted(folder))
    assert max(itertools.accumulate(step for _, step in steps)) == 3


def test_a_rate_limit_holds_in_every_window_and_a_burst_waits_for_it(store, start_worker):
    set_limits("default", rate=20, per=0.25)
    jobs = enqueue_many(tasks.echo.prepare() for _ in range(100))
    assert start_worker("--processes", "2", "--burst").wait() == 0
    starts = sorted(job.refresh().started_at.timestamp() for job in jobs)
    assert (
        min(later - earlier for earlier, later in zip(starts, starts[20:], strict=False)) > 0.2499
    )


def test_limits_change_while_jobs_wait(store, start_worker, folder):
    set_limits("default", concurrency=1)
    start_worker()
    enqueue_many(tasks.hold.prepare(folder) for _ in range(6))
    for limit, running in ((1, 1), (4, 4), (None, 6)):
        set_limits("default", concurrency=limit)
        eventually(lambda: len(noted(folder)) >= running)  # noqa: B023
        assert counts(store)["running"] == running
        assert store.run(summaries.summarize_queue("default")).limits.concurrency == limit
    release(folder)


def test_a_holder_at_a_limit_is_told_to_sleep(store):
    set_limits("default", rate=2, per=60)
    enqueue_many(tasks.echo.prepare() for _ in range(5))
    reply = Holder(store).exchange(5)
    assert (len(reply.keys), reply.more, reply.held_back) == (2, False, True)
    assert 29 < reply.wake_in <= 60


@pytest.mark.parametrize("limits", [{"concurrency": 0}, {"rate": 1.5}, {"rate": 1, "per": 0}])
def test_a_bad_limit_is_refused(store, limits):
    with pytest.raises(InvalidInput):
        set_limits("default", **limits)


def test_a_snooze_costs_no_attempt(store, start_worker, folder):
    start_worker()
    job = tasks.snooze_until_released.enqueue(folder)
    eventually(lambda: len(noted(folder)) > 7)
    release(folder)
    job.wait(10)
    assert (job.attempts, set(noted(folder))) == (1, {"1"})
