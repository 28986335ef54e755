import random
from datetime import timedelta

import pytest

from queues import InvalidInput, enqueue_many
from queues.store import dependencies, reading
from tests.support import tasks
from tests.support.holding import Holder, change, counts
from tests.support.tasks import noted
from tests.support.waiting import eventually


def blocker_of(store, job):
    return store.run(reading.read_job(job.queue_name, job.key)).record.extra.blocked_by


def test_a_graph_across_queues_runs_in_order_on_competing_workers(
    store, start_worker, folder, redis_server
):
    for _ in range(2):
        start_worker()
    chance, jobs, needs = random.Random(5), [], {}
    for number in range(300):
        needs[number] = chance.sample(range(number), min(number, chance.randrange(4)))
        options = {
            "queue_name": chance.choice("abc"),
            "depends_on": [jobs[n] for n in needs[number]],
        }
        jobs.append(tasks.record.using(**options).enqueue(folder, number, 0.002))
    for job in jobs:
        job.wait(30)
    order = list(map(int, noted(folder)))
    assert sorted(order) == list(range(300))
    assert all(order.index(needed) < order.index(n) for n in needs for needed in needs[n])

    def leftovers():
        client = redis_server.client
        links = [
            m for key in client.keys("*:index") for m in client.zrange(key, 0, -1) if m[:1] in b"NF"
        ]
        return links + [key for key in client.keys("*:feed") if client.xlen(key)]

    eventually(lambda: not leftovers(), what=leftovers)


def test_a_wide_fan_out_and_fan_in_finishes_in_one_burst(store, start_worker):
    root = tasks.echo.enqueue()
    parts = enqueue_many(
        tasks.echo.using(queue_name="b", depends_on=root).prepare() for _ in range(3000)
    )
    last = tasks.echo.using(depends_on=parts).enqueue("done")
    assert last.refresh().state == "scheduled"
    assert start_worker("--burst").wait() == 0
    assert last.refresh().result == "done"
    assert last.started_at > max(part.refresh().finished_at for part in parts[::50])


def test_a_failed_dependency_shows_and_its_retry_releases_the_rest(store, start_worker):
    start_worker()
    first = tasks.fail.enqueue(times=1)
    second = tasks.echo.using(queue_name="other", depends_on=first).enqueue()
    third = tasks.echo.using(depends_on=second.id).enqueue("done")
    assert eventually(lambda: blocker_of(store, second)) == first.id
    assert store.run(dependencies.followers_of("default", first.key)) == [second.id]
    assert change(store, "retry", second, third).changed == []
    change(store, "retry", first)
    assert third.wait(10) == "done"
    assert blocker_of(store, second) == ""


def test_a_purged_dependency_shows_and_an_operator_can_skip_it(store, start_worker):
    start_worker()
    first = tasks.echo.using(run_after=timedelta(hours=1)).enqueue()
    second = tasks.echo.using(depends_on=first).enqueue("done")
    eventually(lambda: store.run(dependencies.followers_of("default", first.key)))
    change(store, "purge", first)
    assert eventually(lambda: blocker_of(store, second)) == first.id
    change(store, "retry", second, skip_dependencies=True)
    assert second.wait(10) == "done"
    assert store.run(dependencies.needs_of("default", second.key)) == []


def test_a_job_that_was_set_aside_waits_again_or_is_free_when_it_returns(store, start_worker):
    first = tasks.echo.using(run_after=timedelta(hours=1)).enqueue()
    cancelled, deleted = (tasks.echo.using(depends_on=first).enqueue(n) for n in range(2))
    change(store, "cancel", cancelled)
    change(store, "retry", cancelled)
    assert Holder(store).claim() == []
    change(store, "delete", deleted)
    change(store, "retry", first)
    start_worker()
    assert cancelled.wait(10) == 0
    change(store, "restore", deleted)
    assert deleted.wait(10) == 1


def test_a_delay_still_holds_after_the_dependency_has_succeeded(store, start_worker):
    start_worker()
    job = tasks.echo.using(
        depends_on=tasks.echo.enqueue(), run_after=timedelta(seconds=0.5)
    ).enqueue()
    job.wait(10)
    assert job.started_at - job.enqueued_at >= timedelta(seconds=0.5)


def test_a_dependency_that_does_not_exist_is_refused(store):
    with pytest.raises(InvalidInput, match="does not exist"):
        tasks.echo.using(depends_on="default.0123456789abcd").enqueue()
    with pytest.raises(InvalidInput, match="jobs or their ids"):
        tasks.echo.using(depends_on=[7])
    assert counts(store) == {}
