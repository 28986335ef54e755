"""Choosing the streams that answer a JobQuery."""

import re
from typing import NamedTuple

from queues.core.query import JobQuery, is_among
from queues.core.records import State
from queues.store import layout
from queues.store.calls import Operation, together
from queues.store.registry import queue_names
from queues.store.streams import Span, Stream, list_streams

_STATE_OF_CODE = {code: state for state, code in layout.STATE_CODES.items()}


class Plan(NamedTuple):
    streams: list[Stream]
    span: Span
    # The codes of streams in which not every job matches, so that each has to be looked at.
    inexact_codes: frozenset[str]

    @property
    def size(self) -> int:
        return sum(stream.count for stream in self.streams)

    @property
    def is_exact(self) -> bool:
        return not any(stream.code in self.inexact_codes for stream in self.streams)


def plan(
    query: JobQuery, *, start: bytes = b"", by_time: bool = False, oldest_first: bool = False
) -> Operation[Plan]:
    """Jobs come by when they entered their state, the latest first.

    But a list of only scheduled or only queued jobs is in the order that they will run in,
    unless `by_time`.
    """
    in_run_order = not by_time and query.since is None and query.until is None
    span = Span.between(query.since, query.until, descending=not oldest_first)
    if in_run_order and query.wanted_states == ("scheduled",):
        codes, span = [layout.DUE_ORDER], Span(descending=False)
    elif in_run_order and query.wanted_states == ("queued",):
        code = layout.STATE_CODES["queued"] if query.tasks else layout.RUN_ORDER
        codes, span = [code], Span(descending=False)
    else:
        codes = [_code_for(state, query) for state in query.wanted_states]
    if start:
        span = span.starting_at(start)
    queues = filter(query.has_queue, (yield from queue_names()))
    distinct = "".join(dict.fromkeys(codes))
    lists = yield from together(list_streams(each, distinct, span) for each in queues)
    streams = [stream for found in lists for stream in found if _may_match(stream, query)]
    return Plan(streams, span, frozenset(code for code in codes if not _is_exact(code, query)))


def sieve(query: JobQuery) -> dict[str, list[str]]:
    """Text that a stored job has to contain if it matches, for lua/scan.lua."""
    choices = (query.tasks, query.groups, query.kinds, query.errors, query.workers, query.uniques)
    return {
        "in_record": _needles([values[0] for values in choices if len(values) == 1]),
        "in_payload": _needles([text for pair in query.arguments for text in reversed(pair)]),
        "in_either": _needles(list(query.words)),
    }


def _needles(texts: list[str]) -> list[str]:
    """Of each text, the longest part that JSON does not escape and Lua can put in lower case."""
    parts = (max(re.findall(r"[ !#-\[\]-~]+", text), key=len, default="") for text in texts)
    return [part.lower() for part in parts if part]


def _code_for(state: State, query: JobQuery) -> str:
    if state == "failure" and query.groups:
        return layout.BY_GROUP
    if state == "failure" and query.kinds:
        return layout.BY_KIND
    return layout.STATE_CODES[state]


def _named_by(code: str) -> str:
    """The field of JobQuery that a stream's name answers."""
    special = {
        layout.BY_GROUP: "groups",
        layout.BY_KIND: "kinds",
        layout.STATE_CODES["running"]: "workers",
        layout.STATE_CODES["deleted"]: "deleted_by",
    }
    return special.get(code, "tasks" if code in _STATE_OF_CODE else "")


def _may_match(stream: Stream, query: JobQuery) -> bool:
    field = _named_by(stream.code)
    if field == "tasks":
        return query.has_task(stream.name)
    if field == "workers":
        return query.has_worker(stream.name)
    wanted = getattr(query, field, ())
    return not wanted or is_among(stream.name, wanted)


def _is_exact(code: str, query: JobQuery) -> bool:
    answered = {"states", "queues", "only_queues", "since", "until", _named_by(code)}
    return not any(
        getattr(query, field) for field in query.__struct_fields__ if field not in answered
    )
