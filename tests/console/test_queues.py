"""Removing a queue, and its figures."""

import itertools

import pytest
from playwright.sync_api import expect

from queues import schedule, set_limits
from queues.actions.actors import Actor
from queues.actions.queues import pause_queue, remove_queue
from queues.core.errors import InvalidInput
from queues.core.figures import Figures
from queues.core.options import NO_LIMITS
from queues.core.times import MINUTE
from queues.models import Action
from queues.store import changing, enqueueing, history, registry, summaries, whole
from tests.support.browser import press
from tests.support.holding import Holder, change, counts
from tests.support.incident import charge, signed_in
from tests.support.waiting import eventually

misspelt = charge.using(queue_name="paymnets")


def listed(store):
    return [queue.name for queue in store.run(summaries.summarize_queues())]


def test_a_misspelt_queue_is_removed_once_its_job_is_purged(store, console):
    charge.enqueue(1)
    change(store, "delete", misspelt.enqueue(2))
    page = console("/queues/paymnets/")
    press(page, "Remove")
    expect(page.locator("#dialog")).to_contain_text("paymnets is not empty")
    page.get_by_role("link", name="1 job").click()
    page.locator("#rows input").check()
    press(page, "Purge")
    press(page, "Purge 1 job")
    expect(page.locator("#toasts")).to_contain_text("Purged 1 job")

    page.goto("/queues/paymnets/")
    press(page, "Remove")
    held = []
    page.route("**/remove/", lambda route: held.append(route))
    press(page, "Remove queue")
    expect(page.get_by_role("button", name="Remove queue")).to_be_disabled()
    # Playwright calls a route's handler only during one of its own calls.
    eventually(lambda: page.title() and held)[0].continue_()
    expect(page.locator("#queue-rows th")).to_have_text(["payments"])
    assert page.request.get("/queues/paymnets/").status == 404
    assert page.request.get("/search/vocabulary/").json()["queue"] == ["payments"]
    assert Action.objects.get(verb="remove queue", actor="alice").target == "paymnets"


def test_it_comes_back_with_its_next_job_as_a_new_queue(store, transactional_db):
    job = misspelt.enqueue(1)
    Holder(store, queue="paymnets").succeed_all()
    change(store, "purge", job)
    set_limits("paymnets", rate=1)
    pause_queue(Actor.of_shell(), "paymnets")
    remove_queue(Actor.of_shell(), "paymnets")
    assert listed(store) == []

    job = misspelt.enqueue(2)
    (queue,) = store.run(summaries.summarize_queues())
    assert (queue.counts["queued"], queue.pause, queue.limits) == (1, None, NO_LIMITS)
    assert not store.run(history.task_figures("paymnets"))
    change(store, "purge", job)
    assert listed(store) == ["paymnets"]


def test_a_queue_that_is_in_use_stays(store, transactional_db):
    change(store, "delete", misspelt.enqueue(1))
    schedule("nightly", charge.prepare(1), cron="@daily")
    set_limits("oada:mailer", concurrency=1)
    reasons = {"paymnets": "has jobs", "payments": "schedules", "oada:mailer": "OADA service"}
    for queue, reason in reasons.items():
        with pytest.raises(InvalidInput, match=reason):
            remove_queue(Actor.of_shell(), queue)
    set_limits("empty", rate=1)
    assert signed_in("viewer").post("/queues/empty/remove/").status_code == 403
    assert listed(store) == sorted(["empty", *reasons])


def interrupted(operation, step, interrupt):
    """Returns whether the operation had as many round trips as `step`."""
    replies = None
    for number in itertools.count():
        try:
            calls = operation.send(replies)
        except StopIteration:
            return number > step
        if number == step:
            interrupt()
        replies = yield calls


@pytest.mark.parametrize("way", ["enqueue", "import"])
def test_no_moment_of_removal_hides_an_arriving_job(store, way):
    original = charge.enqueue(1)

    def arrival(queue):
        if way == "enqueue":
            prepared = [charge.using(queue_name=queue).prepare(1)]
            return enqueueing.enqueue(prepared, enqueueing.keys_for(prepared))
        (job,) = store.run(whole.read_whole("payments", [original.key]))
        job.queue_name = queue
        return whole.put_whole([job])

    for step in itertools.count():
        queue = f"queue-{step}"
        met = store.run(
            interrupted(arrival(queue), step, lambda: store.run(changing.remove_queue(queue)))  # noqa: B023
        )
        assert queue in listed(store)
        assert queue in store.run(registry.queues_for_workers())[0]
        assert counts(store, queue) == {"queued": 1}
        if not met:
            break
    assert step >= 3


def test_the_overviews_figures_agree_with_the_queues_own(store):
    charge.enqueue(1), charge.enqueue(2)
    holder = Holder(store, queue="payments")
    first, second = holder.claim()
    holder.succeed(first), holder.fail(second)
    earlier = store.run(registry.now()) - 5 * MINUTE
    past = {earlier: {charge.name: Figures(success=7, failure=1, retry=2, lost=3)}}
    store.run(history.add_history("payments", past, 365))
    for step, count in (("minute", 60), ("day", 30)):
        endings = store.run(history.recent_endings("payments", step, count))
        periods = store.run(history.queue_history("payments", step, count + 1))
        assert [sum(each) for each in endings[1:]] == [8, 2, 5]
        assert endings.success == [periods[start]["success"] for start in endings.starts]
