from datetime import timedelta

import pytest

from queues import JobNotFound, enqueue_many, get_job
from queues.core.outcomes import Report
from queues.core.updates import encode_update
from queues.store import reading, registry, retention, summaries
from tests.support.holding import Holder, change, counts
from tests.support.tasks import echo

LATER = timedelta(hours=1)


def test_waiting_jobs_are_cancelled_and_can_be_retried(store):
    jobs = [echo.enqueue(), echo.using(run_after=LATER).enqueue()]
    change(store, "cancel", *jobs)
    assert counts(store) == {"cancelled": 2}
    assert Holder(store).claim() == []
    change(store, "retry", *jobs)
    assert Holder(store).claim() == [job.key for job in jobs]


def test_a_running_job_is_cancelled_only_once_its_holder_lets_go(store):
    job = echo.enqueue()
    holder = Holder(store)
    holder.claim()
    change(store, "cancel", job)
    assert change(store, "retry", job).unchanged == {job.id: "running"}
    assert change(store, "delete", job).unchanged == {job.id: "running"}
    holder.exchange(outcomes=[holder.outcome(job.key, "release")])
    assert job.refresh().state == "cancelled"


def test_deleted_jobs_come_back_as_they_were(store):
    failed = echo.enqueue("failed")
    Holder(store).fail_all()
    jobs = [failed.refresh(), echo.enqueue(), echo.using(run_after=LATER).enqueue()]
    finished_at = failed.finished_at
    change(store, "delete", *jobs)
    assert counts(store) == {"deleted": 3}
    assert Holder(store).claim() == []
    with pytest.raises(JobNotFound, match="deleted"):
        get_job(failed.id)
    change(store, "restore", *jobs)
    assert counts(store) == {"failure": 1, "queued": 1, "scheduled": 1}
    assert (failed.refresh().finished_at, failed.error.message) == (finished_at, "it broke")
    notes = store.run(reading.read_job("default", failed.key)).notes
    assert [(note.verb, note.actor) for note in notes] == [
        ("deleted", "tester"),
        ("restored", "tester"),
    ]


def test_a_replayed_retry_acts_once_even_if_the_job_failed_again(store):
    job = echo.enqueue()
    for _ in range(2):
        Holder(store).fail_all()
        assert change(store, "retry", job, action="0123456789abcdef").changed == [job.id]
    assert (job.refresh().state, job.attempts) == ("failure", 2)


def test_a_job_that_changed_since_it_was_seen_is_left_alone(store):
    job = echo.enqueue()
    seen_at = store.run(registry.now())
    Holder(store).fail_all()
    assert change(store, "delete", job, before=seen_at).unchanged == {job.id: "failure"}


def test_a_retry_can_change_the_time_and_the_payload(store):
    job = echo.enqueue("x" * 5000)
    Holder(store).fail_all()
    change(store, "retry", job, delay=3600 * 10**6, payload='[["fixed"],{}]')
    assert (job.refresh().state, job.args) == ("scheduled", ["fixed"])
    change(store, "retry", job)
    assert Holder(store).exchange(1).payloads == [b'[["fixed"],{}]']


def test_purging_leaves_nothing_of_the_jobs(store, redis_server):
    jobs = enqueue_many(echo.prepare("x" * size) for size in [10, 5000] * 300)
    holder = Holder(store)
    line = encode_update("info", "x" * 60_000, None, 1).decode()
    while keys := holder.claim():
        holder.exchange(reports=[Report(k, holder.records[k].started_at, 0, line) for k in keys])
        holder.succeed(*keys[::2], result=[1])
        holder.fail(*keys[1::2])
    change(store, "delete", *jobs[:10])
    assert len(change(store, "purge", *jobs).changed) == 600
    left = {key.rpartition(b":")[2] for key in redis_server.client.keys("*{default}*")}
    assert left - {b"figures"} == {b"control", b"tally"}


@pytest.mark.parametrize("part", ["payload", "result"])
def test_large_jobs_are_purged_a_few_at_a_time(store, redis_server, part):
    large = "x" * 900_000
    jobs = enqueue_many(echo.prepare(large if part == "payload" else "") for _ in range(40))
    holder = Holder(store)
    while keys := holder.claim():
        holder.succeed(*keys, result=large if part == "result" else None)
    redis_server.client.config_resetstat()
    assert len(change(store, "purge", *jobs).changed) == 40
    # Each script call asks for the time once.
    assert redis_server.client.info("commandstats")["cmdstat_time"]["calls"] == 3


def enforce_retention(store):
    while store.run(retention.enforce_retention(store.settings)):
        pass


def test_retention_keeps_the_newest_successes_and_every_failure(store, configure):
    enqueue_many(echo.prepare() for _ in range(30))
    Holder(store).fail_all()
    enqueue_many(echo.prepare() for _ in range(2500))
    Holder(store).succeed_all()
    newest = enqueue_many(echo.prepare() for _ in range(10))
    Holder(store).succeed_all()

    enforce_retention(configure(keep_finished_count=10))
    assert counts(store) == {"success": 2510, "failure": 30}, "all are under five minutes old"
    enforce_retention(configure(keep_finished_at_least=0))
    assert counts(store) == {"success": 10, "failure": 30}
    assert all(job.refresh().state == "success" for job in newest)
    assert store.run(summaries.summarize_queue("default")).expired["success"] == 2500
    enforce_retention(configure(keep_finished=0))
    assert counts(store) == {"failure": 30}


def test_deleted_jobs_stay_until_their_time_is_up(store, configure):
    change(store, "delete", echo.enqueue())
    enforce_retention(store)
    assert counts(store) == {"deleted": 1}
    enforce_retention(configure(keep_deleted=0))
    assert counts(store) == {}


def test_a_process_with_default_retention_follows_one_that_keeps_more(store, configure):
    def kept_by(process):
        return process.run(retention.with_others_raises(process.settings)).keep_finished_count

    assert kept_by(store) == 100_000
    assert kept_by(configure(keep_finished_count=500_000)) == 500_000
    assert kept_by(store) == 500_000
    assert kept_by(configure(keep_finished_count=10)) == 10
