"""Access, secrets and bad input."""

import json
import re
from datetime import timedelta

import pytest
from django.urls import reverse

from queues import get_job, urls
from queues.actions.actors import Actor
from queues.actions.job_documents import Presenter
from queues.core import outcomes
from queues.core.failures import make_error
from queues.core.options import Policy
from queues.store import layout, reading
from tests.support.holding import Holder, change, counts
from tests.support.incident import TOKEN, charge, fail_charges, signed_in

HTMX = {"HX-Request": "true"}


def console_urls(job):
    values = {"job_id": job.id, "name": "payments", "action_id": "0" * 16, "part": "log"}
    values["kind"] = "report"
    for pattern in urls.urlpatterns:
        if getattr(pattern, "lookup_str", "").startswith("queues.console."):
            names = pattern.pattern.regex.groupindex
            yield reverse(f"queues:{pattern.name}", kwargs={n: values.get(n, "1") for n in names})


def test_strangers_and_mere_staff_get_nothing(store, transactional_db, client):
    (job,) = fail_charges(store, [4711])
    staff = signed_in(None)
    for url in set(console_urls(job)) - {"/sign-out/"}:
        assert {client.get(url).status_code, client.post(url).status_code} <= {302, 405}, url
        assert {staff.get(url).status_code, staff.post(url).status_code} <= {403, 405}, url


def test_nothing_changes_by_get_without_a_csrf_token_or_for_a_viewer(store, transactional_db):
    (job,) = fail_charges(store, [4711])
    data = {"verb": "delete", "ids": job.id, "task": "shop.charge", "arguments": "[1]"}
    operator, viewer = signed_in(enforce_csrf_checks=True), signed_in("viewer")
    for url in set(console_urls(job)) - {"/sign-out/"}:
        operator.get(url, data)
        assert operator.post(url, data).status_code in (403, 405), url
        viewer.post(url, data)
    assert counts(store, "payments") == {"failure": 1}
    assert "paused" not in viewer.get("/").text


def test_secrets_are_masked_even_where_an_error_repeats_them(store, operator):
    error = make_error("Refused", f"{TOKEN} is bad, password=hunter2", trace=f"Refused: {TOKEN}")
    (job,) = fail_charges(store, [4711], error)
    for url in console_urls(job):
        text = operator.get(url).getvalue().decode()
        assert TOKEN not in text, url
        assert "hunter2" not in text, url
    assert "4711" in operator.get(f"/jobs/{job.id}/arguments/").text
    for guess in (f"card_token:{TOKEN}", TOKEN[:8], f"error:{TOKEN[:8]}", "hunter2"):
        assert "No job matches" in operator.get("/jobs/", {"q": guess}).text


@pytest.mark.parametrize("note", ["", "x" * 2000], ids=["small", "large"])
def test_a_secret_stays_masked_after_edits_have_replaced_it(store, operator, note):
    (job,) = fail_charges(store, [1], make_error("Refused", f"{TOKEN} is bad"))
    for token in ("second-token", "third-token"):
        arguments = json.dumps({"customer_id": 1, "card_token": token, "note": note})
        operator.post(f"/jobs/{job.id}/edit/", {"arguments": arguments}, headers=HTMX)
        assert token in repr(job.refresh().args) + repr(job.kwargs)
        for url in console_urls(job):
            assert TOKEN not in operator.get(url).getvalue().decode(), url
        Holder(store, queue="payments").fail_all(make_error("Refused", "still bad"))
    assert "•••••• is bad" in operator.get(f"/jobs/{job.id}/").text


def test_a_long_secret_is_masked_though_lists_keep_only_its_start(store, operator):
    secret = "eyJ" + "abcdefghij" * 200
    job = charge.enqueue(1, secret)
    Holder(store, queue="payments").fail_all(make_error("Refused", f"bad {secret}"))
    for path in ("/jobs/", "/failure/", f"/jobs/{job.id}/"):
        assert "abcdefghij" not in operator.get(path).text
    whole = store.run(reading.read_job(job.queue_name, job.key))
    assert Presenter(Actor.of_shell()).job(whole).error.message == "bad ••••••"


def test_a_viewer_neither_sees_nor_searches_payloads(store, operator):
    (job,) = fail_charges(store, [987654], make_error("KeyError", "no customer 987654"))
    operator.post(
        "/actions/begin/", {"verb": "retry", "q": "customer_id:987654", "action": "a" * 16}
    )
    viewer = signed_in("viewer")
    assert "KeyError" in viewer.get(f"/jobs/{job.id}/").text
    assert "987654" in operator.get("/audit/").text
    for url in console_urls(job):
        assert b"987654" not in viewer.get(url).getvalue(), url
    for search in ("customer_id:987654", "987654", "error:987654"):
        assert viewer.get("/jobs/", {"q": search}).status_code == 403
    assert "No entry matches" in viewer.get("/audit/", {"q": "987654"}).text
    topics = f"job?id={job.id} log?id={job.id} causes activity new?q=987654"
    pushed = viewer.post("/live/", {"topics": topics}).text
    assert "KeyError" in pushed
    assert not any(each in pushed for each in ("987654", "live-log", "live-new"))


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/jobs/?q=queue:mail+state:broken", 200, "At character 18"),
        ('/failure/?q="open', 200, "never closed"),
        ("/jobs/?cursor=zz", 400, "cursor"),
        ("/jobs/?size=9999", 400, "at most 500"),
        ("/jobs/?size=-1", 400, "whole number"),
        ("/jobs/nonsense/", 404, "There is no job nonsense"),
        ("/falure/", 404, "No such page"),
        ("/queues/nowhere/", 404, "No such queue"),
        ("/failure/", 200, "Nothing has failed"),
        ("/jobs/?q=task:x", 200, "No job matches"),
        ("/jobs/?q=status:failed", 200, "Search for state:failed</a>"),
        ("/audit/?q=%00&before=%00", 200, "Nobody has done anything"),
    ],
)
def test_bad_input_and_empty_pages_are_explained(operator, path, status, words):
    response = operator.get(path)
    assert (response.status_code, words in response.text) == (status, True)
    assert "default-src 'none'" in response["Content-Security-Policy"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ('{\r\n"customer_id": }', "Line 2, column 16"),
        ('{"customer_id": NaN}', "customer_id"),
        ('{"customer_id": 1, "customer_id": 2}', "given twice"),
        ("[" * 100_000, "nested too deeply"),
        ("4711", "one object"),
    ],
    ids=range(5),
)
def test_a_mistake_in_new_arguments_is_named(store, operator, arguments, words):
    data = {"task": "shop.charge", "arguments": arguments}
    assert words in operator.post("/actions/enqueue/", data, headers=HTMX).text
    assert not counts(store, "payments")


def test_a_corrupt_or_huge_job_spoils_only_its_row(store, redis_server, operator):
    no_record, no_payload, _ = fail_charges(store, [1, 2, 4711])
    huge = charge.enqueue("x" * 2_000_000)
    records, payloads, *_ = layout.queue_keys(store.settings.prefix, "payments")
    redis_server.client.hset(records, no_record.key, b"\xc1")
    redis_server.client.hset(payloads, no_payload.key, b"{")
    text = operator.get("/jobs/").text
    assert "customer_id=4711" in text
    assert "unreadable arguments" in text
    for path in ("/failure/", *(f"/jobs/{job.id}/" for job in (no_record, no_payload, huge))):
        response = operator.get(path)
        assert (response.status_code, len(response.content) < 50_000) == (200, True)


def test_a_queue_with_marks_in_its_name_works(store, operator):
    job = charge.using(queue_name="EU:a.b-C").enqueue(1)
    assert operator.get("/queues/EU:a.b-C/").status_code == 200
    assert f"/jobs/{job.id}/" in operator.get("/jobs/?q=queue:EU:a.b-C+state:queued").text
    operator.post("/actions/", {"verb": "cancel", "ids": job.id})
    assert get_job(job.id).state == "cancelled"


def test_a_search_that_finds_only_deleted_jobs_shows_them(store, operator):
    (job,) = fail_charges(store, [4711])
    operator.post("/actions/", {"verb": "delete", "ids": job.id})
    assert "Deleted by alice" in operator.get("/jobs/?q=customer_id:4711").text


def test_an_action_on_a_job_that_has_changed_says_what_it_is_now(store, operator):
    (job,) = fail_charges(store, [1])
    change(store, "purge", job)
    answer = operator.post("/actions/", {"verb": "retry", "ids": job.id}).text
    assert "the job is now no longer stored" in answer


def test_a_store_that_is_down_gives_a_page_that_says_so(own_server, transactional_db):
    server, operator = own_server(), signed_in()
    job = charge.enqueue(1)
    server.kill()
    for path in ("/", "/jobs/", "/failure/", "/workers/", f"/jobs/{job.id}/"):
        response = operator.get(path)
        assert (response.status_code, "store is unreachable" in response.text) == (503, True)
    assert "Cannot reach the store" in operator.post("/live/", {"topics": "counts"}).text


def test_the_diagnosis_gives_the_command_for_a_missing_worker(store, operator):
    charge.enqueue(1)
    text = operator.get("/").text
    assert "1 job is waiting in payments with no worker" in text
    assert "jobsite worker payments" in text
    assert "The store can lose jobs" in text


def test_a_scheduled_job_says_why_it_is(store, operator):
    snoozed, deferred, retrying, rescheduled = (charge.enqueue(n) for n in range(4))
    holder, hour = Holder(store, queue="payments"), 3600 * 10**6
    holder.claim()
    verdicts = [
        outcomes.Outcome(job.key, holder.records[job.key].started_at, verdict, 1000, delay=hour)
        for job, verdict in ((snoozed, "snooze"), (deferred, "defer"))
    ]
    holder.exchange(outcomes=verdicts)
    holder.fail(retrying.key, policy=Policy.checked(1, 3600, None))
    holder.fail(rescheduled.key)
    change(store, "retry", rescheduled, delay=hour)
    later = charge.using(run_after=timedelta(hours=1)).enqueue(5)

    rows = operator.get("/scheduled/").text
    assert dict(re.findall(r'<tr data-id="([^"]+)".*?"state scheduled">(\w+)', rows)) == {
        snoozed.id: "snoozed",
        deferred.id: "deferred",
        retrying.id: "retrying",
        rescheduled.id: "scheduled",
        later.id: "scheduled",
    }
    assert "asked to run again later" in operator.get(f"/jobs/{snoozed.id}/").text
    assert "does not know the task" in operator.get(f"/jobs/{deferred.id}/").text


def test_the_table_shows_a_unique_key_only_if_somebody_chose_it(store, operator):
    charge.using(unique=True).enqueue(1)
    charge.using(unique="order-7").enqueue(2)
    assert re.findall("Unique key: ([^<]+)", operator.get("/jobs/").text) == ["order-7"]


def test_running_a_scheduled_job_now_is_not_called_a_retry(store, operator):
    form = {"verb": "retry", "ids": charge.using(run_after=timedelta(hours=1)).enqueue(1).id}
    assert "Run 1 job now?" in operator.post("/actions/ask/", form).text
    assert "Queued 1 job." in operator.post("/actions/", form).text
