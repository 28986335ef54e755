import time

import msgspec
import pytest

from queues import InvalidArguments, InvalidInput, schedule, task, unschedule
from queues.core.recurrence import Recurrence
from queues.core.schedules import Schedule
from queues.store import registry, schedules
from tests.support import tasks
from tests.support.holding import Holder, counts, find_all
from tests.support.programs import JOBSITE, environment
from tests.support.tasks import noted, release
from tests.support.waiting import eventually


def stored(store, name):
    return store.run(schedules.find_schedule(name))


def test_many_workers_make_one_job_per_tick(store, start_worker):
    for _ in range(3):
        start_worker()
    schedule("often", tasks.echo.prepare(1), cron="* * * * * *", overlap=True)
    eventually(lambda: counts(store).get("success", 0) >= 3)
    assert unschedule("often")
    seconds = [job.record.enqueued_at // 10**6 for job in find_all(store)]
    assert len(seconds) == len(set(seconds))
    assert not unschedule("often")


def test_ticks_are_skipped_only_while_the_last_job_is_unfinished(store, start_worker, folder):
    start_worker()
    schedule("slow", tasks.hold.prepare(folder), every=1)
    eventually(lambda: stored(store, "slow").skipped)
    assert len(noted(folder)) == 1
    release(folder)
    eventually(lambda: len(stored(store, "slow").recent) == 2)


def tick_when_due(store, found):
    now = eventually(lambda: (now := store.run(registry.now())) >= found.next_at and now)
    return store.run(
        schedules.tick([schedules.Tick(found.schedule, found.digest, found.next_at)], now)
    )


def test_a_tick_counts_once_and_never_early_or_while_paused(store):
    schedule("hourly", tasks.echo.prepare(), cron="0 0 1 1 *")
    early = stored(store, "hourly")
    store.run(
        schedules.tick([schedules.Tick(early.schedule, early.digest, early.next_at)], early.next_at)
    )
    schedule("often", tasks.echo.prepare(), every=1, overlap=True)
    found = stored(store, "often")
    store.run(schedules.set_paused(found.schedule, True))
    tick_when_due(store, found)
    assert counts(store) == {}

    store.run(schedules.set_paused(found.schedule, False))
    found = stored(store, "often")
    for _ in range(2):
        tick_when_due(store, found)
        Holder(store).succeed_all()
    assert counts(store) == {"success": 1}
    assert store.run(schedules.run_now(early.schedule)) == stored(store, "hourly").recent[0]


def test_missed_ticks_make_one_job(store):
    schedule("often", tasks.echo.prepare(), every=1, overlap=True)
    found = stored(store, "often")
    eventually(lambda: store.run(registry.now()) > found.next_at + 2 * 10**6)
    (next_at,) = tick_when_due(store, found)
    assert next_at >= found.next_at + 3 * 10**6
    assert counts(store) == {"queued": 1}


def test_saving_under_the_same_name_replaces_a_schedule_even_in_another_queue(store):
    schedule(" nightly  report", tasks.echo.prepare(1), cron="@daily")
    schedule("nightly report", tasks.echo.using(queue_name="other").prepare(2), cron="@daily")
    assert [each.queue for each in store.run(schedules.Catalogue().listed())] == ["other"]


def test_during_a_rolling_deploy_the_newer_version_holds(store):
    old = Schedule(
        "report", "default", "report", "[[],{}]", Recurrence.checked("@daily"), in_code=True
    )
    new = msgspec.structs.replace(old, recurrence=Recurrence.checked("@hourly"))
    for declared, expected in ((old, old), (new, new), (old, new), (new, new), (old, new)):
        store.run(schedules.declare_schedules([declared]))
        assert stored(store, "report").schedule == expected
    with pytest.raises(InvalidInput, match="declared in code"):
        unschedule("report")
    with pytest.raises(InvalidInput, match="declared in code"):
        schedule("report", tasks.echo.prepare(), every=5)


def test_a_schedule_stops_when_it_is_removed_from_the_code(store, run, tmp_path):
    env = environment(
        JOBSITE_REDIS_URL=store.settings.redis_url, JOBSITE_PREFIX=store.settings.prefix
    )
    source = "from queues import task\n\n@task({})\ndef beat(): ...\n"
    (tmp_path / "clock.py").write_text(source.format("every=1"))
    worker = run(*JOBSITE, "worker", "--import", "clock", cwd=tmp_path, env=env)
    eventually(lambda: counts(store).get("success"))
    worker.stop()
    before = stored(store, "clock.beat").recent

    (tmp_path / "clock.py").write_text(source.format(""))
    run(*JOBSITE, "worker", "--import", "clock", cwd=tmp_path, env=env).expect("is ready")
    schedule("witness", tasks.echo.using(queue_name="other").prepare(), every=1, overlap=True)
    eventually(lambda: len(stored(store, "witness").recent) == 2)
    assert stored(store, "clock.beat").recent == before
    assert stored(store, "clock.beat").is_orphaned(time.time_ns() // 1000 + 30 * 10**6)


def test_a_reload_takes_up_a_schedule_that_was_added_to_the_code(store, run, tmp_path):
    env = environment(
        JOBSITE_REDIS_URL=store.settings.redis_url, JOBSITE_PREFIX=store.settings.prefix
    )
    (tmp_path / "clock.py").write_text("from queues import task\n")
    run(*JOBSITE, "worker", "--import", "clock", "--reload", cwd=tmp_path, env=env).expect(
        "is ready"
    )
    (tmp_path / "clock.py").write_text(
        "from queues import task\n\n@task(every=1)\ndef beat(): ...\n"
    )
    eventually(lambda: counts(store).get("success") and store.run(registry.task("clock.beat")))


def test_a_recurring_task_cannot_need_arguments():
    with pytest.raises(InvalidArguments, match="missing"):
        task(name="needy", cron="@daily")(lambda user: None)


def test_listing_again_reads_only_the_queues_that_changed(store, monkeypatch):
    def names():
        return [each.name for each in store.run(catalogue.listed())]

    def decode(spec, decode=schedules._decode_schedule):
        decoded.append(spec)
        return decode(spec)

    catalogue, decoded = schedules.Catalogue(), []
    for name, queue in (("a", "one"), ("B", "two"), ("c", "one")):
        schedule(name, tasks.echo.using(queue_name=queue).prepare(), cron="@daily")
    assert names() == ["a", "B", "c"]
    listed = store.run(catalogue.listed())
    unschedule("B")
    schedule("D", tasks.echo.using(queue_name="two").prepare(), cron="@daily")
    monkeypatch.setattr(schedules, "_decode_schedule", decode)
    assert names() == names() == ["a", "c", "D"]
    assert len(decoded) == 1
    found = store.run(schedules.read_listed(listed[::-1]))
    assert [each.schedule.name for each in found] == ["c", "a"]


def test_a_task_in_place_of_a_prepared_job_is_refused(store):
    with pytest.raises(InvalidInput, match=r"task\.prepare\(...\) returns, not Task"):
        schedule("nightly", tasks.echo, cron="@daily")


@pytest.mark.parametrize("unique", [True, "all shops"])
def test_a_schedules_jobs_keep_to_their_unique_key(store, unique):
    once = tasks.echo.using(unique=unique)
    schedule("often", once.prepare(1), every=1, overlap=True)
    by_hand = once.enqueue(1)
    tick_when_due(store, stored(store, "often"))
    assert stored(store, "often").skipped == 1
    assert store.run(schedules.run_now(stored(store, "often").schedule)) == by_hand.id
    assert counts(store) == {"queued": 1}

    Holder(store).succeed_all()
    tick_when_due(store, stored(store, "often"))
    assert [once.enqueue(1).id] == stored(store, "often").recent
    assert counts(store) == {"queued": 1, "success": 1}
