"""Acting on all the jobs that match a query, in the background.

The work's state is in its audit entry, so any process can take it up where another left off.
"""

import contextlib
import functools
import logging
import re
import threading
import time
from collections.abc import Iterator
from datetime import datetime, timedelta

import msgspec
from django.db import IntegrityError, connections, transaction
from django.db.models import F, Q
from django.utils import timezone

from queues.actions.actors import Actor, Forbidden
from queues.actions.audit import new_entry
from queues.actions.jobs import NEEDS, JobVerb, make_change
from queues.core.errors import InvalidInput, JobsiteError, StoreUnavailable
from queues.core.query import JobQuery
from queues.core.records import State
from queues.models import Action
from queues.store import get_store, listing, registry
from queues.store.changing import FOREVER, Change, change_jobs, new_action_id

logger = logging.getLogger("queues")

APPLIES_TO: dict[JobVerb, tuple[State, ...]] = {
    "retry": ("scheduled", "failure", "cancelled"),
    "reschedule": ("scheduled", "queued", "failure", "cancelled"),
    "cancel": ("scheduled", "queued", "running"),
    "delete": ("scheduled", "queued", "success", "failure", "cancelled"),
    "restore": ("deleted",),
    "purge": ("scheduled", "queued", "success", "failure", "cancelled", "deleted"),
}

_STEP = 5000
_LEASE = timedelta(seconds=10)
_LOOK_EVERY = 5.0


class _Work(msgspec.Struct):
    query: JobQuery
    change: Change


def affected(actor: Actor, verb: JobVerb, query: JobQuery, seen_at: int) -> JobQuery:
    """The jobs that the action would touch: those that it applies to, and that matched then."""
    actor.require(NEEDS[verb])
    query = actor.narrow(query)
    if verb == "restore" and not query.states:
        query = msgspec.structs.replace(query, states=("deleted",))
    states = tuple(state for state in query.wanted_states if state in APPLIES_TO[verb])
    if not states:
        raise InvalidInput(f"Only {', '.join(APPLIES_TO[verb])} jobs can take a {verb}.")
    until = seen_at + 1 if query.until is None else min(query.until, seen_at + 1)
    return msgspec.structs.replace(query, states=states, until=until)


def begin(
    actor: Actor,
    verb: JobVerb,
    query: JobQuery,
    search: str,
    *,
    seen_at: int | None = None,
    total: int | None = None,
    action_id: str | None = None,
    run_after: datetime | timedelta | None = None,
) -> Action:
    """Record the action, for `run_in_background` or `steps`. `search` is the query in words.

    A confirmation passes on when it counted, what it counted, and an id of its own making: the
    same id a second time gives the first action.
    """
    store = get_store()
    seen_at = min(seen_at or FOREVER, store.run(registry.now()))
    query = affected(actor, verb, query, seen_at)
    if action_id is not None and not re.fullmatch("[0-9a-f]{16,32}", action_id):
        raise InvalidInput("An action's id is 16 to 32 hex digits.")
    change = make_change(actor, verb, action_id or new_action_id(), seen_at + 1, run_after)
    counted = store.run(listing.count_jobs(query, store.settings.masker))
    work = msgspec.json.encode(_Work(query, change)).decode()
    total = total if counted is None else counted
    target = store.settings.masker.text(search)
    entry = new_entry(actor, verb, target, id=change.action, total=total, work=work)
    try:
        with transaction.atomic():
            entry.save(force_insert=True)
    except IntegrityError:
        return Action.objects.get(id=entry.id)
    return entry


def undo(actor: Actor, action_id: str) -> Action:
    """Begin to restore what a deletion removed."""
    actor.require("delete")
    query, store = JobQuery(deleted_by=(action_id,)), get_store()
    if not store.run(listing.count_jobs(actor.narrow(query), store.settings.masker)):
        raise InvalidInput("Nothing is left to restore: the jobs are back already, or purged.")
    return begin(actor, "restore", query, f"action:{action_id}")


def stop(actor: Actor, action_id: str) -> bool:
    """What it has done stays done. Returns whether it was still running."""
    action = Action.objects.filter(id=action_id).exclude(work="").first()
    if action is None:
        return False
    actor.require(NEEDS[action.verb])  # type: ignore[index]
    if actor.queues is not None and action.actor != actor.name:
        raise Forbidden("Access to some queues allows stopping only one's own actions.")
    running = Action.objects.filter(id=action_id, status=Action.Status.RUNNING)
    return bool(running.update(status=Action.Status.STOPPED, problem=f"Stopped by {actor.name}."))


def steps(action_id: str) -> Iterator[Action]:
    """Do the work here, yielding its entry after each step. Ends at once if another is at it."""
    entry = Action.objects.filter(id=action_id)
    running = entry.filter(status=Action.Status.RUNNING)
    unleased = Q(leased_until=None) | Q(leased_until__lt=timezone.now())
    if not running.filter(unleased).exclude(work="").update(leased_until=timezone.now() + _LEASE):
        return
    action = entry.get()
    work = msgspec.json.decode(action.work, type=_Work)
    while running.exists():
        try:
            changed, skipped, cursor = _step(work, action.cursor)
        except StoreUnavailable as error:
            running.update(problem=str(error), leased_until=timezone.now() + _LEASE)
            time.sleep(1)
        except JobsiteError as error:
            running.update(problem=str(error), status=Action.Status.FAILED)
        else:
            # Only from the cursor that this step began at, or a slow step could be counted twice.
            entry.filter(cursor=action.cursor).update(
                changed=F("changed") + changed,
                skipped=F("skipped") + skipped,
                cursor=cursor or "end",
                leased_until=timezone.now() + _LEASE,
            )
            if action.problem or not cursor:
                running.update(problem="", status=action.status if cursor else Action.Status.DONE)
        action = entry.get()
        yield action


def _step(work: _Work, cursor: str) -> tuple[int, int, str | None]:
    if cursor == "end":
        return 0, 0, None
    store = get_store()
    page = store.run(
        listing.find_jobs(
            work.query, store.settings.masker, limit=_STEP, cursor=cursor, oldest_first=True
        )
    )
    result = store.run(change_jobs(work.change, ((job.queue_name, job.key) for job in page.jobs)))
    return len(result.changed), len(result.unchanged), page.next


def run_in_background(action_id: str) -> None:
    thread = threading.Thread(target=_run, args=[action_id], name="bulk action", daemon=True)
    transaction.on_commit(thread.start)


def _run(action_id: str) -> None:
    try:
        for _ in steps(action_id):
            pass
    except Exception:
        logger.exception("The bulk action %s broke off, and will be taken up again.", action_id)
    finally:
        connections.close_all()


@functools.cache
def keep_resuming() -> None:
    """From now on, this process takes up the actions that a process left when it ended."""
    threading.Thread(target=_resume_forever, name="bulk action resumer", daemon=True).start()


def _resume_forever() -> None:
    # Not at once: this may start while a project is still being imported.
    time.sleep(1)
    while True:
        # Whatever keeps the database from answering, the next look may find it gone.
        with contextlib.suppress(Exception):
            now = timezone.now()
            left = Q(leased_until__lt=now) | Q(leased_until=None, at__lt=now - _LEASE)
            abandoned = Action.objects.filter(left, status=Action.Status.RUNNING).exclude(work="")
            for action_id in abandoned.values_list("id", flat=True):
                run_in_background(action_id)
        connections.close_all()
        time.sleep(_LOOK_EVERY)
