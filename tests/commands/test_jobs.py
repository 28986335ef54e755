import io
import json
import os
import pty
import signal
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
from django.core.management import call_command
from rich.text import Text

from queues import enqueue_many, get_job, schedule, task
from queues.actions import bulk
from queues.core import failures
from queues.core.masking import MASK
from queues.core.options import Policy
from queues.models import Action
from tests.support import tasks
from tests.support.holding import Holder, counts
from tests.support.programs import JOBSITE, ROOT, environment
from tests.support.waiting import eventually


@task(name="shop.ship")
def ship(order: int, postcode: str, extras=None): ...


@task(name="shop.clean_up")
def clean_up(dry_run: bool = True, older_than: float | None = 1): ...


@task(takes_context=True)
def narrate(context, folder):
    context.log.info("before", {"token": "hunter2"})
    tasks.hold(folder)
    context.log.warning("after")
    raise ValueError("it broke")


def fail(store, count):
    jobs = enqueue_many(tasks.echo.prepare({"customer_id": n}) for n in range(count))
    Holder(store).fail_all()
    return jobs


def test_a_list_searches_pages_and_masks(jobs, store):
    failed = fail(store, 5)
    tasks.echo.enqueue({"password": "hunter2"})
    first = jobs("list", "STATE:failed", "--json", "queue:default", "-n", 3).json
    rest = jobs("list", "state:failure", "--json", "--cursor", first["next"]).json
    assert sorted(job["id"] for job in first["items"] + rest["items"]) == [job.id for job in failed]
    assert rest["next"] is None
    table = jobs("list", "customer_id:3").out.splitlines()
    assert len(table) == 2
    assert table[1].startswith(f'{failed[3].id}  failure  echo(value={{"customer_id":3}})')
    assert MASK in jobs("list").out
    assert "hunter2" not in jobs("list").out + jobs("list", "--json").out


def test_a_jobs_text_is_neither_markup_nor_a_command_to_the_terminal(jobs, store):
    text = "[red]:smile:[/bold] \x1b]0;title\x07 \x9b2J \u202e"
    job = tasks.echo.enqueue(text)
    Holder(store).fail_all(failures.make_error("Odd", text, trace=text))
    for shown in (jobs("list").out, jobs("show", f' "{job.id.upper()}" ').out):
        assert "[red]:smile:[/bold]" in shown
        assert not set(shown) & set("\x1b\x07\x9b\u202e")


def test_enqueue_reads_values_by_the_tasks_signature(jobs):
    added = jobs("enqueue", "ship", "--priority", 5, "7", "01234", 'extras={"gift": true}')
    job = get_job(added.out.strip())
    assert (job.args, job.kwargs, job.priority) == ([7, "01234"], {"extras": {"gift": True}}, 5)
    later = jobs("enqueue", "shop.ship", "--args", '[1, "x"]', "--run-after", "In 2 H", "--json")
    due = datetime.fromisoformat(later.json["run_after"]) - datetime.now(UTC)
    assert timedelta(minutes=119) < due <= timedelta(hours=2)


@pytest.mark.parametrize(
    ("values", "kwargs"),
    [
        (["clean_up", "dry_run=False", "older_than=None"], {"dry_run": False, "older_than": None}),
        (["clean_up", "dry_run=FALSE"], {"dry_run": False}),
        (["ship", "1", "postcode=None", "extras=True"], {"postcode": "None", "extras": True}),
        (["ship", "1", "x", "extras=none"], {"extras": "none"}),
    ],
)
def test_enqueue_reads_pythons_spelling_of_constants(jobs, values, kwargs):
    assert get_job(jobs("enqueue", *values).out.strip()).kwargs == kwargs


def test_a_search_by_status_that_finds_nothing_points_to_state(jobs, store):
    fail(store, 1)
    assert "Did you mean state:failed task:echo?" in jobs("list", "Status:failed task:echo").err
    assert jobs("list", "status:paid").err == "No job matches.\n"
    job = tasks.echo.enqueue({"status": "failed"})
    assert job.id in jobs("list", "status:failed").out


def test_enqueue_takes_the_options_of_using(jobs):
    needed = tasks.echo.enqueue()
    options = ["--retries", 2, "--backoff", "1.5 Min", "--timeout", 30, "--unique", "order 7"]
    first, again = (
        jobs("enqueue", "ship", 7, "x", *options, "--depends-on", needed.id).out for _ in range(2)
    )
    job = get_job(first.strip())
    assert (again, job.state) == (first, "scheduled")
    assert job.detail.record.extra.policy == Policy.checked(2, 90, 30)


def test_a_retry_with_new_arguments_keeps_the_others(jobs, store):
    job = ship.enqueue(7, "x", extras={"password": "hunter2"})
    Holder(store).fail_all()
    assert jobs("retry", job.id, "--args", '[8, "y"]').out == "Retried 1 job.\n"
    assert (job.refresh().args, job.kwargs) == ([8, "y"], {"extras": {"password": "hunter2"}})
    assert jobs("count", "order:8").out == jobs("count", "state:queued").out == "1\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["enqueue", "shop.shop"], "Did you mean shop.ship?"),
        (["enqueue", "claen_up"], "No task is named 'claen_up'. Did you mean shop.clean_up?"),
        (["enqueue", "clean_up", "dry_run=no"], "dry_run takes true or false, not 'no'."),
        (["enqueue", "clean_up", "older_than=1,5"], "older_than takes a number"),
        (["enqueue", "ship", "007", "x"], "order takes a whole number"),
        (["enqueue", "ship", "1"], "missing a required argument: 'postcode'"),
        (["enqueue", "ship", "1", "x", "extras={oops}"], "extras cannot be read"),
        (["enqueue", "ship", "--kwargs", "[]"], "--kwargs cannot be read"),
        (["enqueue", "ship", "1", "x", "--run-after", "01/02/2027"], "is not a delay"),
        (["enqueue", "ship", "1", "x", "--timeout", "5ms"], "is not seconds, or a duration"),
        (["enqueue", "ship", "1", "x", "--run-after", "2027"], "is not a delay"),
        (["enqueue", "ship", "1", "x", "--depends-on", "x"], "depends_on takes"),
        (["retry", "state:failure", "--args", "[]"], "for one job"),
        (["set-limits", "typo", "--rate", "1"], "There is no queue 'typo'"),
        (["list", "state:odd"], "is not a state"),
        (["delete", "", "--yes"], "Say which jobs"),
        (["pause", "typo"], "There is no queue 'typo'"),
        (["import", os.devnull], "has no jobs"),
        (["import", "missing.jsonl"], "missing.jsonl: No such file"),
    ],
)
def test_bad_input_exits_with_2_and_does_nothing(jobs, arguments, message):
    outcome = jobs(*arguments)
    assert outcome.code == 2
    assert message in outcome.err
    assert not Action.objects.exists()


def test_named_jobs_change_at_once_and_the_others_are_reported(jobs, store):
    (failed,) = fail(store, 1)
    queued = tasks.echo.enqueue()
    outcome = jobs("retry", failed.id, queued.id, "--json")
    assert (outcome.code, outcome.json["unchanged"]) == (1, {queued.id: "queued"})
    assert jobs("reschedule", failed.id, "--run-after", "1d").code == 0
    assert jobs("cancel", queued.id).code == 0
    assert counts(store) == {"scheduled": 1, "cancelled": 1}
    assert jobs("purge", queued.id).code == 0
    assert jobs("show", queued.id).code == 1
    assert jobs("delete", queued.id[:-1], "--yes").code == 1


def test_a_bulk_change_needs_a_yes_and_a_delete_can_be_undone(jobs, store):
    fail(store, 4)
    refused = jobs("delete", "state:failure")
    assert refused.code == 2
    assert "Delete 4 jobs matching state:failure?" in refused.err
    assert counts(store) == {"failure": 4}
    action = jobs("delete", "state:failure", "--yes", "--json").json["action"]
    assert counts(store) == {"deleted": 4}
    assert jobs("restore", f"action:{action}", "-y").out == "Restored 4 jobs.\n"
    assert Action.objects.get(id=action).surface == "cli"


def test_retrying_a_queue_leaves_its_scheduled_jobs_alone(jobs, store):
    fail(store, 2)
    tasks.echo.using(run_after=timedelta(days=1)).enqueue()
    jobs("retry", "queue:default", "-y")
    assert counts(store) == {"queued": 2, "scheduled": 1}
    jobs("retry", "state:scheduled", "-y")
    assert counts(store) == {"queued": 3}


def test_stats_show_counts_and_a_pause(jobs, store):
    fail(store, 2)
    jobs("pause", "Default", "--reason", "deploying")
    (queue,) = jobs("stats", "--json").json["items"]
    assert (queue["counts"]["failure"], queue["pause"]["reason"]) == (2, "deploying")
    assert "deploying" in jobs("stats").out
    jobs("resume", "default")
    assert "paused" not in jobs("stats").out


def test_only_an_empty_queue_is_removed(jobs, store):
    fail(store, 1)
    assert "while it has jobs" in jobs("remove-queue", "default").err
    jobs("purge", "--all", "-y")
    assert jobs("remove-queue", "Default").out == "Removed default.\n"
    assert jobs("stats", "--json").json["items"] == []


def test_limits_are_set_shown_and_lifted(jobs, store):
    fail(store, 1)
    queue = jobs("set-limits", "default", "--concurrency", 2, "--rate", 5, "--per", "1h", "--json")
    assert queue.json["limits"] == {"concurrency": 2, "rate": 5, "per": 3600}
    assert jobs("set-limits", "default", "--per", "1m").code == 2
    assert "2 at once, 5 per 60 min" in jobs("stats").out
    assert jobs("set-limits", "default").out == "default: no limits.\n"


def test_tasks_schedules_and_workers_are_listed_and_a_worker_is_drained(jobs, start_worker):
    assert jobs("workers", "--json").json == {"items": [], "next": None}
    worker = start_worker()
    schedule("nightly", ship.prepare(7, "x"), cron="@daily")
    assert "shop.ship" in jobs("schedules").out
    assert jobs("schedules", "--json").json["items"][0]["args"] == [7, "x"]
    assert "(order: int, postcode: str, extras" in jobs("tasks").out
    (listed,) = eventually(lambda: jobs("workers", "--json").json["items"])
    assert f"{listed['id']}  running" in jobs("workers").out
    assert (jobs("stop", "nobody").code, jobs("drain", listed["id"]).code) == (1, 0)
    assert worker.wait() == 0


def test_a_table_fits_the_screen_and_is_whole_in_a_pipe(jobs, monkeypatch):
    class Screen(io.StringIO):
        def isatty(self):
            return True

    tasks.echo.enqueue("漢字" * 30)
    for name, value in {"COLUMNS": "80", "TERM": "xterm", "NO_COLOR": ""}.items():
        monkeypatch.setenv(name, value)
    call_command("jobs", "list", stdout=(screen := Screen()))
    heading, row = Text.from_ansi(screen.getvalue()).split()[:2]
    assert (heading.cell_len, row.cell_len) == (80, 80)
    assert row.spans
    assert "…" in row.plain
    assert "漢字" * 30 in jobs("list").out


@pytest.mark.parametrize("verb", ["list", "stats"])
def test_reading_loads_none_of_djangos_models(store, verb):
    env = environment(JOBSITE_REDIS_URL=store.settings.redis_url)
    command = [sys.executable, "-X", "importtime", *JOBSITE[1:], "jobs", verb]
    imported = subprocess.run(command, env=env, capture_output=True, text=True, check=True).stderr
    assert "queues.store" in imported
    assert "django.db.models" not in imported


@pytest.mark.parametrize(("answer", "code", "left"), [("\n", 1, "failure"), ("Y\n", 0, "queued")])
def test_a_terminal_is_asked(store, transactional_db, settings, answer, code, left):
    fail(store, 3)
    keyboard, terminal = pty.openpty()
    os.write(keyboard, answer.encode())
    env = {**os.environ, "TEST_DATABASE": settings.DATABASES["default"]["NAME"]}
    command = [*JOBSITE, "jobs", "retry", "--all"]
    done = subprocess.run(
        command, stdin=terminal, capture_output=True, text=True, env=env, cwd=ROOT
    )
    os.close(keyboard)
    os.close(terminal)
    assert "Retry 3 jobs matching state:failure? [y/N]" in done.stderr
    assert (done.returncode, counts(store)) == (code, {left: 3})


def test_follow_prints_the_log_as_it_grows_and_exits_as_the_job_does(
    store, start_worker, run, folder
):
    start_worker("--import", __name__)
    job = narrate.enqueue(folder)
    follower = run(*JOBSITE, "jobs", "show", job.id, "--follow", "--json")
    follower.expect("before")
    eventually(lambda: tasks.noted(folder))
    tasks.release(folder)
    assert follower.wait() == 1
    before, after, last = map(json.loads, follower.output.splitlines()[:3])
    assert (before["data"], after["status"]) == ({"token": MASK}, "after")
    assert last["error"]["message"] == "it broke"


def test_a_missing_store_or_database_is_named_and_no_folder_is_made(run, redis_server, tmp_path):
    command = (*JOBSITE, "jobs", "purge", "default.0123456789abcd")
    without_store = run(*command, cwd=tmp_path, env=environment())
    without_sql = run(*command, cwd=tmp_path, env=environment(JOBSITE_REDIS_URL=redis_server.url))
    assert (without_store.wait(), without_sql.wait()) == (3, 3)
    assert f"{tmp_path}/.jobsite" in without_store.output
    assert "DATABASE_URL" in without_sql.output
    assert "Traceback" not in without_store.output + without_sql.output
    assert not list(tmp_path.iterdir())


def test_ctrl_c_stops_a_bulk_change_even_during_a_finalizer(jobs, store, monkeypatch):
    class PressesCtrlC:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    def change_jobs(*arguments, real=bulk.change_jobs):
        PressesCtrlC()
        return real(*arguments)

    fail(store, 5)
    monkeypatch.setattr(bulk, "_STEP", 2)
    monkeypatch.setattr(bulk, "change_jobs", change_jobs)
    # A test run in the background ignores the signal.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        outcome = jobs("purge", "state:failure", "--yes")
    finally:
        signal.signal(signal.SIGINT, before)
    assert (outcome.code, outcome.out) == (130, "Purged 2 jobs.\n")
    assert len(jobs("list", "--json").json["items"]) == 3
    assert Action.objects.get().status == Action.Status.STOPPED


def test_a_wrong_setting_is_named_once(run, tmp_path):
    command = run(*JOBSITE, "jobs", "list", cwd=tmp_path, env=environment(JOBSITE_LEASE="x"))
    assert command.wait() == 1
    assert command.output.count("LEASE") == 1
