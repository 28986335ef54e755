"""Yerbie's four calls, each for many requests at once."""

import secrets
from collections.abc import Sequence

import msgspec

from queues.conf import Settings
from queues.core import names, yerbie
from queues.core.options import PreparedJob
from queues.core.outcomes import Outcome
from queues.store import changing, enqueueing, registry, working
from queues.store.calls import Operation, ScriptCall, ask, together
from queues.store.scripts import ALWAYS, Script

_CANCEL_DELAYED = Script("cancel_delayed", ALWAYS, "jobs", "change")


def schedule(jobs: Sequence[PreparedJob]) -> Operation[list[bool]]:
    """For each job, whether it was added. It is not if an unfinished job has its token."""
    keys = enqueueing.keys_for(jobs)
    stand_ins = yield from enqueueing.enqueue(jobs, keys)
    return [stand_ins.get(key, key).endswith(key) for key in keys]


def locate(tokens: Sequence[str]) -> Operation[list[tuple[str, str] | None]]:
    """For each token, the queue and key of the job that it may stand for."""
    owners = yield from enqueueing.find_unique(names.YERBIE, tokens)
    found = (names.split_id(owner or token) for owner, token in zip(owners, tokens, strict=True))
    return [at if at and at[0].startswith(names.YERBIE) else None for at in found]


def reserve(settings: Settings, queue: str, count: int) -> Operation[working.Exchanged]:
    # A holder of their own gives these jobs a lease that no later call renews.
    holder = yerbie.HOLDER + secrets.token_hex(6)
    request = working.new_exchange(settings, queue, holder, settings.yerbie_lease)
    request.room = request.thread_room = count
    request.claims_once = True
    return working.exchange(queue, request)


def finish(settings: Settings, queue: str, keys: Sequence[str]) -> Operation[set[str]]:
    """Returns the keys of those that were reserved, and so have now succeeded."""
    outcomes = [Outcome(key, working.ANY_ATTEMPT, "success") for key in keys]
    refused = yield from working.finish(settings, queue, yerbie.HOLDER, outcomes)
    return set(keys).difference(refused)


def delete(queue: str, keys: Sequence[str]) -> Operation[set[str]]:
    """Returns the keys of those that were still delayed, and so are now cancelled."""
    request = {
        "keys": keys,
        "actor": "a Yerbie client",
        "action": changing.new_action_id(),
        "before": changing.FOREVER,
    }
    changed, _ = msgspec.msgpack.decode(
        (yield from ask(ScriptCall(_CANCEL_DELAYED, queue, request)))
    )
    return set(changed)


def keep_up(settings: Settings) -> Operation[None]:
    """End expired reservations and queue what is due, even while no client asks for jobs."""
    queues = [each for each in (yield from registry.queue_names()) if each.startswith(names.YERBIE)]
    yield from together(
        working.exchange(queue, working.new_exchange(settings, queue, yerbie.HOLDER, lease=0))
        for queue in queues
    )
