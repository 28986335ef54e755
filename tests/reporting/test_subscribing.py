"""Every process subscribes now and then, and may do so with rules that have just been changed."""

import itertools

import pytest

from queues.core.reporting.destinations import Email
from queues.core.reporting.rules import Notification
from queues.store import feed, ledgers
from tests.support.holding import Holder
from tests.support.tasks import echo

OPS = Email("ops@example.com")


@pytest.mark.parametrize("queue_exists", [True, False])
@pytest.mark.parametrize("round_trips", [1, 2, 3, 4])
@pytest.mark.parametrize(
    "before", [None, {"queues": "other", "on": "success"}, {"on": "failure"}], ids=str
)
def test_a_process_with_older_rules_loses_no_event(store, before, round_trips, queue_exists):
    def save(**options):
        rule = Notification.checked("alerts", OPS, **options)
        store.run(ledgers.change(store, rule.key, lambda change: change.define(rule), rule))
        store.run(ledgers.keep_subscribed())

    ended = []

    def end_a_job(queue):
        ended.append(echo.using(queue_name=queue).enqueue())
        Holder(store, queue=queue).succeed_all()

    def overtaken(operation):
        replies = None
        for trip in itertools.count(1):
            try:
                calls = operation.send(replies)
            except StopIteration:
                return
            replies = yield calls
            if trip == round_trips:
                save(on="success")
            if trip >= round_trips:
                end_a_job("default" if queue_exists else f"new-{trip}")

    echo.enqueue().cancel()
    if before:
        save(**before)
    store.run(overtaken(ledgers.keep_subscribed()))
    kept = [
        event.job_id
        for queue in dict.fromkeys(job.queue_name for job in ended)
        for event in store.run(feed.consume(queue, ledgers.SUBSCRIBER, "test", 30)).events
    ]
    assert kept == [job.id for job in ended]
    assert ended or (not before and round_trips > 2)
