import json
import os
from datetime import datetime, timedelta

import django
import pytest
from asgiref.sync import async_to_sync
from django.db import transaction
from django.utils import timezone

from queues import InvalidArguments, get_job
from queues.core.options import JobTemplate
from queues.declaring import known_tasks
from queues.enqueueing import submit
from queues.store import changing
from tests.support.tasks import echo, noted

if django.VERSION < (6,):
    pytest.skip("django.tasks came with Django 6", allow_module_level=True)

from django.tasks import default_task_backend, task
from django.tasks.exceptions import InvalidTask, TaskResultDoesNotExist, TaskResultMismatch
from django.tasks.signals import task_enqueued

from queues.backend import Backend
from tests.fitting import django_tasks
from tests.fitting.django_tasks import add, describe, divide, usually_immediate


@pytest.fixture
def work(store, start_worker, folder, monkeypatch):
    def work():
        monkeypatch.setenv("LEDGER", folder)
        worker = start_worker("--burst", "--import", "tests.fitting.django_tasks")
        assert worker.wait() == 0
        return worker

    return work


def refreshed(result):
    result.refresh()
    return result


def test_a_worker_runs_tasks_with_results_context_and_signals(work, folder):
    flags = [name for name in dir(Backend) if name.startswith("supports_")]
    assert all(getattr(default_task_backend, name) for name in flags)
    added, failed = add.enqueue((1,), b=[2]), divide.enqueue(0)
    described = async_to_sync(describe.aenqueue)(b"text")
    assert (added.status, added.attempts, added.started_at) == ("READY", 0, None)
    worker = work()

    added = add.get_result(added.id)
    assert (added.status, added.return_value, added.attempts) == ("SUCCESSFUL", [1, 2], 1)
    assert (added.args, added.kwargs, added.errors) == ([[1]], {"b": [2]}, [])
    assert added.enqueued_at <= added.started_at == added.last_attempted_at <= added.finished_at
    assert get_job(added.id).task == "tests.fitting.django_tasks.add"
    async_to_sync(described.arefresh)()
    assert described.return_value == [described.id, "RUNNING", 1, ["text"], "bytes"]
    (error,) = refreshed(failed).errors
    assert (failed.status, error.exception_class) == ("FAILED", ZeroDivisionError)
    assert "in divide" in error.traceback
    assert worker.output.count("ZeroDivisionError") == 1
    assert get_job(failed.id).updates == []

    entries = [json.loads(line) for line in noted(folder)]
    for result in (added, described, failed):
        raised = "ZeroDivisionError('division by zero')" if result is failed else "None"
        assert [entry[1:] for entry in entries if entry[0] == result.id] == [
            ["started", "Backend", "RUNNING", "None"],
            ["finished", "Backend", result.status, raised],
        ]


def test_only_declared_tasks_run_whichever_backend_they_name(work, configure):
    configure(unknown_task_patience=0)
    (forged,) = submit([JobTemplate(f"{django_tasks.__name__}.undeclared", "q").prepare("[[],{}]")])
    sent = usually_immediate.using(backend="default").enqueue()
    work()
    assert forged.refresh().error.kind == "unknown-task"
    assert refreshed(sent).return_value != os.getpid()


def test_priority_queue_and_run_after_reach_the_job(jobs, settings):
    due = timezone.now() + timedelta(hours=1)
    result = add.using(priority=-7, queue_name="other", run_after=due).enqueue(1)
    job = jobs.assert_enqueued(add, a=1)
    assert (job.priority, job.queue_name, job.run_after) == (-7, "other", due)
    again = default_task_backend.get_result(result.id)
    assert (again.status, again.task.priority, again.task.queue_name) == ("READY", -7, "other")
    assert jobs.perform(result) == result.return_value == 1
    settings.USE_TZ, settings.TIME_ZONE = False, "Asia/Tokyo"
    naive = add.using(run_after=datetime.fromisoformat("2100-01-01T09:00")).enqueue(1)
    assert get_job(naive.id).run_after == datetime.fromisoformat("2100-01-01T00:00Z")
    assert naive.enqueued_at.tzinfo is None


@pytest.mark.skipif(django.VERSION < (6, 1), reason="@task passes options on from 6.1")
def test_retries_add_up_to_one_result(jobs, caplog):
    def copy_of_divide(context, by):
        return len(context.task_result.errors) / (by + context.attempt - 1)

    copy_of_divide.__qualname__ = "copy_of_divide"
    retried = task(retries=2, backoff=60, takes_context=True)(copy_of_divide)
    result = retried.enqueue(0)
    with pytest.raises(ZeroDivisionError):
        jobs.perform(result)
    assert (result.status, result.attempts, len(result.errors)) == ("READY", 1, 1)
    assert jobs.perform(result) == 1
    assert (result.attempts, len(result.errors)) == (2, 1)
    assert result.started_at < result.last_attempted_at
    assert [entry.levelname for entry in caplog.records if entry.exc_info] == ["WARNING"]


def test_the_backends_options_are_checked_and_are_the_tasks_defaults():
    def with_defaults():
        pass

    with_defaults.__qualname__ = "with_defaults"
    backend = Backend("other", {"OPTIONS": {"RETRIES": 4, "REDIS_URL": "x"}})
    backend.adopt(task(backend="immediate")(with_defaults))
    assert known_tasks[f"{__name__}.with_defaults"].spec.policy.retries == 4
    assert ["REDIS_URL" in problem.msg for problem in backend.check()] == [True]


def test_a_cancelled_job_has_failed(store):
    job = get_job(add.enqueue(1).id)
    store.run(changing.change_jobs(changing.Change("cancel"), [(job.queue_name, job.key)]))
    result = add.get_result(job.id)
    assert result.status == "FAILED"
    assert issubclass(result.errors[0].exception_class, Exception)


def test_bad_input_is_refused_at_the_call(jobs):
    for value in (timezone.now(), float("nan"), {1: 2}):
        with pytest.raises(InvalidArguments, match="argument b"):
            add.enqueue(1, value)
    with pytest.raises(InvalidTask, match="is not a queue name"):
        add.using(queue_name="no spaces")
    jobs.assert_not_enqueued()
    for result_id in ("nonsense", "default.00000000000000", echo.enqueue().id):
        with pytest.raises(TaskResultDoesNotExist):
            add.get_result(result_id)
    with pytest.raises(TaskResultMismatch):
        divide.get_result(add.enqueue(1).id)


@pytest.mark.django_db(transaction=True)
def test_enqueueing_is_signalled_and_waits_for_the_commit(jobs):
    heard = []

    def receiver(sender, task_result, **_):
        heard.append((sender, task_result))

    task_enqueued.connect(receiver)
    with transaction.atomic():
        result = add.enqueue(1)
        jobs.assert_not_enqueued()
    assert heard == [(Backend, result)]
    assert jobs.assert_enqueued(add).id == result.id
