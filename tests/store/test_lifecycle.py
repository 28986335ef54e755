import random
import time
from datetime import UTC, datetime, timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from queues import enqueue_many, get_job
from queues.core import failures
from queues.core.options import Backoff, Policy
from queues.core.outcomes import Report
from queues.core.updates import encode_update
from queues.store import changing, history, reading, summaries, working
from queues.store.enqueueing import enqueue
from tests.support.holding import Holder, change, counts
from tests.support.tasks import aecho, echo
from tests.support.waiting import eventually


@settings(max_examples=30)
@given(
    st.lists(st.lists(st.sampled_from([-100, 0, 0, 1, 100]), min_size=1, max_size=20), max_size=6)
)
def test_jobs_come_by_priority_then_first_in_first_out(store, batches):
    jobs = []
    for priorities in batches:
        jobs += enqueue_many(echo.using(priority=each).prepare() for each in priorities)
    holder = Holder(store)
    claimed = holder.claim(7) + holder.claim()
    assert claimed == [job.key for job in sorted(jobs, key=lambda job: -job.priority)]


def test_a_large_batch_keeps_its_order_across_calls(store):
    jobs = enqueue_many((echo if n % 7 else aecho).prepare(n) for n in range(2300))
    holder = Holder(store)
    assert [key for _ in range(5) for key in holder.claim()] == [job.key for job in jobs]


def test_a_batch_of_every_sort_keeps_each_jobs_arguments_and_each_queues_order(store):
    chance = random.Random(1)
    texts = [f"{n}é" * chance.choice([1] * 20 + [400, 20_000]) for n in range(3000)]
    jobs = enqueue_many(
        echo.using(
            queue_name=chance.choice("ab"),
            retries=chance.choice([None, None, 3]),
            unique=chance.random() < 0.1,
        ).prepare(text)
        for text in texts
    )
    assert [get_job(job.id).args for job in jobs] == [[text] for text in texts]
    for queue in "ab":
        claims = iter(Holder(store, queue=queue).claim, [])
        assert [key for keys in claims for key in keys] == [
            job.key for job in jobs if job.queue_name == queue
        ]


def test_a_delayed_job_is_never_early(store):
    due = datetime.now(UTC) + timedelta(seconds=1)
    jobs = [echo.using(run_after=due).enqueue(n) for n in range(5)]
    holder = Holder(store)
    assert 0 < holder.exchange(1).wake_in <= 1
    assert counts(store) == {"scheduled": 5}
    assert eventually(holder.claim) == [job.key for job in jobs]
    assert jobs[0].refresh().started_at >= due


def test_replaying_an_enqueue_stores_one_job_even_after_it_ran(store):
    prepared, keys = [echo.prepare(1)], ["0123456789abcd"]
    store.run(enqueue(prepared, keys))
    Holder(store).succeed_all()
    store.run(enqueue(prepared, keys))
    assert counts(store) == {"success": 1}


def test_replaying_an_outcome_or_a_report_changes_nothing(store):
    job = echo.enqueue()
    holder = Holder(store)
    (key,) = holder.claim()
    line = encode_update("info", "once", None, 1).decode()
    for _ in range(2):
        holder.exchange(reports=[Report(key, holder.records[key].started_at, 0, line)])
    for _ in range(2):
        assert holder.fail(key, policy=Policy(retries=1)) == []
    assert [update.status for update in job.updates] == ["once"]
    assert (job.refresh().state, job.attempts) == ("scheduled", 1)
    assert store.run(history.task_figures("default"))[echo.name]["retry"] == 1


def test_a_holder_that_claims_once_gets_the_same_jobs_on_a_replay(store):
    enqueue_many(echo.prepare(n) for n in range(4))
    first, again = (Holder(store).exchange(2, claims_once=True) for _ in range(2))
    assert sorted(zip(*first[-3:], strict=True)) == sorted(zip(*again[-3:], strict=True))
    assert counts(store) == {"queued": 2, "running": 2}


def test_a_claim_stops_at_the_first_job_that_there_is_no_room_for(store):
    jobs = enqueue_many(each.prepare() for each in (aecho, echo, aecho, echo, aecho))
    reply = Holder(store).exchange(9, thread_room=1, loop_room=8, loop_tasks=f" {aecho.name} ")
    assert (reply.keys, reply.more) == ([job.key for job in jobs[:3]], True)


def test_an_ended_lease_passes_the_job_on_and_the_old_holder_is_refused(store):
    job = echo.enqueue()
    old, new = Holder(store, "old/1", lease=0.05), Holder(store, "new/1")
    (key,) = old.claim()
    assert eventually(new.claim) == [key]
    assert old.succeed(key, result="stale") == [key]
    assert store.run(working.renew("default", [old.name], 30)) == 0
    assert new.succeed(key, result="fresh") == []
    detail = store.run(reading.read_job("default", key))
    assert [(end.outcome, end.holder) for end in detail.attempt_ends] == [
        ("lost", "old/1"),
        ("success", "new/1"),
    ]
    assert (job.refresh().result, job.error) == ("fresh", None)


def test_a_renewed_lease_outlasts_its_first_end(store):
    echo.enqueue()
    holder = Holder(store, lease=0.2)
    holder.claim()
    assert store.run(working.renew("default", [holder.name], 30)) == 1
    assert Holder(store, "other/1").exchange(1).wake_in > 29


def test_a_job_is_delivered_five_times_and_then_filed_as_lost(store):
    job = echo.enqueue()
    for number in range(5):
        eventually(Holder(store, f"gone/{number}", lease=0.001).claim)
    eventually(lambda: Holder(store).claim() or job.refresh().is_finished)
    assert (job.state, job.attempts, job.error.kind) == ("failure", 5, "lost")


def test_a_released_job_keeps_its_place_and_pays_nothing(store):
    first, _ = enqueue_many(echo.prepare(n) for n in range(2))
    holder = Holder(store)
    holder.exchange(outcomes=[holder.outcome(key, "release") for key in holder.claim(1)])
    assert (first.refresh().state, first.attempts) == ("queued", 0)
    assert holder.claim(1) == [first.key]


def test_retries_wait_and_run_out_and_an_operator_grants_them_afresh(store):
    job = echo.enqueue()
    holder, policy = Holder(store), Policy(retries=2, backoff=Backoff.fixed(0.03))
    for round in (1, 2):
        started = time.monotonic()
        for _ in range(3):
            holder.fail(*eventually(holder.claim), policy=policy)
        assert time.monotonic() - started >= 0.06
        assert (job.refresh().state, job.attempts) == ("failure", 3 * round)
        assert change(store, "retry", job).changed == [job.id]


def test_a_paused_queue_accepts_jobs_and_hands_out_none(store):
    store.run(changing.pause_queue("default", "ann", "deploy"))
    job = echo.enqueue()
    assert Holder(store).claim() == []
    assert store.run(summaries.summarize_queue("default")).pause[:2] == ("ann", "deploy")
    store.run(changing.resume_queue("default"))
    assert Holder(store).claim() == [job.key]


def test_a_pause_ends_by_itself(store):
    job = echo.enqueue()
    store.run(changing.pause_queue("default", "ann", "", time.time_ns() // 1000 + 1_000_000))
    assert 0 < Holder(store).exchange(1).wake_in <= 1
    assert eventually(Holder(store).claim) == [job.key]


def test_a_large_payload_is_previewed_in_lists_and_whole_everywhere_else(store):
    value = {"id": 5, "text": "é" * 500_000}
    job = echo.enqueue(value)
    (row,) = store.run(reading.read_rows("default", [job.key]))
    assert len(row.raw_payload) < 300
    assert row.payload.args[0]["id"] == 5
    assert get_job(job.id).args == [value]
    assert len(Holder(store).exchange(1).payloads[0]) > 1_000_000


def test_a_log_reads_back_whole_and_from_any_offset(store):
    job = echo.enqueue()
    holder = Holder(store)
    (key,) = holder.claim()
    lines = [encode_update("info", f"{n} " + "é" * (n * 37 % 3000), None, 1) for n in range(400)]
    token = holder.records[key].started_at
    holder.exchange(reports=[Report(key, token, -1, line.decode()) for line in lines])
    assert [int(update.status.split()[0]) for update in job.updates] == list(range(400))
    size = sum(map(len, lines))
    tail = store.run(reading.read_log("default", key, size - len(lines[-1]) - 5))
    assert (len(tail.updates), tail.end, tail.size) == (1, size, size)


def test_a_damaged_record_does_not_hold_up_the_queue(store, redis_server):
    broken, sound = enqueue_many(echo.prepare(n) for n in range(2))
    redis_server.client.hset(
        f"{store.settings.prefix}:{{default}}:records", broken.key, b"\xc1junk"
    )
    assert Holder(store).claim() == [sound.key]
    assert broken.refresh().state == "failure"


def test_figures_add_up_across_a_change_of_minute(store, redis_server):
    enqueue_many(echo.prepare() for _ in range(5))
    holder = Holder(store)
    holder.succeed(*holder.claim(3))
    redis_server.client.hincrby(f"{store.settings.prefix}:{{default}}:tally", "minute", -2)
    holder.fail(*holder.claim(), error=failures.LOST_ERROR)
    minutes = [
        each for each in store.run(history.queue_history("default", "minute", 5)).values() if each
    ]
    assert [(each["success"], each["failure"]) for each in minutes] == [(3, 0), (0, 2)]
    for step in ("minute", "hour", "day", None):
        figures = store.run(history.task_figures("default", step, 5 if step else 1))[echo.name]
        assert (figures["success"], figures["failure"], figures["run"]) == (3, 2, 5000)
    assert (
        sum(
            day["success"] for day in store.run(history.queue_history("default", "day", 2)).values()
        )
        == 3
    )
