"""Watch mode: others run the jobs."""

from datetime import UTC, datetime, timedelta

from queues.core.services import LeftOut, Server
from queues.store import services, summaries, working
from tests.oada.trees import Tree, duties
from tests.support.waiting import eventually

FAILURE = {"name": "Error", "message": "no", "stack": "Error: no\n  at f (a.js:1)", "JobError": "k"}


def test_a_job_is_followed_from_link_to_outcome_and_nothing_is_written(watched):
    tree = watched
    key, failing = tree.post(to="ada"), tree.post()
    job = tree.job(key, "queued")
    assert (job.record.task, job.payload.kwargs) == (
        f"oada:{tree.name}.email",
        {"config": {"to": "ada"}},
    )
    tree.update(key, "started", "Runner started")
    tree.job(key, "running")
    tree.update(key, "halfway", {"n": 1})
    eventually(lambda: [each.data for each in tree.log(key)] == ["Runner started", {"n": 1}])
    tree.finish(key, "success", {"sent": True})
    tree.finish(failing, "failure", FAILURE)
    assert tree.job(key, "success").result == {"sent": True}
    error = tree.job(failing, "failure").error
    assert (error.message, error.kind, error.traceback) == ("no", "k", FAILURE["stack"])
    eventually(lambda: [each.status for each in tree.log(key)] == ["started", "halfway", "success"])
    assert sorted(tree.statuses(key)) == ["halfway", "started", "success"]


def test_watched_jobs_are_never_claimed_or_reaped(local_tree, store):
    tree = local_tree
    waiting, running = tree.post(), tree.post()
    tree.update(running, "started")
    with duties():
        tree.job(waiting, "queued"), tree.job(running, "running")
        request = working.new_exchange(store.settings, "oada:mailer", "any/1", 30)
        request.room = request.thread_room = 10
        answer = store.run(working.exchange("oada:mailer", request))
    assert (answer.keys, answer.more, answer.held_back, answer.wake_in) == ([], False, False, None)
    summary = store.run(summaries.summarize_queue("oada:mailer"))
    assert (summary.counts["queued"], summary.counts["running"], summary.waiting_since) == (
        1,
        1,
        None,
    )


def test_past_days_appear_with_their_own_times(tree, store):
    days = {}
    for ago, status, is_old in (
        (2, "success", False),
        (3, "success", True),
        (400, "failure", False),
    ):
        past, at = Tree(tree.server, tree.name, is_old), datetime.now(UTC) - timedelta(ago)
        key = past.oada.post("/resources", {"service": tree.name, "type": "x", "status": status})[
            10:
        ]
        past.update(key, "started", at=at), past.update(key, status, at=at + timedelta(seconds=2))
        link = {key: past.layout.filed_link(f"resources/{key}")}
        past.oada.put(past.layout.day(status, str(at.date())), link, tree=past.layout.tree)
        days[key] = (status, at)
    if tree.server.domain:
        store.run(services.add_service(tree.name))
        store.run(services.put_source(tree.name, "home", tree.server))
    with duties():
        for key, (status, at) in days.items():
            record = tree.job(key, status).record
            assert abs(record.changed_at / 1e6 - 2 - at.timestamp()) < 0.001
            assert record.run_time == 2_000_000


def test_retry_cancel_and_delete_act_on_the_tree(watched):
    tree = watched
    key, deleted = tree.post(), tree.post()
    tree.update(key, "started")
    tree.finish(key, "failure", FAILURE)
    tree.job(key, "failure"), tree.job(deleted, "queued")
    tree.act("retry", key), tree.act("delete", deleted)
    eventually(lambda: tree.pending() == {key})
    assert not {"status", "result"} & set(tree.document(key))
    assert not tree.listed("failure")
    tree.update(key, "started")
    assert tree.job(key, "running").record.attempts == 2
    tree.act("cancel", key)
    assert tree.filed(key, "failure")["result"]["JobError"] == "cancelled"
    tree.job(key, "cancelled"), tree.job(deleted, "deleted")


def test_a_worker_that_has_not_heard_of_a_cancel_has_the_last_word(local_tree):
    tree = local_tree
    key = tree.post()
    with duties():
        tree.job(key, "queued"), tree.act("cancel", key), tree.filed(key, "failure")
    tree.finish(key, "success", {})
    with duties():
        tree.job(key, "success")


def test_a_cancel_that_comes_too_late_keeps_the_outcome(local_tree):
    tree = local_tree
    key = tree.post()
    with duties():
        tree.job(key, "queued")
    tree.finish(key, "success", {"sent": True})
    tree.act("cancel", key)
    with duties():
        tree.job(key, "success")
    assert tree.document(key)["result"] == {"sent": True}
    assert not tree.listed("failure")


def test_a_job_that_was_unlinked_unseen_says_so(local_tree):
    tree = local_tree
    key = tree.post()
    with duties():
        tree.job(key, "queued")
    tree.oada.delete(f"{tree.layout.pending}/{key}")
    with duties():
        assert [note.actor for note in tree.job(key, "cancelled").notes] == ["an OADA client"]


def test_a_job_keeps_its_arguments_when_its_resource_is_deleted(local_tree):
    tree = local_tree
    key = tree.post(to="ada")
    with duties():
        tree.job(key, "queued")
    tree.oada.delete(f"/resources/{key}")
    later = tree.post()
    with duties():
        tree.job(later, "queued")
    assert tree.job(key, "queued").payload.kwargs == {"config": {"to": "ada"}}


def test_a_python_service_takes_over_what_was_watched(watched, store):
    tree = watched
    waiting, begun = tree.post(), tree.post()
    tree.update(begun, "started")
    tree.job(waiting, "queued"), tree.job(begun, "running")
    assert store.run(services.services())[tree.name].mode == "watch"
    service = tree.service()
    service.on("email")(lambda job, context: {"attempt": context.attempt})
    with service:
        assert tree.filed(waiting, "success")["result"] == {"attempt": 1}
        assert tree.filed(begun, "success")["result"] == {"attempt": 2}
    assert store.run(services.services())[tree.name].mode == "run"
    assert sorted(tree.statuses(begun)) == ["started", "started", "success"]


def test_a_whole_server_can_be_watched(remote_tree, store):
    tree, server = remote_tree, remote_tree.server
    key, unfit = tree.post(), f"{tree.name} 2"
    Tree(server, unfit).post()
    store.run(
        services.watch_server(store.settings, Server.checked(f" {server.domain}/ ", server.token))
    )
    with duties():
        tree.job(key, "queued")
        assert store.run(services.left_out()) == [LeftOut(server.domain, (unfit,), 1)]
        store.run(services.unwatch_server(store.settings, services.watched_id(server)))
        eventually(lambda: not (store.run(services.connections()) or store.run(services.sources())))
        eventually(lambda: not store.run(services.left_out()))
