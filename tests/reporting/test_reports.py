import csv
import io
import json
import signal
from datetime import datetime

import pytest

from queues import Email, enqueue_many
from queues.actions import reporting
from queues.core import failures
from queues.core.masking import MASK
from queues.core.reporting import runs
from queues.core.reporting.rules import Report
from queues.core.times import to_datetime
from queues.duties.reporting.collecting import collect
from queues.store import feed, ledgers
from tests.support.holding import Holder, change, counts
from tests.support.tasks import echo, fail, noted
from tests.support.waiting import eventually

NEVER = "0 0 29 2 *"


@pytest.fixture
def define(admin):
    def define(columns=None, cron=NEVER, **options):
        report = Report.checked("Daily", columns or {"Id": "/id"}, cron, **options)
        return reporting.save_rule(admin, report)

    return define


def rows_of(content):
    return list(csv.reader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def attached(message):
    return rows_of(next(message.iter_attachments()).get_payload(decode=True))


def ledger(admin):
    return reporting.find_rule(admin, "report", "daily")


def events(store):
    return store.run(feed.consume("default", ledgers.SUBSCRIBER, "test", 0)).events


def test_a_run_is_mailed_with_failures_in_words_and_nothing_live(
    define, admin, mailbox, start_worker
):
    columns = {"Value": "/arguments/value", "=Outcome": "/outcome", "Deep": "/result/a~1b/1"}
    define(columns, kind_texts={"No-Stock": "Sold out"}, to=Email("ops@example.com"))
    start_worker()
    mailbox.answers.append("451 Try later")
    for job in (echo.enqueue("=1+1"), echo.enqueue({"a/b": [0, "Zoë"], "token": "abc"})):
        job.wait(10)
    fail.enqueue(kind="no-stock"), fail.enqueue()
    eventually(lambda: ledger(admin).gathering[0].rows == 4)
    reporting.run_report_now(admin, "daily")
    (message,) = eventually(lambda: mailbox.messages)
    heading, *rows = attached(message)
    assert (message["Subject"], heading) == (
        "[Jobsite] Daily: 4 jobs",
        ["Value", "'=Outcome", "Deep"],
    )
    assert sorted(rows) == [
        ["", "Other Error", ""],
        ["", "Sold out", ""],
        ["'=1+1", "Success", ""],
        [f'{{"a/b":[0,"Zoë"],"token":"{MASK}"}}', "Success", "Zoë"],
    ]
    assert rows_of(reporting.download_run(admin, "daily", 1)[1]) == [heading, *rows]
    eventually(lambda: ledger(admin).runs[0].delivery == "sent")


def test_each_job_is_in_one_run_whatever_dies_or_expires(
    store, define, admin, start_worker, configure
):
    configure(keep_finished=0, keep_finished_at_least=0, lease=2)
    define({"Id": "/id", "At": "/finished_at", "Result": "/result"}, "* * * * * *")
    workers, jobs = [start_worker() for _ in range(3)], []
    for round_ in range(4):
        jobs += enqueue_many((fail if n % 10 == 0 else echo).prepare(n + 9) for n in range(1500))
        eventually(lambda n=round_: sum(run.rows for run in ledger(admin).runs) > n * 1500, 40)
        if round_ < 2:
            workers.pop().signal(signal.SIGKILL)
    eventually(lambda: sum(run.rows for run in ledger(admin).runs) >= len(jobs), 40)
    eventually(lambda: counts(store) == {"failure": 600})
    found = []
    for run in ledger(admin).runs:
        _, *rows = rows_of(reporting.download_run(admin, "daily", run.number)[1])
        since, until = (to_datetime(at) for at in (run.since, run.until))
        assert all(since <= datetime.fromisoformat(row[1]) < until for row in rows)
        found += rows
    assert sorted(row[0] for row in found) == sorted(job.id for job in jobs)
    assert sum(bool(row[2]) for row in found) == 5400


def test_events_that_come_again_add_no_row(store, define, admin):
    define({"Id": "/id", "State": "/state", "Error": "/error/message"})
    first = echo.enqueue()
    Holder(store).fail_all()
    store.run(collect(store, "default", events(store)))
    second, purged = echo.enqueue(), echo.enqueue()
    Holder(store).fail_all(failures.make_error("ValueError", "again"))
    change(store, "retry", second), change(store, "purge", purged)
    Holder(store).succeed_all()
    store.run(collect(store, "default", events(store)))
    assert reporting.preview_run(admin, "daily", 1, 10)[2] == [
        [first.id, "failure", "it broke"],
        [second.id, "failure", "again"],
        [purged.id, "failure", ""],
        [second.id, "success", ""],
    ]


def test_a_full_run_ends_early_and_no_row_is_lost(store, define, admin, monkeypatch):
    monkeypatch.setattr(runs, "RUN_ROWS", 150)
    define({"N": "/args/0"}, filter="state:success task:echo")
    enqueue_many(echo.prepare(n) for n in range(400))
    Holder(store).succeed_all()
    store.run(collect(store, "default", events(store)))
    assert [(run.rows, run.was_full) for run in ledger(admin).runs] == [(150, True)] * 2
    rows = [row for n in (1, 2, 3) for row in reporting.preview_run(admin, "daily", n, 999)[2]]
    assert sorted(rows) == [[n] for n in range(400)]


def test_rows_keep_their_columns_through_an_edit(store, define, admin):
    for columns in ({"Old": "/args/0", "State": "/state"}, {"State": "/state", "New": "/args/0"}):
        define(columns)
        echo.enqueue(7)
        Holder(store).succeed_all()
        store.run(collect(store, "default", events(store)))
    assert rows_of(reporting.download_run(admin, "daily", 1)[1]) == [
        ["State", "New", "Old"],
        ["success", "", "7"],
        ["success", "7", ""],
    ]


@pytest.mark.parametrize("send_empty", [False, True])
def test_an_empty_run_is_sent_only_if_asked(define, admin, mailbox, start_worker, send_empty):
    define(cron="* * * * * *", to=Email("ops@example.com"), send_empty=send_empty)
    start_worker()
    eventually(lambda: len(ledger(admin).runs) > 1 and not ledger(admin).outbox.waiting)
    assert [attached(message) for message in mailbox.messages[:1]] == [[["Id"]]] * send_empty


def test_old_runs_and_deleted_reports_leave_nothing_behind(
    store, define, admin, start_worker, configure, redis_server
):
    configure(keep_reports=1)
    define()
    start_worker()
    echo.enqueue().wait(10)
    reporting.run_report_now(admin, "daily")
    eventually(lambda: ledger(admin).runs)
    eventually(lambda: not ledger(admin).runs)
    assert not redis_server.client.keys("*:rule-parts")
    echo.enqueue().wait(10)
    eventually(lambda: ledger(admin).gathering[0].rows)
    reporting.delete_rule(admin, "report", "daily")
    assert not redis_server.client.keys("*:rule*") + redis_server.client.keys("*:subscriptions")


def test_functions_get_the_rows_and_the_file(store, start_declaring, folder):
    code = f"""
        import json
        from tests.support.tasks import note
        report(
            "daily", columns={{"N": "/args/0"}}, cron="* * * * * *", filter="value:2",
            to=lambda file: note({folder!r}, json.dumps(file.csv.decode("utf-8-sig"))),
            on_rows=lambda rows: note({folder!r}, json.dumps([[r.job_id, r.values] for r in rows])),
        )
    """
    start_declaring(code), start_declaring(code)
    jobs = enqueue_many(echo.prepare(n) for n in range(4))
    eventually(lambda: len(noted(folder)) == 2)
    assert sorted(map(json.loads, noted(folder)), key=str) == [
        "N\r\n2\r\n",
        [[jobs[2].id, {"N": 2}]],
    ]
