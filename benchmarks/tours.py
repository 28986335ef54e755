"""An operator's tour of each console: every page and every action, with what must come back."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import urlencode

from benchmarks import consoles
from benchmarks.browsing import Form, attributes
from benchmarks.drivers.incident import FAILING

SELECTED = 20
# What one tour uses up.
FAILURES_USED, SCHEDULED_USED = 3 + 2 * SELECTED, 3

_ROW, _RQ_ROW = "<tr data-id=", 'name="_selected_action"'
_TASK = "shop.tasks.charge"
_ARGUMENTS = '{"customer_id": 0, "amount": 1, "note": "By hand"}'
_polls = itertools.count()


class Step(NamedTuple):
    name: str
    path: str
    holds: str  # a pattern that the answer must have
    form: Form | None = None  # makes it a POST
    status: int = 200


def of_jobsite(console: consoles.Jobsite) -> Iterator[Step]:
    """Take each step before asking for the next."""

    def ids(state: str) -> list[str]:
        page = console.visitor.get(_search(f"queue:{FAILING} state:{state}"))
        return attributes(page, r'<tr data-id="([^"]+)"')

    failed = ids("failure")
    yield from _pages(failed[0])
    yield from _live_regions(failed)
    yield from _actions(failed, ids("scheduled"))


def _search(search: str, **more: int) -> str:
    return "/jobs/?" + urlencode({"q": search, **more})


def _pages(job: str) -> Iterator[Step]:
    yield Step("Overview", "/", "have failed")
    yield Step("Queues", "/queues/", f'id="queue-{FAILING}"')
    yield Step("One queue", f"/queues/{FAILING}/", _TASK)
    yield Step("One queue's week", f"/queues/{FAILING}/?range=week", _TASK)
    yield Step("All jobs", "/jobs/", _ROW)
    yield Step("100 successes", _search("state:success", size=100), _ROW)
    yield Step("100 scheduled jobs", "/scheduled/?size=100", _ROW)
    yield Step("Failures by cause", "/failure/", "GatewayTimeoutError")
    yield Step("Failures by kind", "/failure/?by=kind", "No failure has a kind")
    yield Step("Failures by day", "/failure/?by=day", 'id="bucket-day:')
    yield Step("Successes by day", "/success/", 'id="bucket-day:')
    yield Step("One job", f"/jobs/{job}/", "incident.py")
    yield Step("Download arguments", f"/jobs/{job}/arguments/", "customer_id")
    yield Step("Form for a new job", "/jobs/new/", _TASK)
    yield Step("Workers", "/workers/", "No worker is running")
    yield Step("Recurring schedules", "/scheduled/recurring/", "There are none")
    yield Step("Services", "/services/", "no OADA service")
    yield Step("Notifications", "/notifications/", "Nobody is told")
    yield Step("Reports", "/reports/", "There are no reports")
    yield Step("API tokens", "/tokens/", "There are no tokens")
    yield Step("Completion", "/search/vocabulary/", "GatewayTimeoutError")
    yield Step("Search by error", _search("error:GatewayTimeout"), _ROW)
    yield Step("Search by argument, first answer", _search("customer_id:47"), "[Ss]earching")


def _live_regions(failed: list[str]) -> Iterator[Step]:
    topics = {
        "overview": ["diagnosis?", "traffic?", "queues?brief=1"],
        "queues": ["queues?"],
        "queue": [f"queue?name={FAILING}", f"queue-figures?name={FAILING}"],
        "job table": ["new?q=state:failure", f"rows?ids={'+'.join(failed)}"],
        "causes": ["causes?"],
        "days": ["daily?state=success", "days?state=success"],
        "job": [f"job?id={failed[0]}", f"log?id={failed[0]}"],
        "workers": ["workers?"],
        "audit": ["audit?"],
    }
    for name, own in topics.items():
        # Every page has the first two. A parameter that is new keeps each from the cache.
        fresh = [f"{topic}&poll={next(_polls)}" for topic in ("counts?", "activity?", *own)]
        holds = "(?s)" + ".*".join(f'#live-{topic.partition("?")[0]}"' for topic in fresh)
        yield Step(f"Live update: {name}", "/live/", holds, {"topics": " ".join(fresh)})


def _actions(failed: list[str], scheduled: list[str]) -> Iterator[Step]:
    def act(name: str, verb: str, ids: list[str], did: str, **more: str) -> Step:
        form = {"verb": verb, "ids": " ".join(ids), **more}
        return Step(name, "/actions/", rf"{did} {len(ids)} jobs?\.<", form)

    retried, deleted, edited, *rest = failed
    first, second = rest[:SELECTED], rest[SELECTED : 2 * SELECTED]
    yield act("Retry a job", "retry", [retried], "Retried")
    yield act("Delete a job", "delete", [deleted], "Deleted")
    yield act("Restore a job", "restore", [deleted], "Restored")
    yield act("Purge a job", "purge", [deleted], "Purged")
    yield act("Run a job now", "retry", scheduled[:1], "Queued")
    yield act("Cancel a job", "cancel", scheduled[1:2], "Cancelled")
    yield act("Reschedule a job", "reschedule", scheduled[2:3], "Rescheduled", when="3600")
    yield Step("Form to edit a job", f"/jobs/{edited}/edit/ask/", "customer_id")
    yield Step("Edit a job", f"/jobs/{edited}/edit/", "retried 1 job", {"arguments": _ARGUMENTS})
    new_job = {"task": _TASK, "queue": FAILING, "arguments": _ARGUMENTS}
    yield Step("Enqueue a job", "/actions/enqueue/", "", new_job, 204)
    selection = {"verb": "retry", "ids": " ".join(first)}
    yield Step("Confirm a selection", "/actions/ask/", rf"Retry {SELECTED} jobs\?", selection)
    yield act(f"Retry {SELECTED} jobs", "retry", first, "Retried")
    yield act(f"Delete {SELECTED} jobs", "delete", second, "Deleted")
    matching = {"verb": "retry", "q": "state:failure"}
    yield Step("Confirm all matching", "/actions/ask/", r"Retry [\d,]+ jobs\?", matching)
    yield Step("Pause a queue", f"/queues/{FAILING}/pause/", "Paused", {})
    yield Step("Resume a queue", f"/queues/{FAILING}/resume/", "Resumed", {})
    yield Step("Limit a queue", f"/queues/{FAILING}/limits/", "9 jobs at", {"concurrency": "9"})
    yield Step("Audit", "/audit/", "Set the limits of")
    yield Step("Audit of one job", f"/audit/?q={deleted}", "Purged 1 job")


def of_django_rq(console: consoles.DjangoRq) -> Iterator[Step]:
    """It answers an action with a redirect, which is not followed. Counts show that it acted."""

    def ids(registry: str) -> list[str]:
        page = console.visitor.get(f"{queue}{registry}/")
        return attributes(page, rf'<input(?=[^>]*{_RQ_ROW})[^>]*value="([^"]+)"')

    def act(name: str, path: str, **form: str | list[str]) -> Step:
        return Step(name, path, "", form, 302)

    queue = console.failing_queue
    number = queue.split("/")[-2]
    (retried, deleted, *rest), scheduled = ids("failed"), ids("scheduled")
    first, second = rest[:SELECTED], rest[SELECTED : 2 * SELECTED]
    states = ("failure", "queued")
    failures, queued = (console.driver.ask("count", state, FAILING) for state in states)
    yield Step("Overview", "/rq/", FAILING)
    yield Step("Queues", "/rq/", FAILING)
    yield Step("One queue", f"{queue}details/", FAILING)
    yield Step("100 successes", f"{queue}finished/", _RQ_ROW)
    yield Step("100 scheduled jobs", f"{queue}scheduled/", _RQ_ROW)
    yield Step("One job", f"{queue}{retried}/", "FAILED")
    yield Step("Workers", f"/rq/workers/{number}/", FAILING)
    yield act("Retry a job", f"{queue}{retried}/requeue/")
    yield act("Delete a job", f"{queue}{deleted}/delete/")
    yield act("Run a job now", f"{queue}{scheduled[0]}/enqueue/")
    selection: Form = {"action": "requeue", "_selected_action": first}
    yield Step("Confirm a selection", f"/rq/queues/confirm-action/{number}/", first[0], selection)
    actions = f"/rq/queues/actions/{number}/"
    yield act(f"Retry {SELECTED} jobs", actions, action="requeue", job_ids=first)
    yield act(f"Delete {SELECTED} jobs", actions, action="delete", job_ids=second)
    console.expect(failures - 2 - 2 * SELECTED, "failure", FAILING)
    console.expect(queued + 2 + SELECTED, "queued", FAILING)
