"""Bulk actions, and the audit trail that they are part of."""

import hashlib
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

import msgspec
from django.db.models import Q, QuerySet
from msgspec import Meta

from queues.actions import audit, bulk, jobs
from queues.actions.actors import Actor
from queues.actions.finding import locate
from queues.api import bodies
from queues.api.endpoints import Cursor, IdempotencyKey, PageSize, Routes
from queues.api.problems import Refusal, blaming, invalid
from queues.core import limits, names
from queues.core.errors import JobNotFound
from queues.core.query import JobQuery
from queues.core.search import parse_search
from queues.models import Action
from queues.store import get_store

routes = Routes("Bulk actions and audit")


class NewAction(bodies.Timed, kw_only=True):
    """Name the jobs in one way: by a search `q`, by `ids`, or as `all`."""

    verb: jobs.JobVerb
    q: Annotated[str, Meta(max_length=limits.QUERY)] | None = None
    ids: Annotated[list[bodies.JobId], Meta(min_length=1, max_length=jobs.MOST_IDS)] | None = None
    all: bool = False


class ActionDocument(msgspec.Struct):
    """`total` is null where only a scan could tell. A `skipped` job had changed meanwhile."""

    id: str
    at: datetime
    actor: str
    surface: str
    verb: str
    target: str
    detail: dict[str, Any]
    status: Literal["running", "done", "stopped", "failed"]
    total: int | None
    changed: int
    skipped: int
    problem: str | None


@routes.post("/actions", "view", statuses=(202,), example={"verb": "retry", "q": "queue:mail"})
def begin_action(
    actor: Actor, body: NewAction, idempotency_key: IdempotencyKey = ""
) -> ActionDocument:
    """It runs in the background, on the jobs that match now. Read it to follow its progress."""
    actor.require(jobs.NEEDS[body.verb])
    query, words = _selection(actor, body)
    when = body.when()
    if (body.verb == "reschedule") != (when is not None):
        raise invalid("run_after", "Rescheduling, and nothing else, takes run_after or delay.")
    action_id = None
    if idempotency_key:
        request = msgspec.json.encode((actor.name, idempotency_key, body))
        action_id = hashlib.blake2b(request, digest_size=16).hexdigest()
    with blaming("verb"):
        action = bulk.begin(actor, body.verb, query, words, action_id=action_id, run_after=when)
    bulk.run_in_background(action.id)
    return _document(actor, action)


@routes.get("/actions/{action_id}", "view")
def read_action(actor: Actor, action_id: str) -> ActionDocument:
    return _document(actor, _find(actor, action_id))


@routes.post("/actions/{action_id}/stop", "view")
def stop_action(actor: Actor, action_id: str) -> ActionDocument:
    """What it has done stays done."""
    bulk.stop(actor, _find(actor, action_id).id)
    return read_action(actor, action_id)


@routes.post("/actions/{action_id}/undo", "view", "delete", statuses=(202,))
def undo_action(actor: Actor, action_id: str) -> ActionDocument:
    """Begin to restore the jobs that a deletion took."""
    deletion = _find(actor, action_id)
    if deletion.verb != "delete":
        raise Refusal(409, "Only a deletion can be undone.")
    action = bulk.undo(actor, deletion.id)
    bulk.run_in_background(action.id)
    return _document(actor, action)


@routes.get("/audit", "view")
def list_audit_trail(
    actor: Actor, limit: PageSize = 50, cursor: Cursor = ""
) -> bodies.Page[ActionDocument]:
    """The newest first. A token that is confined to some queues sees only its own actions."""
    entries = _visible(actor).order_by("-at", "-id")
    if cursor:
        last = entries.filter(id=cursor.replace("\0", "")).first()
        if last is None:
            raise invalid("cursor", "It is not one that the audit trail gave.")
        entries = entries.filter(Q(at__lt=last.at) | Q(at=last.at, id__lt=last.id))
    found = list(entries[: limit + 1])
    items = [_document(actor, entry) for entry in found[:limit]]
    return bodies.Page(items, items[-1].id if found[limit:] else None)


def _selection(actor: Actor, body: NewAction) -> tuple[JobQuery, str]:
    if (body.q is not None) + (body.ids is not None) + body.all != 1:
        raise invalid("q", "Give exactly one of q, ids and all.")
    if body.ids:
        try:
            ids = tuple(names.job_id(*locate(actor, each)) for each in body.ids)
        except JobNotFound as error:
            raise invalid("ids", error) from None
        return JobQuery(ids=ids), " ".join(ids)
    with blaming("q"):
        query = parse_search(body.q or "")
    if query == JobQuery() and not body.all:
        raise invalid("q", 'The search is empty. To act on every job, send "all": true.')
    return query, body.q or ""


def _visible(actor: Actor) -> QuerySet[Action]:
    return Action.objects.all() if actor.queues is None else Action.objects.filter(actor=actor.name)


def _find(actor: Actor, action_id: str) -> Action:
    if found := _visible(actor).filter(id=action_id.replace("\0", "").lower()).first():
        return found
    raise Refusal(404, "There is no such action.")


def _document(actor: Actor, entry: Action) -> ActionDocument:
    masker = get_store().settings.masker
    return ActionDocument(
        entry.id,
        entry.at.astimezone(UTC),
        entry.actor,
        entry.surface,
        entry.verb,
        masker.text(audit.target_for(actor, entry)),
        masker.value(entry.detail),
        entry.status,  # type: ignore[arg-type]
        entry.total,
        entry.changed,
        entry.skipped,
        masker.text(entry.problem) or None,
    )
