import asyncio
import multiprocessing
import subprocess
import sys
from datetime import timedelta

import pytest

from queues import (
    ConfigurationError,
    InvalidArguments,
    InvalidInput,
    JobFailed,
    JobNotFound,
    aenqueue_many,
    aget_job,
    conf,
    enqueue_many,
    get_job,
    pause_queue,
    resume_queue,
    task,
)
from tests.support.holding import Holder, counts
from tests.support.programs import JOBSITE, ROOT, environment
from tests.support.tasks import aecho, echo, fail, talk


def test_a_job_from_enqueue_to_result(store, start_worker):
    job = echo.enqueue({"a": [1, None]})
    assert (job.state, job.task, job.attempts) == ("queued", "tests.support.tasks.echo", 0)
    start_worker()
    assert job.wait(timeout=10) == {"a": [1, None]}
    found = get_job(job.id)
    assert (found.state, found.result, found.error, found.attempts) == (
        "success",
        {"a": [1, None]},
        None,
        1,
    )
    assert found.enqueued_at <= found.started_at <= found.finished_at


def test_the_same_from_a_coroutine(store, start_worker):
    async def scenario():
        jobs = await asyncio.gather(*(aecho.aenqueue(n) for n in range(200)))
        jobs += await aenqueue_many([echo.prepare(200), talk.prepare()])
        results = [await job.await_result(10) for job in jobs]
        return results, await (await aget_job(jobs[-1].id)).aupdates()

    start_worker()
    for _ in range(2):
        results, updates = asyncio.run(scenario())
        assert results == [*range(201), None]
        assert updates[0].status == "started"


def test_waiting_raises_what_happened(store, start_worker):
    job = fail.enqueue(kind="bad-address", message="no such mailbox")
    with pytest.raises(TimeoutError, match="still queued"):
        job.wait(timeout=0.05)
    start_worker()
    with pytest.raises(JobFailed, match="no such mailbox") as failed:
        job.wait(timeout=10)
    assert (failed.value.kind, job.state, job.attempts) == ("bad-address", "failure", 1)

    later = echo.using(run_after=timedelta(hours=1)).enqueue()
    assert (later.cancel(), later.state, asyncio.run(later.acancel())) == (True, "cancelled", False)
    with pytest.raises(JobFailed, match="cancelled"):
        later.wait(timeout=10)


def test_one_bad_job_in_a_batch_stores_none(store):
    with pytest.raises(InvalidArguments):
        enqueue_many(echo.prepare(value) for value in [*range(2000), object()])
    with pytest.raises(InvalidInput, match="prepare"):
        enqueue_many([echo.prepare(1), 2])
    assert enqueue_many([]) == []
    assert counts(store) == {}


@pytest.mark.parametrize("job_id", ["default.0123456789abcd", "nonsense", None])
def test_a_missing_job(store, job_id):
    with pytest.raises(JobNotFound):
        get_job(job_id)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"queue_name": "a b"}, "queue name"),
        ({"name": ""}, "task name"),
        ({"name": "renamed"}, "cannot be named"),
        ({"priority": 101}, "priority"),
        ({"retries": -1}, "retries"),
        ({"timeout": 0}, "timeout"),
        ({"backoff": "soon"}, "backoff"),
        ({"queue": "mail"}, "no option 'queue'.*queue_name"),
        ({"takes_context": True}, "no parameter"),
    ],
)
def test_a_bad_declaration_is_refused(options, complaint):
    with pytest.raises(InvalidInput, match=complaint):
        task(**options)(lambda: None)


def test_a_task_can_still_be_called_and_using_leaves_it_unchanged():
    assert echo(3) == 3
    assert (echo.using(queue_name="other").queue_name, echo.queue_name) == ("other", "default")


def enqueue_some():
    for number in range(200):
        assert get_job(echo.enqueue(number).id).args == [number]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_producers_do_not_share_a_connection(store):
    enqueue_some()
    children = [multiprocessing.get_context("fork").Process(target=enqueue_some) for _ in range(2)]
    for child in children:
        child.start()
    enqueue_some()
    for child in children:
        child.join()
    assert counts(store) == {"queued": 800}


SCRIPT = """
import sys
from queues import task

@task
def double(number: int) -> int:
    return 2 * number

if __name__ == "__main__":
    print(double.name, double.enqueue(21).wait(timeout=20), "django" in sys.modules)
"""


def test_a_plain_script_needs_no_django_and_names_its_tasks_as_a_worker_does(store, run, tmp_path):
    (tmp_path / "sums.py").write_text(SCRIPT)
    env = environment(JOBSITE_REDIS_URL=store.settings.redis_url)
    run(*JOBSITE, "worker", "--import", "sums.py", cwd=tmp_path, env=env)
    run(sys.executable, "sums.py", cwd=tmp_path, env=env).expect("sums.double 42 False")


def test_declaring_a_task_imports_no_large_library(run):
    code = (
        "import sys, queues; queues.task(lambda: 1, name='one');"
        "print('imported:', {'django', 'redis', 'asyncio', 'httpx'} & set(sys.modules))"
    )
    run(sys.executable, "-c", code).expect(r"imported: set\(\)")


TYPED = """
from queues import Context, task

@task(takes_context=True, retries=1)
def send(context: Context, user_id: int) -> None: ...

@task
async def fetch(url: str) -> str:
    return url

send.using(priority=1).enqueue(42)
send.enqueue("42")
fetch.prepare(uri="x")
"""


def test_type_checkers_see_a_tasks_signature(tmp_path):
    (tmp_path / "typed.py").write_text(TYPED)
    command = [sys.executable, "-m", "mypy", "--no-error-summary", tmp_path / "typed.py"]
    report = subprocess.run(
        command, cwd=ROOT, capture_output=True, text=True, env=environment()
    ).stdout
    assert [line.split(":")[1] for line in report.splitlines() if ": error:" in line] == [
        "12",
        "13",
    ]


def test_settings_come_from_django_then_the_environment(configure, settings):
    configure(lease=" 12 ", prefix="from-env", imports="a, b")
    settings.JOBSITE = {"PREFIX": "from-django", "KEEP_DELETED": timedelta(hours=1)}
    found = conf.settings()
    assert (found.lease, found.prefix, found.imports, found.keep_deleted) == (
        12,
        "from-django",
        ("a", "b"),
        3600,
    )


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({"REDIS_URI": "x"}, "Did you mean REDIS_URL"),
        ({"LEASE": "soon"}, "LEASE"),
        ({"STORE_TIMEOUT": "inf"}, "STORE_TIMEOUT"),
    ],
)
def test_a_wrong_setting_is_named(given, complaint):
    with pytest.raises(ConfigurationError, match=complaint):
        conf.load(given)


def test_a_job_is_retried_and_deleted_from_python(store):
    job = echo.enqueue()
    assert not job.retry()
    Holder(store).fail_all()
    assert (job.retry(), job.state) == (True, "queued")
    assert (asyncio.run(job.adelete()), job.delete()) == (True, False)
    with pytest.raises(JobNotFound, match="was deleted"):
        job.refresh()


def test_a_queue_is_paused_and_resumed_from_python(store):
    job = echo.enqueue()
    with pytest.raises(InvalidInput, match="in the future"):
        pause_queue("default", until=timedelta())
    pause_queue("default", reason="Migration")
    assert Holder(store).claim() == []
    resume_queue("default")
    assert Holder(store).claim() == [job.key]
