"""Retrying, cancelling, deleting and the rest: for chosen jobs, or for all that match."""

from collections import Counter
from typing import Any, cast

from django.db.models import Q
from django.http import HttpResponse
from django.utils import timezone
from django.utils.html import format_html

from queues.actions import bulk
from queues.actions.actors import Actor
from queues.actions.jobs import MOST_IDS, NEEDS, JobVerb, act_on_jobs
from queues.console import replies
from queues.console.fields import read_when
from queues.console.formats import counted
from queues.console.pages import Visit, page
from queues.console.regions import Parameters, region
from queues.console.scene import Scene
from queues.console.views.audit import PAST_TENSE, describe
from queues.core.errors import InvalidInput
from queues.core.search import parse_search
from queues.models import Action
from queues.store import listing
from queues.store.changing import Changed, new_action_id

_COUNT_STEP = 20_000
_STATE_IN_WORDS = {
    "success": "finished",
    "failure": "failed anew",
    "gone": "no longer stored",
    "duplicate": "held back by an unfinished job with the same unique key",
}


def _verb(visit: Visit) -> JobVerb:
    if visit.text("verb") not in NEEDS:
        raise InvalidInput(f"The action must be one of {', '.join(NEEDS)}.")
    verb = cast(JobVerb, visit.text("verb"))
    visit.actor.require(NEEDS[verb])
    return verb


@page(method="POST")
def act(visit: Visit) -> HttpResponse:
    verb, ids = _verb(visit), visit.text("ids").split()
    if not ids:
        raise InvalidInput("No job is selected.")
    seen_at, run_after = visit.number("seen_at"), read_when(visit)
    did = "queued" if _is_run_now(visit, verb, ids) else PAST_TENSE[verb]
    result = act_on_jobs(visit.actor, verb, ids, seen_at=seen_at, run_after=run_after)
    undo = ""
    if verb == "delete" and result.changed:
        undo = format_html(
            '<button class="small" data-verb="restore" data-id="{}">Undo</button>',
            " ".join(result.changed),
        )
    return replies.done(outcome(did, result), undo)


def _is_run_now(visit: Visit, verb: JobVerb, ids: list[str]) -> bool:
    """That is what retrying is called where no job has ended."""
    jobs = visit.scene.read(listing.find_rows(ids[:MOST_IDS])) if verb == "retry" else []
    return {job.record.state for job in jobs} == {"scheduled"}


def outcome(did: str, result: Changed) -> str:
    states = Counter(_STATE_IN_WORDS.get(each, each) for each in result.unchanged.values())
    if not result.changed and states.total() == 1:
        return f"Nothing was done: the job is now {next(iter(states))}."
    said = f"{did.capitalize()} {counted(len(result.changed))}."
    left = ", ".join(f"{count:,} now {state}" for state, count in states.items())
    return f"{said} Left alone: {left}." if left else said


@page(method="POST")
def ask(visit: Visit) -> HttpResponse:
    """The confirmation. Where only a scan can count, it asks for itself again until it has."""
    verb, ids, search = _verb(visit), visit.text("ids").split(), visit.text("q")
    scene, cursor = visit.scene, None
    seen_at = visit.number("seen_at") or scene.now
    if ids:
        count, is_run_now = len(ids), _is_run_now(visit, verb, ids)
    else:
        query = bulk.affected(visit.actor, verb, parse_search(search, visit.zone), seen_at)
        is_run_now = verb == "retry" and query.states == ("scheduled",)
        exact = scene.read(listing.count_jobs(query, scene.masker))
        count = (visit.number("total") or 0) if exact is None else exact
        if exact is None:
            found = scene.read(
                listing.find_jobs(
                    query, scene.masker, limit=_COUNT_STEP, cursor=visit.text("cursor")
                )
            )
            count, cursor = count + len(found.jobs), found.next
    return visit.dialog(
        "confirm",
        verb=verb,
        label="Run" if is_run_now else verb.capitalize(),
        ids=" ".join(ids),
        search=search,
        about=visit.text("about"),
        count=count,
        cursor=cursor,
        seen_at=seen_at,
        action=visit.text("action") or new_action_id(),
        keep_deleted=scene.store.settings.keep_deleted,
    )


@page(method="POST")
def begin(visit: Visit) -> HttpResponse:
    search = visit.text("q")
    action = bulk.begin(
        visit.actor,
        _verb(visit),
        parse_search(search, visit.zone),
        search,
        seen_at=visit.number("seen_at"),
        total=visit.number("total"),
        action_id=visit.text("action"),
        run_after=read_when(visit),
    )
    bulk.run_in_background(action.id)
    # The region `activity` takes over from here.
    return replies.done("")


@page(method="POST")
def stop(visit: Visit, action_id: str) -> HttpResponse:
    stopped = bulk.stop(visit.actor, action_id)
    return replies.done(
        "Stopped. What was done stays done." if stopped else "It had already ended."
    )


@page(method="POST")
def undo(visit: Visit, action_id: str) -> HttpResponse:
    action = bulk.undo(visit.actor, action_id)
    bulk.run_in_background(action.id)
    return replies.done("")


@region("activity")
def activity(actor: Actor, scene: Scene, parameters: Parameters) -> dict[str, Any]:
    """Bulk actions that are running. One that has ended stays for what is left of its lease."""
    current = Q(status=Action.Status.RUNNING) | Q(leased_until__gt=timezone.now())
    # Sorted here, or the database may walk the whole trail in order to find them.
    found = Action.objects.filter(current).exclude(work="").order_by()
    latest = sorted(found, key=lambda entry: entry.at, reverse=True)[:3]
    return {"entries": [describe(actor, entry) for entry in latest]}
