"""Streams: the sorted stretches of a queue's index that lists are merged from.

A member is its stream's prefix, then its position. For all but the two orders of waiting jobs,
the position is the instant at which the job entered its state, then the job's key.
"""

from dataclasses import dataclass
from typing import NamedTuple

from queues.store import layout
from queues.store.calls import Operation, ScriptCall, ask
from queues.store.scripts import READS, Script

_STREAMS = Script("streams", READS, "streams")
_COUNT_RANGES = Script("count_ranges", READS, "streams")


class Span(NamedTuple):
    """The positions between `low` and `high`, both left out, and the direction to walk in."""

    low: bytes = b""
    high: bytes = b"\xff"
    descending: bool = True

    @classmethod
    def between(cls, since: int | None, until: int | None, descending: bool = True) -> "Span":
        high = b"\xff" if until is None else layout.stamp(until)
        return cls(layout.stamp(since or 0), high, descending)

    def starting_at(self, position: bytes) -> "Span":
        """What is left of the span, with `position` itself."""
        if self.descending:
            return self._replace(high=min(self.high, position + b"\0"))
        # A position ends in a letter or digit, so only it lies between this and itself.
        return self._replace(low=max(self.low, position[:-1] + bytes([position[-1] - 1, 0xFF])))


@dataclass(slots=True)
class Stream:
    queue: str
    code: str
    name: str  # a task, holder, action, fingerprint or kind, by the code; empty for an order
    count: int
    head: bytes  # the position of the first member in the span

    @property
    def prefix(self) -> str:
        return _prefix(self.code, self.name)

    @property
    def head_instant(self) -> int:
        return int.from_bytes(self.head[: layout.STAMP_LENGTH])


def list_streams(queue: str, codes: str, span: Span) -> Operation[list[Stream]]:
    """Those with members in the span. Each character of `codes` is one."""
    streams, after = [], None
    while True:
        request = {"codes": codes, "after": after, "descending": span.descending}
        last, *found = yield from ask(ScriptCall(_STREAMS, queue, request, span[:2]))
        for raw_name, count, member in found:
            code, name = chr(member[0]), raw_name.decode(errors="replace")
            head = member[1 + len(raw_name) + _is_named(code) :]
            streams.append(Stream(queue, code, name, count, head))
        if not last:
            return streams
        codes, after = codes[codes.index(chr(last[0])) :], last[1:].decode()


def count_ranges(stream: Stream, instants: list[int]) -> Operation[list[int]]:
    """How many of the stream's members lie between each two neighbours of `instants`."""
    request = {"prefix": stream.prefix, "instants": instants}
    return list((yield from ask(ScriptCall(_COUNT_RANGES, stream.queue, request))))


def _is_named(code: str) -> bool:
    return code not in (layout.RUN_ORDER, layout.DUE_ORDER)


def _prefix(code: str, name: str) -> str:
    return f"{code}{name}\0" if _is_named(code) else code
