import os
from datetime import timedelta
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from django.contrib.auth.models import User
from django.db import connection

from queues import JobFailed, enqueue_many, task
from queues.core import limits
from queues.store import registry
from tests.support import tasks
from tests.support.holding import counts
from tests.support.programs import JOBSITE
from tests.support.tasks import noted, release
from tests.support.waiting import eventually


def failure_of(job):
    with pytest.raises(JobFailed) as failed:
        job.wait(timeout=30)
    return failed.value.error


def test_a_burst_runs_each_job_once_and_exits(store, start_worker, folder):
    kinds = (tasks.record, tasks.arecord)
    enqueue_many(
        kinds[n % 3 == 0].using(queue_name=f"q{n % 20}").prepare(folder, n) for n in range(3000)
    )
    tasks.echo.using(run_after=timedelta(hours=1)).enqueue()
    worker = start_worker("--burst", "--processes", "2")
    assert worker.wait() == 0
    assert sorted(map(int, noted(folder))) == list(range(3000))
    assert len(worker.output.splitlines()) < 150, "a busy worker sums up"


def test_threads_and_concurrency_are_bounds_of_their_own(store, start_worker, folder):
    start_worker("--threads", "2", "--concurrency", "3")
    jobs = enqueue_many(tasks.hold.using(queue_name="a").prepare(folder, "def") for _ in range(5))
    jobs += enqueue_many(
        tasks.ahold.using(queue_name="b").prepare(folder, "async") for _ in range(5)
    )
    eventually(lambda: len(noted(folder)) >= 5)
    (info,) = eventually(
        lambda: [w for w in store.run(registry.workers()) if w.busy_async and w.busy_threads]
    )
    assert (info.busy_threads, info.busy_async) == (2, 3)
    assert sorted(noted(folder)) == ["async"] * 3 + ["def"] * 2
    assert (counts(store, "a"), counts(store, "b")) == (
        {"running": 2, "queued": 3},
        {"running": 3, "queued": 2},
    )
    release(folder)
    assert all(job.wait(10) for job in jobs)


def test_jobs_fetched_ahead_go_back_when_a_slow_one_blocks_them(store, start_worker, folder):
    enqueue_many(tasks.echo.prepare() for _ in range(2000))
    tasks.hold.enqueue(folder)
    behind = enqueue_many(tasks.echo.prepare() for _ in range(500))
    start_worker("--threads", "1")
    eventually(lambda: counts(store) == {"success": 2000, "running": 1, "queued": 500})
    assert start_worker("--burst").wait() == 0
    assert {(job.refresh().state, job.attempts) for job in behind} == {("success", 1)}


def test_queues_take_turns(store, start_worker, folder):
    for queue, count in (("big", 300), ("small", 10)):
        enqueue_many(
            tasks.record.using(queue_name=queue).prepare(folder, queue, 0.003) for _ in range(count)
        )
    start_worker("--burst", "--threads", "1").wait()
    assert noted(folder)[:40].count("small") == 10


def test_a_worker_keeps_to_the_queues_it_was_given(store, start_worker):
    for queue in ("mine", "other", "yerbie:x"):
        tasks.echo.using(queue_name=queue).enqueue()
    start_worker("mine", "--burst").wait()
    assert (counts(store, "mine"), counts(store, "other")) == ({"success": 1}, {"queued": 1})
    start_worker("--burst").wait()
    assert (counts(store, "other"), counts(store, "yerbie:x")) == ({"success": 1}, {"queued": 1})


def test_a_job_is_retried_only_if_it_asks(store, start_worker):
    worker = start_worker()
    plain, patient = (
        tasks.fail.enqueue(times=1),
        tasks.fail.using(retries=2, backoff=0.01).enqueue(times=2),
    )
    error = failure_of(plain)
    assert (error.type, error.message, error.kind, plain.attempts) == (
        "ValueError",
        "it broke",
        None,
        1,
    )
    assert "in fail" in error.traceback
    assert "queues/worker" not in error.traceback
    assert patient.wait(10) == 3
    worker.expect(rf"failure +tests.support.tasks.fail +{plain.id}.*ValueError: it broke")


def test_a_task_can_call_a_failure_final(store, start_worker):
    start_worker()
    job = tasks.give_up.enqueue()
    assert (failure_of(job).kind, job.attempts) == ("bad-address", 1)


def test_updates_and_progress_arrive_while_the_job_runs(store, start_worker, folder):
    start_worker()
    job = tasks.talk.enqueue(folder)
    eventually(lambda: job.refresh().progress == 0.5)
    assert job.state == "running"
    assert [(update.level, update.status, update.data) for update in job.updates] == [
        ("info", "started", {"user": 7}),
        ("warning", "from logging", {"order": 3}),
    ]


def test_debug_updates_are_kept_when_asked_for(store, start_worker, monkeypatch):
    monkeypatch.setenv("OADA_JOBS_LOGGING", "debug")
    job = tasks.talk.enqueue()
    start_worker("--burst").wait()
    assert job.updates[0].level == "debug"


def test_jobs_that_interleave_keep_their_own_logs(store, start_worker):
    jobs = enqueue_many(tasks.atalk.prepare(f"job {n}") for n in range(20))
    start_worker("--burst").wait()
    assert [[update.status for update in job.updates] for job in jobs] == [
        [f"job {n}"] * 3 for n in range(20)
    ]


def test_an_endless_log_is_cut_with_a_marker(store, start_worker):
    job = tasks.flood.enqueue(100_000)
    start_worker("--burst").wait()
    *kept, marker = job.updates
    assert [update.data["number"] for update in kept] == list(range(len(kept)))
    assert "log is cut" in marker.status
    assert job.refresh().state == "success"


def test_whatever_a_task_returns_or_raises_is_recorded(store, configure, start_worker):
    configure(max_result=10_000)
    start_worker()
    for how in ("nan", "object", "loop", "huge"):
        job = tasks.misbehave.using(retries=3).enqueue(how)
        assert (failure_of(job).kind, job.attempts) == ("bad-result", 1)
    raised = {
        how: failure_of(tasks.misbehave.enqueue(how))
        for how in ("exit", "interrupt", "unprintable", "surrogate", "long")
    }
    assert [error.type for error in raised.values()] == [
        "SystemExit",
        "KeyboardInterrupt",
        "Unprintable",
        "ValueError",
        "ValueError",
    ]
    assert "characters cut" in raised["long"].message
    assert len(raised["long"].traceback) < limits.TRACEBACK + 100


def test_a_damaged_payload_fails_once(store, start_worker, redis_server):
    job = tasks.echo.using(retries=3).enqueue()
    redis_server.client.hset(f"{store.settings.prefix}:{{default}}:payloads", job.key, b"\xff{")
    start_worker()
    assert (failure_of(job).kind, job.attempts) == ("bad-payload", 1)


@task
def only_here(): ...


def test_an_unknown_task_is_put_back_for_a_while_and_then_failed(store, configure, start_worker):
    configure(unknown_task_patience=0.5)
    job = only_here.enqueue()
    start_worker()
    eventually(lambda: job.refresh().state == "scheduled")
    assert job.attempts == 0
    assert failure_of(job).kind == "unknown-task"


def test_jobs_of_a_renamed_task_still_run(store, start_worker):
    from queues.core.options import JobTemplate, PreparedJob

    (job,) = enqueue_many([PreparedJob(JobTemplate("old.name", "default"), "[[],{}]")])
    start_worker()
    assert job.wait(10) == "found"


def test_an_isolated_task_gets_a_process_of_its_own(store, start_worker):
    start_worker()
    job = tasks.isolated.enqueue()
    assert job.wait(20) not in (tasks.process_id.enqueue().wait(10), os.getpid())
    assert [update.status for update in job.updates] == ["on my own"]


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize(
    "count_users", [tasks.count_users, tasks.acount_users], ids=["def", "async"]
)
def test_a_dropped_database_connection_does_not_reach_the_next_job(
    store, start_worker, monkeypatch, count_users
):
    monkeypatch.setenv("TEST_DATABASE", connection.settings_dict["NAME"])
    User.objects.create(username="one")
    start_worker("--threads", "1")
    assert [count_users.enqueue().wait(10) for _ in range(3)] == [1, 1, 1]


@pytest.mark.parametrize(
    ("source", "complaint"), [(None, "no such module in"), ("1 / 0", "ZeroDivisionError")]
)
def test_a_module_that_cannot_be_imported_stops_the_worker(
    store, run, tmp_path, source, complaint, monkeypatch
):
    monkeypatch.delenv("DJANGO_SETTINGS_MODULE")
    if source:
        (tmp_path / "shop.py").write_text(source)
    worker = run(*JOBSITE, "worker", "--import", "shop", "--processes", "2", cwd=tmp_path)
    assert worker.wait() == 1
    assert complaint in worker.output
    assert "supervisor.py" not in worker.output


def test_a_runner_is_a_fresh_interpreter_and_its_jobs_can_use_http(store, start_worker):
    worker = start_worker()
    with HTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as server:
        job = tasks.fetch.enqueue(f"http://127.0.0.1:{server.server_port}/")
        server.handle_request()
    assert job.wait(10) == 200
    assert worker.children("-m queues.worker.runner") == [tasks.process_id.enqueue().wait(10)]
