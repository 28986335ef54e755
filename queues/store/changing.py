"""Changing jobs and queues on an operator's word. Permissions are checked above this layer."""

import secrets
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

import msgspec

from queues.core import names, strict_json
from queues.core.options import QueueLimits
from queues.core.payload import set_apart
from queues.core.records import State
from queues.core.times import SECOND
from queues.store import layout
from queues.store.calls import Operation, ScriptCall, ask, batches_by_queue
from queues.store.registry import register_queue
from queues.store.scripts import ALWAYS, Script

Verb = Literal["retry", "cancel", "delete", "restore", "purge"]

_SCRIPTS: dict[Verb, Script] = {
    "retry": Script("retry", ALWAYS, "jobs", "change"),
    "cancel": Script("cancel", ALWAYS, "jobs", "change"),
    "delete": Script("delete", ALWAYS, "jobs", "change"),
    "restore": Script("restore", ALWAYS, "jobs", "change"),
    "purge": Script("purge", ALWAYS, "jobs", "log"),
}
_PAUSE = Script("pause", ALWAYS)
_SET_LIMITS = Script("set_limits", ALWAYS)
_REMOVE_QUEUE = Script("remove_queue", ALWAYS)

FOREVER = layout.FOREVER
PROGRAM = "a program"  # the actor of what is done from Python
_CALL_JOBS = 250


def new_action_id() -> str:
    return secrets.token_hex(8)


class Change(msgspec.Struct, frozen=True):
    """One action of an operator. Repeating it changes no job twice."""

    verb: Verb
    actor: str = ""
    action: str = msgspec.field(default_factory=new_action_id)
    # Jobs that entered their state at or after this instant are left alone.
    before: int = FOREVER
    # For `retry`, which also runs a scheduled job now, reschedules and edits: when to run it,
    # as in JobTemplate, and with which payload.
    delay: int = 0
    run_at: int = 0
    payload: str | None = None
    # Whether `retry` runs a scheduled job even though its dependencies have not succeeded.
    skip_dependencies: bool = False


class Changed(NamedTuple):
    changed: list[str]  # job ids
    # Job ids, with what each job is now. `duplicate` means that another job has its unique key.
    unchanged: dict[str, State | Literal["gone", "duplicate"]]


_decode_changed = msgspec.msgpack.Decoder(tuple[list[str], list[tuple[str, str]]]).decode


def change_jobs(change: Change, jobs: Iterable[tuple[str, str]]) -> Operation[Changed]:
    """`jobs` are (queue, key)."""
    request: dict[str, Any] = msgspec.structs.asdict(change)
    if change.payload:
        request["payload"], request["whole_payload"] = set_apart(change.payload)
    return (yield from _apply(change.verb, request, jobs))


def expire_jobs(
    queue: str, keys: list[str], state: State, before: int, keep: int
) -> Operation[Changed]:
    """Purge for retention. Several workers may do so at once, and `keep` jobs still remain."""
    request = {"state": state, "before": before, "keep": keep}
    return (yield from _apply("purge", request, ((queue, key) for key in keys)))


def _apply(
    verb: Verb, request: dict[str, Any], jobs: Iterable[tuple[str, str]]
) -> Operation[Changed]:
    result = Changed([], {})
    for queue, keys in batches_by_queue(dict.fromkeys(jobs), _CALL_JOBS):
        prefix = names.id_prefix(queue)
        while keys:
            call = ScriptCall(_SCRIPTS[verb], queue, {**request, "keys": keys})
            changed, unchanged = _decode_changed((yield from ask(call)))
            result.changed.extend(prefix + key for key in changed)
            result.unchanged.update((prefix + key, state) for key, state in unchanged)  # type: ignore[misc]
            keys = keys[len(changed) + len(unchanged) :]
    return result


def pause_queue(queue: str, actor: str, reason: str, until: int = FOREVER) -> Operation[None]:
    """Running jobs finish, and new ones are still accepted."""
    yield from register_queue(queue)
    pause = strict_json.encode([actor, reason]).decode()
    yield from ask(ScriptCall(_PAUSE, queue, {"pause": pause, "until_": until}))


def resume_queue(queue: str) -> Operation[None]:
    yield from ask(ScriptCall(_PAUSE, queue, {}))


def set_limits(queue: str, limits: QueueLimits) -> Operation[None]:
    """They hold at once, across all workers."""
    yield from register_queue(queue)
    request = {
        "concurrency": limits.concurrency,
        "rate": limits.rate,
        "period": round(limits.per * SECOND),
    }
    yield from ask(ScriptCall(_SET_LIMITS, queue, request))


def remove_queue(queue: str) -> Operation[str]:
    """Returns what the queue still has, in words, if that keeps it from being removed."""
    obstacle = yield from ask(ScriptCall(_REMOVE_QUEUE, queue, {}))
    return obstacle.decode() if obstacle else ""
