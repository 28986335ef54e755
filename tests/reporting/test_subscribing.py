import pytest

from queues.core.reporting.rules import Report
from queues.store import feed, ledgers
from tests.support.holding import Holder
from tests.support.tasks import echo


@pytest.mark.parametrize("round_trips", [1, 2])
def test_a_process_that_saw_no_rules_does_not_end_the_first_ones_subscription(store, round_trips):
    def add_a_rule_and_end_a_job():
        store.run(ledgers.declare(store, [Report.checked("all", {"Id": "/id"}, "@daily")]))
        echo.enqueue()
        Holder(store).succeed_all()

    def overtaken(operation):
        replies = None
        for trip in range(1, 100):
            try:
                calls = operation.send(replies)
            except StopIteration:
                return
            replies = yield calls
            if trip == round_trips:
                add_a_rule_and_end_a_job()

    store.run(overtaken(ledgers.keep_subscribed()))
    assert len(store.run(feed.consume("default", ledgers.SUBSCRIBER, "test", 30)).events) == 1
