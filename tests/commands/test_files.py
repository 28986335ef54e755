import csv
import json
import re
import stat
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from queues import enqueue_many, get_job
from queues.actions.actors import Actor, Forbidden
from queues.actions.exporting import Export
from queues.actions.jobs import edit_and_retry
from queues.core import failures
from queues.core.masking import MASK
from queues.core.outcomes import Report
from queues.core.query import JobQuery
from queues.core.spreadsheet import csv_text
from queues.core.updates import encode_update
from queues.models import Action
from queues.store import get_store
from tests.support import tasks
from tests.support.holding import Holder, change, counts

EVERY_STATE = "state:scheduled,queued,running,success,failure,cancelled,deleted"


@pytest.fixture
def elsewhere(store, configure):
    """Makes another, empty store the current one."""
    return lambda: configure(prefix=store.settings.prefix + "-elsewhere")


@pytest.fixture
def backup(jobs, tmp_path):
    def backup(*arguments, name="backup.jsonl"):
        assert jobs("export", "-o", tmp_path / name, *arguments).code == 0
        return tmp_path / name

    return backup


def test_a_backup_comes_back_whole(jobs, store, backup, elsewhere):
    holder = Holder(store)
    done = tasks.echo.enqueue({"password": "hunter2", "text": "é\u2028" * 3000, "big": 2**70})
    holder.claim()
    log = b"".join(encode_update("info", f"line {n}", {"token": n}, 1) for n in range(300))
    holder.exchange(
        reports=[Report(done.key, holder.records[done.key].started_at, 0, log.decode())]
    )
    holder.fail(done.key, error=failures.make_error("Odd", "first try", "odd", trace="trace"))
    change(store, "retry", done)
    holder.succeed(*holder.claim(), result={"secret": [1.5, None]})
    failed, deleted = enqueue_many(tasks.echo.prepare(n) for n in range(2))
    holder.fail_all(failures.make_error("Odd", "for good", "odd"))
    change(store, "delete", deleted)
    change(store, "cancel", tasks.echo.enqueue())
    tasks.echo.using(run_after=timedelta(days=1), retries=3, backoff=2).enqueue()
    low, high = (tasks.echo.using(priority=n).enqueue() for n in (0, 9))
    tasks.echo.using(queue_name="Other:queue").enqueue()
    before, first = counts(store), backup(EVERY_STATE)
    assert stat.S_IMODE(first.stat().st_mode) == 0o600

    other = elsewhere()
    assert jobs("import", first, "--json").json == {"imported": 8, "skipped": 0}
    assert jobs("import", first, "--json").json == {"imported": 0, "skipped": 8}
    assert backup(EVERY_STATE, name="again.jsonl").read_bytes() == first.read_bytes()
    assert counts(other) == before
    back = get_job(done.id)
    assert (back.args, back.result) == (done.args, {"secret": [1.5, None]})
    assert [update.data for update in back.updates] == [{"token": n} for n in range(300)]
    assert [job["id"] for job in jobs("list", "kind:odd", "--json").json["items"]] == [failed.id]
    assert Holder(other).claim() == [high.key, low.key]
    assert jobs("restore", deleted.id).code == 0
    assert deleted.refresh().error.message == "for good"


def test_a_secret_that_an_edit_replaced_stays_masked_after_import(jobs, store, backup, elsewhere):
    job = tasks.echo.enqueue({"password": "open-sesame"})
    Holder(store).fail_all(failures.make_error("Refused", "open-sesame is wrong"))
    edit_and_retry(Actor.of_shell(), job.id, [{"password": "another"}], {})
    file = backup()
    elsewhere()
    jobs("import", file)
    assert "•••••• is wrong" in jobs("show", job.id).out


def test_a_running_job_comes_back_queued(jobs, store, backup, elsewhere):
    job = tasks.echo.enqueue()
    Holder(store).claim()
    file, other = backup(), elsewhere()
    jobs("import", file)
    assert (job.refresh().state, job.attempts) == ("queued", 0)
    assert Holder(other).claim() == [job.key]


def test_unique_keys_and_dependencies_come_back(jobs, backup, elsewhere, start_worker):
    later = tasks.echo.using(run_after=timedelta(days=1))
    unique, rival = (later.using(unique=key).enqueue() for key in ("mine", "taken"))
    needed = later.using(queue_name="other").enqueue()
    middle = tasks.echo.using(depends_on=needed).enqueue()
    last = tasks.echo.using(depends_on=[middle, needed]).enqueue("last")
    file = backup()
    file.write_text("\n".join(reversed(file.read_text().splitlines())))

    elsewhere()
    later.using(unique="taken").enqueue()
    start_worker()
    assert jobs("import", file, "--json").json == {"imported": 4, "skipped": 1}
    assert jobs("show", rival.id).code == 1
    assert later.using(unique="mine").enqueue().id == unique.id
    assert needed.id in jobs("show", last.id).out
    assert tasks.echo.enqueue(1).wait(20) == 1
    assert (middle.refresh().state, last.refresh().state) == ("scheduled", "scheduled")
    jobs("retry", needed.id)
    assert last.wait(20) == "last"


def test_jobs_that_change_during_an_export_are_written_once(store, transactional_db):
    enqueued = enqueue_many(tasks.echo.prepare("x" * 500) for _ in range(3000))
    chunks = iter(Export(Actor.of_shell(), JobQuery(), "jsonl", ""))
    written = next(chunks)
    Holder(store).succeed_all()
    tasks.echo.enqueue("too late")
    lines = (written + b"".join(chunks)).splitlines()
    assert sorted(json.loads(line)["id"] for line in lines) == [job.id for job in enqueued]


def test_a_byte_order_mark_crlf_and_blank_lines_change_nothing(jobs, backup, elsewhere):
    enqueue_many(tasks.echo.prepare(n) for n in range(3))
    file = backup()
    clean = file.read_bytes()
    file.write_bytes(b"\xef\xbb\xbf\r\n" + clean.replace(b"\n", b"\r\n \r\n").rstrip())
    elsewhere()
    jobs("import", file)
    assert backup().read_bytes() == clean


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"notes":[]', '"notes":[', "not one whole job in JSON"),
        ('"state":"queued"', '"state":"lost"', "$.state"),
        ('"state":"queued"', '"state":"deleted"', "what it was before"),
        ('"priority":0', '"priority":500', "priority must be"),
        ('"queue_name":"default"', '"queue_name":"mail"', "is not a job id of the queue"),
        ('"args":[2]', '"args":' + "[" * 200 + "]" * 200, "nested more than"),
        ('Z","run_after"', '","run_after"', "enqueued_at has no time zone"),
        ('"format":1', '"format":99', "newer Jobsite"),
    ],
)
def test_a_bad_line_is_named_and_nothing_is_stored(jobs, backup, elsewhere, old, new, message):
    enqueue_many(tasks.echo.prepare(n) for n in range(3))
    *good, last = (file := backup()).read_text().splitlines()
    file.write_text("\n".join([*good, "", last.replace(old, new)]))
    other = elsewhere()
    outcome = jobs("import", file)
    assert (outcome.code, counts(other)) == (2, {})
    assert outcome.err.startswith("Line 4: ")
    assert message in outcome.err


def test_masked_exports_hide_secrets_and_cannot_be_imported(jobs, backup, elsewhere):
    tasks.echo.enqueue({"password": "hunter2"})
    masked, table = backup("--format", "JSONL"), backup(name="jobs.CSV")
    (row,) = csv.DictReader(table.read_text().splitlines())
    assert json.loads(row["args"]) == json.loads(masked.read_text())["args"] == [{"password": MASK}]
    elsewhere()
    assert "is masked" in jobs("import", masked).err
    assert "CSV export" in jobs("import", table).err
    assert not counts(get_store())


def test_an_export_keeps_to_what_its_actor_may_see(store, transactional_db):
    tasks.echo.enqueue("private")
    mail = tasks.echo.using(queue_name="mail").enqueue("private")
    viewer = Actor("viewer", "api", frozenset(["view"]), frozenset(["mail"]))
    for format in ("csv", "jsonl"):
        written = b"".join(Export(viewer, JobQuery(), format, "")).decode()
        assert re.findall(r"\w+\.\w{14}\b", written) == [mail.id]
        assert "private" not in written
    with pytest.raises(Forbidden):
        Export(viewer, JobQuery(), "backup", "")


def test_the_audit_trail_keeps_no_secret_of_an_exports_search(backup):
    backup("password:hunter2")
    assert Action.objects.get().target == f"password:{MASK}"


def test_a_failed_export_leaves_the_old_backup(jobs, backup, monkeypatch):
    tasks.echo.enqueue()
    file = backup()
    old = file.read_bytes()
    monkeypatch.setattr(Export, "_json_line", lambda *_: open("/"))  # noqa: SIM115
    assert jobs("export", "-o", file).code
    assert (file.read_bytes(), list(file.parent.iterdir())) == (old, [file])


@given(st.text("=+-@ \t\r\n;,\"'a1"))
def test_no_cell_is_a_formula(text):
    written = csv_text([[text, -5]])
    ((cell, number),) = csv.reader([written])
    assert (cell.replace("'", ""), number) == (text.replace("'", ""), "-5")
    assert not cell.startswith(("\t", "\r"))
    for part in re.split("[;\t\r\n]", cell):
        assert not part.lstrip(' "').startswith(("=", "+", "-", "@"))
