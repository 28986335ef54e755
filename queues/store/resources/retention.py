"""Removing old successes, resources that nothing links to, and old history."""

from queues.conf import Settings
from queues.core.times import SECOND
from queues.store import layout
from queues.store.calls import Operation, ScriptCall, ask
from queues.store.health import read_health
from queues.store.resources import scripts


def sweep_resources(settings: Settings) -> Operation[None]:
    """In bounded steps, until nothing is due. Any number of processes may do so at once."""
    short_of_memory = (yield from read_health()).is_nearly_full
    finished = max(settings.keep_finished, settings.keep_finished_at_least)
    at_least = 0 if short_of_memory else settings.keep_finished_at_least
    ages = {
        "finished": max(settings.keep_finished, at_least),
        "at_least": at_least,
        "orphans": finished,
        "changes": 0 if short_of_memory else settings.keep_oada_changes,
        "removals": max(finished, settings.keep_oada_changes),
    }
    rules = {name: round(age * SECOND) for name, age in ages.items()}
    rules["count"] = settings.keep_finished_count
    has_more, after = True, b""
    while has_more:
        request = {**rules, "after": (after or b"").decode()}
        has_more, after = yield from ask(ScriptCall(scripts.SWEEP, layout.RESOURCES, request))
