import base64
import hmac
import json
import signal
import time

import pytest

from queues import Email, Slack, Webhook, enqueue_many
from queues.actions import reporting
from queues.core import failures
from queues.core.masking import MASK
from queues.core.reporting.rules import Notification
from queues.core.times import SECOND
from queues.store import ledgers
from tests.support.holding import Holder, counts
from tests.support.tasks import echo, fail, noted
from tests.support.waiting import eventually, free_port

SECRET = "whsec_" + base64.b64encode(b"a key of some length").decode()


@pytest.fixture
def notify(admin, endpoint):
    def notify(to=None, name="alerts", **options):
        to = to or Webhook(endpoint.url, SECRET)
        return reporting.save_rule(admin, Notification.checked(name, to, **options))

    return notify


def outbox(admin, name="alerts"):
    return reporting.find_rule(admin, "notification", name).outbox


def test_a_signed_webhook_hears_of_the_jobs_that_match(
    notify, endpoint, start_worker, configure, admin
):
    configure(public_url="https://jobs.example.com/ops/")
    notify(queues="Default", tasks=["fail"], kinds="no-stock", window=0)
    start_worker(), start_worker()
    echo.enqueue(), fail.enqueue(kind="other")
    fail.using(queue_name="elsewhere").enqueue(kind="no-stock")
    job = fail.enqueue(kind="no-stock", message="password=hunter22 was refused")
    eventually(lambda: outbox(admin).delivered)
    (request,) = endpoint.requests
    (group,) = request.json["groups"]
    assert group["url"] == f"https://jobs.example.com/ops/jobs/{job.id}/"
    assert (group["kind"], group["job"]["id"]) == ("no-stock", job.id)
    assert group["error"] == f"JobError: password={MASK} was refused"
    assert b"hunter22" not in request.body
    signed = "{webhook-id}.{webhook-timestamp}.".format_map(request.headers).encode() + request.body
    expected = base64.b64encode(hmac.digest(b"a key of some length", signed, "sha256")).decode()
    assert request.headers["webhook-signature"] == f"v1,{expected}"


def test_20000_like_failures_make_a_few_messages(notify, endpoint, start_worker):
    notify(window=0.5)
    start_worker(), start_worker(), start_worker()
    enqueue_many(fail.prepare() for _ in range(20_000))
    eventually(lambda: sum(group["count"] for group in endpoint.groups) >= 20_000, 90)
    assert sum(group["count"] for group in endpoint.groups) == 20_000
    assert 2 <= len(endpoint.requests) <= 6
    assert endpoint.groups[0]["count"] < 10_000


def test_a_new_cause_does_not_wait_for_the_window_of_another(notify, endpoint, start_worker):
    notify(window=3600)
    start_worker()
    fail.enqueue(kind="one")
    eventually(lambda: endpoint.groups)
    fail.enqueue(kind="one"), fail.enqueue(kind="two")
    eventually(lambda: len(endpoint.groups) > 1)
    assert [group["kind"] for group in endpoint.groups] == ["one", "two"]


def test_unlike_failures_make_few_messages_too(store, notify, endpoint, start_worker):
    notify(window=1)
    enqueue_many(echo.prepare() for _ in range(300))
    holder = Holder(store)
    while keys := holder.claim():
        for key in keys:
            holder.fail(key, error=failures.make_error("JobError", "no", key))
    start_worker()
    eventually(lambda: sum(group["count"] for group in endpoint.groups) == 300)
    assert len(endpoint.requests) <= 2


def test_delivery_is_retried_in_order_and_honours_retry_after(
    notify, endpoint, start_worker, admin
):
    notify(on="success", window=0)
    endpoint.answers += [(429, {"Retry-After": "2"}), (307, {"Location": endpoint.url + "/moved"})]
    workers = start_worker(), start_worker()
    jobs = [echo.enqueue(n) for n in range(3)]
    assert [job.wait(10) for job in jobs] == [0, 1, 2]
    eventually(lambda: "redirects are not followed" in outbox(admin).problem)
    eventually(lambda: outbox(admin).delivered == 3)
    first, second, third, *_ = endpoint.requests
    assert second.at - first.at >= 2
    assert first.headers["webhook-id"] == third.headers["webhook-id"]
    assert sorted(group["job"]["result"] for group in endpoint.groups) == [0, 1, 2]
    assert {request.path for request in endpoint.requests} == {"/hook/T0PSECRET"}
    assert not outbox(admin).problem
    assert all("T0PSECRET" not in worker.output for worker in workers)


def test_a_message_outlives_the_process_that_was_sending_it(
    notify, endpoint, start_worker, configure, admin
):
    configure(lease=1)
    notify()
    endpoint.open.clear()
    worker = start_worker()
    fail.enqueue()
    eventually(lambda: endpoint.requests)
    worker.signal(signal.SIGKILL)
    endpoint.open.set()
    start_worker()
    eventually(lambda: outbox(admin).delivered)
    assert [request.body for request in endpoint.requests] == [endpoint.requests[0].body] * 2


def test_a_dead_endpoint_shows_and_holds_up_nothing(store, notify, endpoint, start_worker, admin):
    notify(Slack(f"http://127.0.0.1:{free_port()}/T0PSECRET"), "dead", on="success")
    notify(on="success")
    start_worker()
    assert echo.enqueue(1).wait(10) == 1
    assert eventually(lambda: outbox(admin, "dead").problem) == "No connection: connection refused."
    eventually(lambda: endpoint.groups)
    assert store.run(ledgers.has_collected_all_before(int(time.time() * SECOND)))


def test_a_jobs_text_stays_text_in_slack_and_mail(
    store, notify, endpoint, mailbox, start_worker, configure
):
    configure(public_url="https://jobs.example.com")
    notify(Slack(endpoint.url), "chat"), notify(Email("Ops <ops@example.com>; b@example.com"))
    job = echo.enqueue({"token": "s3cr3t-value"})
    text = "<!channel> *s3cr3t-value* <https://example.com|click>\r\nBcc: x@example.com"
    Holder(store).fail_all(failures.make_error("ValueError", text))
    start_worker()
    (request,), (message,) = (
        eventually(lambda: endpoint.requests),
        eventually(lambda: mailbox.messages),
    )
    section, context = request.json["blocks"]
    link = f"https://jobs.example.com/jobs/{job.id}/"
    assert section["text"]["type"] == "plain_text"
    assert f"&lt;!channel&gt; *{MASK}*" in section["text"]["text"]
    assert context["elements"][0]["text"] == f"<{link}|Open the job>"
    assert mailbox.recipients == [["ops@example.com", "b@example.com"]]
    assert message["Subject"] == "[Jobsite] tests.support.tasks.echo failed in default"
    assert link in message.get_content()
    assert "s3cr3t" not in message.get_content() + json.dumps(request.json)


def test_without_a_mail_server_it_says_so(notify, start_worker, admin):
    notify(Email("ops@example.com"))
    reporting.send_test(admin, "alerts")
    start_worker()
    assert "JOBSITE_EMAIL_URL" in eventually(lambda: outbox(admin).problem)


def test_a_burst_tells_before_it_exits(store, start_declaring, endpoint, folder):
    job = fail.enqueue()
    code = f"""
        from tests.support.tasks import note
        notify("hook", Webhook({endpoint.url!r}, {SECRET!r}))
        notify("own", lambda notice: note({folder!r}, notice.groups[0].job_id))
    """
    assert start_declaring(code, "--burst").wait() == 0
    assert [group["job_id"] for group in endpoint.groups] == noted(folder) == [job.id]


def test_a_function_is_called_once_a_job_and_its_own_jobs_do_not_loop(
    store, start_declaring, folder, admin
):
    code = f"""
        from tests.support.tasks import fail, note
        async def tell(notice):
            note({folder!r}, notice.groups[0].job_id)
            await fail.aenqueue()
        notify("alerts", tell, window=0)
    """
    start_declaring(code), start_declaring(code)
    jobs = enqueue_many(fail.prepare() for _ in range(100))
    eventually(lambda: counts(store) == {"failure": 200})
    eventually(lambda: store.run(ledgers.has_collected_all_before(int(time.time() * SECOND))))
    eventually(lambda: not outbox(admin).waiting)
    assert sorted(noted(folder)) == sorted(job.id for job in jobs)


def test_one_that_left_the_code_stops_and_leaves_no_subscriber(
    store, start_declaring, endpoint, admin, redis_server
):
    start_declaring(f"notify('alerts', Slack({endpoint.url!r}))").stop()
    with pytest.raises(ValueError, match="declared in code"):
        reporting.delete_rule(admin, "notification", "alerts")

    def age(seconds):
        def step(change):
            change.ledger.declared_at -= seconds * SECOND

        store.run(ledgers.change(store, "notification alerts", step))

    age(30)
    fail.enqueue()
    assert start_declaring("", "--burst").wait() == 0
    assert (counts(store), endpoint.requests) == ({"failure": 1}, [])
    age(7 * 86400)
    start_declaring("")
    eventually(lambda: not redis_server.client.keys("*:subscriptions"))
    assert not redis_server.client.keys("*:rule*")
