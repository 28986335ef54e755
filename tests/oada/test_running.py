"""Run mode, on the built-in server and on a remote one."""

import asyncio
import logging
import re
import threading
import time

import pytest

from queues import InvalidInput, JobError, JobFailed
from queues.core import ksuid
from queues.core.services import Server
from queues.oada import Service, ado_job, connect, do_job, post_job
from queues.oada.bridge import intake
from queues.oada.tree import entries_of
from queues.store.summaries import summarize_queue
from tests.oada.trees import Tree, duties, today
from tests.support.waiting import eventually


def mailer(tree, **options):
    service = tree.service(**options)
    service.ran = []

    @service.on("email")
    async def email(job, context):
        service.ran.append(job.config)
        context.log.info("sending", job.config)
        if job.config.get("fails", 0) >= len(service.ran):
            raise JobError("no such mailbox", "bad-address")
        return {"sent": job.config}

    return service


def test_a_job_is_written_back_in_the_order_of_the_protocol(tree):
    async def changes_of(key):
        bodies = []
        async with connect(**tree.target) as oada:
            async for change in oada.watch(f"resources/{key}", 1):
                bodies.append(entries_of(change[0]["body"]))
                if "status" in bodies[-2:][0] and len(bodies) > 1:
                    return bodies
        return bodies

    with mailer(tree):
        key = tree.post(to="ada")
        document = tree.filed(key, "success")
    assert (document["result"], document["config"]) == ({"sent": {"to": "ada"}}, {"to": "ada"})
    assert tree.statuses(key) == ["started", "sending", "success"]
    assert all(map(ksuid.PATTERN.fullmatch, document["updates"]))
    *before, outcome, last = asyncio.run(changes_of(key))
    assert {tuple(body) for body in before} == {("updates",)}
    assert (set(outcome), set(last)) == ({"status", "result"}, {"updates"})
    day = tree.read(tree.layout.day("success", today()))
    assert (day["_type"], set(day[key])) == (
        "application/vnd.oada.service.jobs.1+json",
        {"_id", "_rev"},
    )


def test_a_failure_is_filed_under_its_kind_and_ends_do_job(tree):
    with mailer(tree):
        with pytest.raises(JobFailed, match="no such mailbox") as failed:
            tree.do(fails=1)
        key = failed.value.job_id.removeprefix("resources/")
        result = tree.filed(key, "failure")["result"]
        assert tree.do(to="ada")["result"] == {"sent": {"to": "ada"}}
    assert failed.value.kind == result["JobError"] == "bad-address"
    assert (result["name"], result["message"]) == ("JobError", "no such mailbox")
    assert "in email" in result["stack"]
    assert tree.listed("failure", "bad-address") == {key}


def test_a_def_handler_has_a_client_and_its_updates_show_while_it_runs(tree):
    service, go_on = tree.service(), threading.Event()
    order = tree.oada.post("/resources", {"total": 12})

    @service.on("make invoice")
    def invoice(job, context):
        context.log.debug("left out")
        logging.getLogger("billing").warning("slow ledger")
        context.link_in_meta(order, "resources/not-there")
        go_on.wait(20)
        own = context.oada.get(context.job_id)
        return {"total": context.oada.get(f"{order}/total"), "type": own["type"], **job.fields}

    with service:
        key = tree.link({"service": tree.name, "type": "make invoice", "note": "kept"})
        eventually(lambda: tree.statuses(key) == ["started", "slow ledger"])
        assert "status" not in tree.document(key)
        go_on.set()
        document = tree.filed(key, "success")
    assert document["result"] == {"total": 12, "type": "make invoice", "note": "kept"}
    assert tree.statuses(key) == ["started", "slow ledger", "success"]
    assert tree.read(f"/{order}/_meta/services/{tree.name}/jobs/{key}")["_id"] == document["_id"]
    assert tree.document("not-there") is None


def test_bad_entries_are_filed_with_the_reason_and_hold_up_nothing(tree, monkeypatch):
    pending = tree.layout.pending
    monkeypatch.setattr(intake, "_TIME_TO_FILL", 600)
    with mailer(tree) as service:
        tree.oada.put(pending, {"text": "x", "inline": {"type": "email"}, "a/b c": 5})
        bad = {
            "is empty": tree.link({}),
            "text as its type": tree.link({"service": tree.name, "type": 7}),
            "config has to be": tree.link({"service": tree.name, "type": "email", "config": []}),
            "has no type 'fax'. It has email": tree.post("fax"),
            "not a link": "text",
            "is not a link": "inline",
        }
        late = tree.link({})
        tree.filed(tree.post(n=1), "success")
        assert bad["is empty"] in tree.pending()
        tree.oada.put(f"/resources/{late}", {"service": tree.name, "type": "email"})
        tree.filed(late, "success")
        monkeypatch.setattr(intake, "_TIME_TO_FILL", 0)
        for reason, key in bad.items():
            assert reason in tree.filed(key, "failure")["result"]["message"]
            assert reason in tree.job(key, "failure").error.message
        eventually(lambda: not tree.pending())
    assert service.ran == [{"n": 1}, {}]
    assert "a/b c" in tree.listed("failure", "malformed")
    assert tree.listed("failure", "unknown-type") == {bad["has no type 'fax'. It has email"]}


def test_a_link_to_the_queues_copies_no_token_and_leaves_them_alone(local_tree):
    tree = local_tree
    tree.oada.put(tree.layout.queues, {"other": {"token": "hush"}}, tree=tree.layout.tree)
    queues = tree.read(tree.layout.queues)
    with mailer(tree):
        tree.oada.put(tree.layout.pending, {"sly": {"_id": queues["_id"]}})
        assert "hush" not in str(tree.filed("sly", "failure"))
    assert b"hush" not in tree.job("sly", "failure").raw_payload
    assert entries_of(tree.read(tree.layout.queues)) == entries_of(queues)


def test_a_finished_job_is_only_filed_until_its_status_is_removed(tree):
    with mailer(tree) as service:
        done = tree.link({"service": tree.name, "type": "email", "status": "success"})
        tree.filed(done, "success")
        key = tree.post(fails=1)
        tree.filed(key, "failure")
        tree.relink(key)
        tree.filed(key, "failure")
        assert len(service.ran) == 1
        for part in ("status", "result"):
            tree.oada.delete(f"/resources/{key}/{part}")
        tree.relink(key)
        assert tree.filed(key, "success")["result"] == {"sent": {"fails": 1}}
    assert tree.job(key, "success").record.attempts == len(service.ran) == 2
    assert tree.statuses(key) == ["started", "sending", "failure", "started", "sending", "success"]
    assert tree.listed("failure") == tree.listed("failure", "bad-address") == set()


def test_retry_edit_delete_restore_and_purge_act_on_the_tree(tree):
    with mailer(tree):
        key, edited = tree.post(fails=2), tree.post(fails=9, old=1)
        tree.filed(key, "failure"), tree.filed(edited, "failure")
        tree.act("retry", key)
        assert tree.filed(key, "success")["result"] == {"sent": {"fails": 2}}
        tree.act("retry", edited, payload='[[],{"config":{"to":"bo"}}]')
        assert tree.filed(edited, "success")["config"] == {"to": "bo"}
        assert tree.listed("failure") == set()
        tree.act("delete", key)
        eventually(lambda: tree.listed("success") == {edited})
        tree.act("restore", key)
        tree.filed(key, "success")
        tree.act("purge", key, edited)
        eventually(lambda: not tree.listed("success"))


def test_cancel_delete_and_unlinking_stop_a_job(tree):
    service = tree.service(concurrency=1)
    ran = []

    @service.on("email")
    async def email(job, context):
        ran.append(job.config["n"])
        await asyncio.sleep(job.config["n"] == 0 and 30)

    with service:
        running = tree.post(n=0)
        tree.job(running, "running")
        cancelled, deleted, unlinked = (tree.post(n=n) for n in (1, 2, 3))
        tree.job(unlinked, "queued")
        tree.act("cancel", cancelled), tree.act("delete", deleted)
        tree.oada.delete(f"{tree.layout.pending}/{unlinked}")
        (note,) = tree.job(unlinked, "cancelled").notes
        who = r"token remote \(\w+\)" if tree.server.domain else "jobsite"
        assert re.fullmatch(f"cancelled by {who} through OADA", f"{note.verb} by {note.actor}")
        tree.act("cancel", running)
        for key in (running, cancelled):
            assert tree.filed(key, "failure")["result"]["JobError"] == "cancelled"
        assert tree.listed("failure", "cancelled") == {running, cancelled}
        assert tree.document(deleted)["status"] == "failure"
        assert "status" not in tree.document(unlinked)
        assert not tree.pending()
        tree.act("restore", deleted)
        assert "result" not in tree.filed(deleted, "success")
    assert ran == [0, 2]


def test_retries_and_timeouts(local_tree):
    tree, service = local_tree, local_tree.service()

    @service.on("email", timeout=0.1, retries=1, backoff=0)
    def email(job, context):
        while True:
            time.sleep(0.01)

    with service:
        result = tree.filed(key := tree.post(), "failure")["result"]
    assert (result["name"], result["JobError"]) == ("TimeoutError", "timeout")
    assert tree.statuses(key) == ["started", "started", "failure"]


def test_the_backlog_can_be_skipped_and_runs_in_order_at_a_later_start(tree):
    with mailer(tree):
        pass
    with duties():
        taken_in = tree.post(n=0)
        tree.job(taken_in, "queued")
    backlog = {taken_in, tree.post(n=1)}
    with mailer(tree, skip_backlog=True) as service:
        tree.filed(tree.post(n=2), "success")
    assert (service.ran, tree.pending()) == ([{"n": 2}], backlog)
    with mailer(tree, concurrency=1) as service:
        eventually(lambda: not tree.pending())
    assert service.ran == [{"n": 0}, {"n": 1}]


def test_handlers_come_and_go_on_the_callers_loop(local_tree):
    async def main():
        job, service = {"service": "mailer", "type": "ping"}, Service("mailer")
        async with service:
            loop = asyncio.get_running_loop()

            @service.on("ping")
            async def ping(job, context):
                return {"same": asyncio.get_running_loop() is loop}

            assert (await ado_job(job, timeout=10))["result"] == {"same": True}
            service.off("ping")
            with pytest.raises(JobFailed, match="no type 'ping'"):
                await ado_job(job, timeout=10)

    asyncio.run(main())


def test_a_batch_handler_can_fail_some(local_tree):
    tree, service = local_tree, local_tree.service()
    keys = [tree.post(n=n) for n in range(4)]

    @service.on("email", batch=4, batch_wait=10)
    def email(jobs):
        for job in jobs:
            job.log.info(job.job_id)
            if job.config["n"] == 3:
                job.fail("too late", "late")
        return {"together": len(jobs)}

    with service:
        assert tree.filed(keys[0], "success")["result"] == {"together": 4}
        assert tree.filed(keys[3], "failure")["result"]["JobError"] == "late"
    assert tree.statuses(keys[1])[1] == f"resources/{keys[1]}"


def test_the_older_layout_is_written_in_kind(tree):
    old = Tree(tree.server, tree.name, is_old=True)
    first = old.link({"service": old.name, "type": "email", "config": {"fails": 1}})
    with mailer(old):
        old.filed(first, "failure")
        old.filed(second := old.post(), "success")
    assert old.read(old.layout.day("success", today()))[second] == {"_id": f"resources/{second}"}
    assert set(entries_of(old.read(old.layout.root))) == {"jobs", "jobs-success", "jobs-failure"}
    assert not old.pending()


def test_an_older_producer_is_served_beside_the_current_layout(local_tree):
    old = Tree(local_tree.server, is_old=True)
    with mailer(local_tree):
        archive = old.link({"kept": True})
        old.filed(old.link({"service": "mailer", "type": "email"}), "success")
    assert archive in old.pending()
    assert "status" not in old.document(archive)


def test_an_entry_of_queues_adds_a_server_until_it_is_deleted(local_tree, remote_tree):
    home, far = Tree(local_tree.server, remote_tree.name), remote_tree
    service = home.service()
    service.on("email")(lambda job, context: context.oada.get(f"{context.job_id}/config"))
    with service:
        home.oada.put(f"{home.layout.queues}/far", far.target)
        home.oada.put(f"{home.layout.queues}/half", {"domain": far.server.domain})
        assert far.do(n=1)["result"] == {"n": 1}
        assert home.do(n=2)["result"] == {"n": 2}
        eventually(lambda: "needs both" in str(home.connections().get("built-in/half")))
        assert not any(far.server.token in repr(vars(job)) for job in home.jobs().values())
        for key in ("far", "half"):
            home.oada.delete(f"{home.layout.queues}/{key}")
        eventually(lambda: set(home.connections()) == {"built-in"})
        unseen = far.post()
        home.do()
        assert unseen in far.pending()
        assert unseen not in home.jobs()


def test_a_failing_server_does_not_keep_the_jobs_of_others_from_retention(store, remote_tree):
    home, entry = Tree(Server(), remote_tree.name), f"{remote_tree.layout.queues}/far"

    def state():
        return getattr(home.connections().get("built-in/far"), "state", None)

    with mailer(home):
        home.oada.put(entry, remote_tree.target)
        eventually(lambda: state() == "connected")
        home.oada.put(entry, {"token": "revoked"})
        eventually(lambda: state() == "failing")
        home.do()
        eventually(lambda: not store.run(summarize_queue(f"oada:{home.name}")).feed_since)


def test_one_tree_under_two_names_runs_each_job_once(remote_tree, local_tree):
    tree = remote_tree
    alias = {**tree.target, "domain": tree.server.domain.replace("127.0.0.1", "localhost")}
    local_tree.oada.put(f"{tree.layout.queues}/again", alias)
    with mailer(tree) as service:
        eventually(lambda: "built-in/again" in tree.connections())
        for key in [tree.post(n=n) for n in range(20)]:
            tree.filed(key, "success")
    assert len(service.ran) == len(tree.jobs()) == 20


def test_a_wrong_token_shows_and_is_never_repeated(remote_tree, caplog):
    tree, service = (
        remote_tree,
        Service(remote_tree.name, domain=remote_tree.server.domain, token="hush"),
    )
    service.on("email")(lambda job, context: None)
    with caplog.at_level(logging.DEBUG), service:
        connection = tree.connections()["home"]
    assert connection.state == "failing"
    assert "token is not accepted" in connection.problem
    assert "token is not accepted" in caplog.text
    assert "hush" not in f"{caplog.text} {connection} {service} {vars(service)}"


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Service("a/b"), "not a service name"),
        (lambda: Service("a", domain="oada.example.com"), "both a domain and a token"),
        (lambda: Service("a", token="t"), "An OADA domain is"),
        (lambda: Service("a", domain="http://u:p@host", token="t"), "An OADA domain is"),
        (lambda: Service("a", domain="hush", token="https://example.com"), "swapped"),
        (lambda: post_job({"service": "my mailer", "type": "x"}), "not a service name"),
        (lambda: Service("a", concurrency=0), "concurrency must be"),
        (lambda: Service("a").on(lambda job, context: None), "Name the type"),
        (lambda: Service("a").on("x", timeot=1), "no option 'timeot'"),
        (lambda: Service("a").on("x")(lambda job: None), r"take \(job, context\)"),
        (lambda: post_job({"service": "a"}), "text as its type"),
        (lambda: post_job({"service": "a\n", "type": "x"}), "white space around"),
        (lambda: post_job({"service": "a", "type": "x", "config": {"s": {1}}}), "The body"),
        (lambda: do_job({"service": "a", "type": "x"}, timeout="1"), "timeout must be"),
    ],
)
def test_mistakes_are_named(store, mistake, message):
    with pytest.raises(InvalidInput, match=message):
        mistake()


def test_do_job_times_out(local_tree):
    with pytest.raises(TimeoutError, match=r"resources/\w+ has not ended in 0.3 s"):
        do_job({"service": "mailer", "type": "email"}, timeout=0.3)
