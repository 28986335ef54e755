"""The ledgers of notifications and reports, and the feed subscription that they share."""

import os
from collections.abc import Callable, Generator, Iterable
from typing import Any

import msgspec

from queues.core import names
from queues.core.errors import InvalidInput
from queues.core.records import FINISHED
from queues.core.reporting.ledger import RULES, Change, Ledger, Run
from queues.core.reporting.rules import Rule
from queues.store import feed, layout, registry
from queues.store.calls import Operation, Shared, ask, together
from queues.store.client import Store
from queues.store.scripts import shared_script

SUBSCRIBER = "telling"  # as stores already have it

_LEDGERS, _PARTS, _SUBSCRIPTION_VERSION = map(
    Shared, ("rules", "rule-parts", "subscription-version")
)
_CHANGE = shared_script("change_rule")
_VERSION = 8  # bytes before each ledger
_PARTS_AT_ONCE = 200

_encode = msgspec.msgpack.Encoder().encode
_encode_ledger = msgspec.json.Encoder().encode
_decode_ledger = msgspec.json.Decoder(Ledger).decode

# A function or an operation. It is repeated if another process was first, so it must
# change nothing but its argument.
Step = Callable[[Change], Any]


def all_ledgers() -> Operation[list[Ledger]]:
    found = []
    for raw in (yield from ask(("HVALS", _LEDGERS))):
        try:
            found.append(_decode_ledger(raw[_VERSION:]))
        except ValueError:
            continue  # one damaged entry must not stop the others
    return sorted(found, key=lambda ledger: ledger.rule.key)


def find_ledger(key: str) -> Operation[Ledger | None]:
    raw = yield from ask(("HGET", _LEDGERS, key))
    return _decode_ledger(raw[_VERSION:]) if raw else None


def change(store: Store, key: str, step: Step, new: Rule | None = None) -> Operation[Any]:
    """Take one step, all of it or none. Without a ledger, make one for `new`, or do nothing."""
    channel = layout.events_channel(store.settings.prefix) + layout.DUTIES
    while True:
        reads: list[Operation[Any]] = [ask(("HGET", _LEDGERS, key)), registry.now()]
        raw, now = yield from together(reads)
        if raw:
            current = Change(_decode_ledger(raw[_VERSION:]), now)
        elif new is None:
            return None
        elif (yield from ask(("HLEN", _LEDGERS))) >= RULES:
            raise InvalidInput(f"There can be at most {RULES} notifications and reports.")
        else:
            current, raw = Change(Ledger(names.new_keys(1)[0], new, now), now, True), b""
            current.define(new)
        outcome = step(current)
        result = (yield from outcome) if isinstance(outcome, Generator) else outcome
        encoded = _encode_ledger(current.ledger)
        if encoded == raw[_VERSION:] and not current.removes:
            return result
        state = b"" if current.removes else os.urandom(_VERSION) + encoded
        parts = _encode(current.written) + _encode(current.dropped)
        news = channel if current.is_news else ""
        arguments = (key, raw[:_VERSION], state, news, parts, int(current.redefines))
        if (
            yield from ask(
                ("EVAL", _CHANGE, 3, _LEDGERS, _PARTS, _SUBSCRIPTION_VERSION, *arguments)
            )
        ):
            return result


def declare(store: Store, rules: Iterable[Rule]) -> Operation[None]:
    """Confirm the rules that are in a worker's code."""

    def confirm(rule: Rule) -> Operation[None]:
        return change(store, rule.key, lambda current: current.declare(rule), rule)

    yield from together(map(confirm, rules))
    yield from keep_subscribed()


def keep_subscribed() -> Operation[None]:
    """Have the feeds keep what the rules ask for, and no more. Call it after changing a rule."""
    applied = None
    # Again if a rule has changed meanwhile, or this could have subscribed after the last removal.
    # The version comes before the rules, so that it never vouches for older ones.
    while (version := int((yield from ask(("GET", _SUBSCRIPTION_VERSION))) or 0)) != applied:
        if wanted := _subscription((yield from all_ledgers()), version):
            yield from registry.subscribe(wanted)
        elif applied is not None or (yield from _is_subscribed()):
            yield from registry.unsubscribe(SUBSCRIBER, version)
        applied = version


def has_collected_all_before(instant: int) -> Operation[bool]:
    queues = yield from registry.queue_names()
    unseen = yield from together(feed.unseen_since(queue, SUBSCRIBER) for queue in queues)
    return all(since is None or since >= instant for since in unseen)


def read_parts(series: str, first: int, end: int) -> Operation[list[bytes]]:
    """Those that are gone are left out."""
    parts: list[bytes] = []
    for start in range(first, end, _PARTS_AT_ONCE):
        fields = (f"{series}{n}" for n in range(start, min(start + _PARTS_AT_ONCE, end)))
        parts += filter(None, (yield from ask(("HMGET", _PARTS, *fields))))
    return parts


def read_run(ledger: Ledger, run: Run, at_least: int | None = None) -> Operation[list[bytes]]:
    """The parts of a run, or only enough of them for its first rows."""
    end = run.parts if at_least is None else min(run.parts, at_least)
    parts = yield from read_parts(ledger.series(run.number), 0, end)
    if len(parts) < end:
        raise InvalidInput("This run is no longer kept.")
    return parts


def _subscription(ledgers: list[Ledger], version: int) -> feed.Subscription | None:
    queries = [ledger.rule.query for ledger in ledgers]
    states = tuple(state for state in FINISHED if any(state in each.states for each in queries))
    queues = {queue for query in queries for queue in query.queues}
    if not all(query.queues for query in queries):
        queues.clear()
    subscription = feed.Subscription(SUBSCRIBER, states, tuple(sorted(queues)), version)
    return subscription if queries else None


def _is_subscribed() -> Operation[bool]:
    return any(each.name == SUBSCRIBER for each in (yield from feed.subscriptions()))
