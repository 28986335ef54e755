import itertools
import random
from datetime import timedelta

import pytest

from queues import InvalidInput, enqueue_many, task
from queues.core import failures
from queues.core.options import JobTemplate
from queues.core.query import JobQuery
from queues.core.search import parse_search
from queues.store import listing, summaries
from tests.support.holding import Holder, change, find_all
from tests.support.tasks import echo

TIMEOUT = failures.make_error("GatewayTimeout", "no answer", cause="here")
DECLINED = failures.make_error("JobError", "card declined", "declined")


@task(name="till.charge")
def charge(customer_id, details=None, password=None): ...


@task(name="till.refund")
def refund(customer_id, details=None, password=None): ...


@pytest.fixture
def shop(store):
    """Some hundred jobs of two tasks in two queues, in every state."""
    chance, jobs = random.Random(1), []

    def add(queue, count, **options):
        for _ in range(count):
            made = chance.choice([charge, refund]).using(
                queue_name=queue, priority=chance.choice([0, 0, 5]), **options
            )
            details = {
                "city": chance.choice(["Zürich", 'Say "hi"']),
                "pad": "x" * chance.choice([1, 1, 3000]),
            }
            jobs.append(made.enqueue(chance.randrange(30), details, password="hunter2"))

    for queue in ("pay", "Mail"):
        holder = Holder(store, "host-1/1", queue)
        for end in (
            holder.succeed_all,
            lambda h=holder: h.fail_all(TIMEOUT),
            lambda h=holder: h.fail_all(DECLINED),
        ):
            add(queue, 40)
            end()
        add(queue, 40)
        holder.claim(10)
        add(queue, 20, run_after=timedelta(hours=chance.random() + 1))
    change(store, "cancel", *jobs[-5:])
    change(store, "delete", *jobs[:5])
    return store.run(listing.find_rows(job.id for job in jobs))


def name_of(job):
    return job.record.task.removeprefix("till.")


@pytest.mark.parametrize(
    ("search", "wanted"),
    [
        ("", lambda job: True),
        ("state:failure", lambda job: job.record.state == "failure"),
        ("state:queued", lambda job: job.record.state == "queued"),
        (
            "state:scheduled task:REFUND",
            lambda job: (job.record.state, name_of(job)) == ("scheduled", "refund"),
        ),
        (
            "task:charge queue:mail",
            lambda job: (name_of(job), job.queue_name) == ("charge", "Mail"),
        ),
        ("kind:declined", lambda job: job.record.extra.kind == "declined"),
        ("error:gatewaytimeout", lambda job: job.record.extra.fingerprint == TIMEOUT.fingerprint),
        (
            f"group:{TIMEOUT.fingerprint} task:charge",
            lambda job: "Gateway" in job.record.extra.error_line and name_of(job) == "charge",
        ),
        ("customer_id:1", lambda job: job.payload.args[0] == 1),
        ("city:ZÜRICH", lambda job: job.payload.args[1]["city"] == "Zürich"),
        (
            """'say "hi"' declined""",
            lambda job: job.payload.args[1]["city"] != "Zürich" and job.record.extra.kind,
        ),
        ("state:running worker:host-1", lambda job: job.record.state == "running"),
        ("day:today day:today", lambda job: True),
    ],
)
def test_pages_add_up_to_exactly_the_jobs_that_match(store, shop, search, wanted):
    expected = sorted(job.id for job in shop if job.record.state != "deleted" and wanted(job))
    query = parse_search(search)
    assert expected
    for options in ({"limit": 7}, {"limit": 500, "budget": 10}, {"limit": 9, "oldest_first": True}):
        assert sorted(job.id for job in find_all(store, query, **options)) == expected
    assert store.run(listing.count_jobs(query, store.settings.masker)) in (None, len(expected))


def test_the_orders_of_lists(store, shop):
    def records(search):
        return [job.record for job in find_all(store, parse_search(search), limit=11)]

    changes = [record.changed_at for record in records("")]
    assert changes == sorted(changes, reverse=True)
    dues = [record.due_at for record in records("state:scheduled")]
    assert dues == sorted(dues)
    places = [(-record.priority, record.due_at) for record in records("state:queued")]
    assert places == sorted(places)


def test_indexed_searches_are_counted_without_a_scan(store, shop):
    for search, count in (("kind:declined", 80), ("state:deleted", 5), ("customer_id:1", None)):
        assert store.run(listing.count_jobs(parse_search(search), store.settings.masker)) == count


def test_secrets_cannot_be_found(store, shop):
    assert find_all(store, parse_search("hunter2")) == []
    assert find_all(store, parse_search("password:hunter2")) == []


def test_a_search_looks_past_the_preview(store):
    job = echo.enqueue(["x" * 5000, 1, 2, 3, {"order": 4711}])
    assert [found.id for found in find_all(store, parse_search("order:4711"))] == [job.id]


def test_a_scan_that_ran_out_of_budget_says_so(store):
    enqueue_many(echo.prepare(n) for n in range(3000))
    page = store.run(listing.find_jobs(parse_search("value:0"), store.settings.masker, budget=100))
    assert (page.jobs, page.exact, page.candidates) == ([], False, 3000)
    assert page.next


def test_a_made_up_cursor_is_refused(store):
    with pytest.raises(InvalidInput, match="cursor"):
        store.run(listing.find_jobs(JobQuery(), store.settings.masker, cursor="ff00"))


def test_failures_are_grouped_across_queues(store, shop):
    groups, total = store.run(summaries.failure_groups(JobQuery(), [0, 1, 2**53]))
    assert total == 2
    assert {group.sample for group in groups} == {TIMEOUT, DECLINED}
    for group in groups:
        assert (group.size, group.trend, sorted(group.queues)) == (80, [0, 80], ["Mail", "pay"])
        assert group.first_seen < group.last_seen
    assert store.run(summaries.count_by_kind(JobQuery())) == {"declined": 80}


def test_more_tasks_than_one_call_lists_are_found_in_every_state(store):
    payload = echo.prepare().payload
    jobs = [
        JobTemplate(f"task{number}", "default", delay=delay).prepare(payload)
        for delay, count in ((0, 700), (10**9, 500))
        for number in range(count)
    ]
    ids = {job.id for job in enqueue_many(jobs)}
    holder = Holder(store)
    holder.succeed(*holder.claim(100))
    assert sorted(job.id for job in find_all(store, limit=500)) == sorted(ids)


def test_counts_by_period_agree_with_the_jobs(store, shop):
    chance = random.Random(2)
    times = [job.record.changed_at for job in find_all(store, JobQuery(states=("success",)))]
    for count in (2, 3, 8):
        instants = sorted(chance.sample([0, *times, 2**53], count))
        expected = [sum(a <= each < b for each in times) for a, b in itertools.pairwise(instants)]
        assert store.run(summaries.count_by_period("success", JobQuery(), instants)) == expected
