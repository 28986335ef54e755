"""Writing and reading the audit trail."""

import contextlib
from collections.abc import Iterator
from typing import Any

from queues.actions.actors import Actor
from queues.core.errors import InvalidInput
from queues.core.search import parse_search
from queues.core.strict_json import storable
from queues.models import Action
from queues.store.changing import new_action_id


def new_entry(actor: Actor, verb: str, target: str, **fields: Any) -> Action:
    """Not yet saved."""
    # PostgreSQL cannot hold a NUL.
    target = storable(target, 200_000).replace("\0", "")
    return Action(actor=actor.name[:200], surface=actor.surface, verb=verb, target=target, **fields)


@contextlib.contextmanager
def audited(
    actor: Actor, verb: str, target: str, action_id: str = "", /, **detail: Any
) -> Iterator[Action]:
    """The entry is written before the action, so that nothing can happen unrecorded."""
    entry = new_entry(actor, verb, target, id=action_id or new_action_id(), detail=detail)
    entry.save(force_insert=True)
    try:
        yield entry
    except Exception as error:
        entry.status, entry.problem = Action.Status.FAILED, str(error)
        entry.save()
        raise
    entry.status = Action.Status.DONE
    entry.save()


def target_for(actor: Actor, entry: Action) -> str:
    """Someone else's search tells of the arguments that it found."""
    if actor.can("view_payloads") or not (entry.work or entry.verb == "export"):
        return entry.target
    with contextlib.suppress(InvalidInput):
        if not parse_search(entry.target).reads_payloads:
            return entry.target
    return "a search in payloads"
