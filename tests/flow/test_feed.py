from queues import enqueue_many
from queues.store import feed, registry
from tests.store.test_changes import enforce_retention
from tests.support.holding import Holder, change, counts
from tests.support.tasks import echo
from tests.support.waiting import eventually


def consume(store, name="watcher", holder="one", seen=None, queue="default", lease=30):
    return store.run(feed.consume(queue, name, holder, lease, seen))


def test_nothing_is_written_unless_someone_wants_it(store, redis_server):
    store.run(registry.subscribe(feed.Subscription("watcher", ("failure",))))
    echo.enqueue()
    Holder(store).succeed_all()
    assert redis_server.client.keys("*:feed") == []


def test_events_come_again_until_they_are_acknowledged(store):
    store.run(registry.subscribe(feed.Subscription("watcher", ("failure",))))
    job = echo.enqueue()
    Holder(store).fail_all()
    change(store, "retry", job)
    first = consume(store, lease=1)
    assert [
        (event.job_id, event.name, event.record.extra.error_line) for event in first.events
    ] == [(job.id, "failure", "ValueError: it broke")]
    assert consume(store, holder="two") is None
    again = eventually(lambda: consume(store, holder="two"))
    assert again == first
    assert consume(store, holder="two", seen=again.cursor).events == []


def test_restoring_a_failure_is_no_news(store):
    job = echo.enqueue()
    Holder(store).fail_all()
    store.run(registry.subscribe(feed.Subscription("watcher", ("failure",))))
    change(store, "delete", job)
    change(store, "restore", job)
    assert consume(store).events == []


def test_retention_waits_for_every_subscriber(store, configure):
    store = configure(keep_finished=0, keep_finished_at_least=0)
    for name in ("quick", "gone"):
        store.run(registry.subscribe(feed.Subscription(name, ("success",), ("default",))))
    enqueue_many(echo.prepare() for _ in range(5000))
    Holder(store).succeed_all()
    seen, count = None, 0
    while (consumed := consume(store, "quick", seen=seen)).events:
        seen, count = consumed.cursor, count + len(consumed.events)
    enforce_retention(store)
    assert (count, counts(store)) == (5000, {"success": 5000})
    store.run(registry.unsubscribe("gone"))
    enforce_retention(store)
    assert counts(store) == {}
