"""What operations are made of, and how their calls are written to the wire."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import hiredis
import msgspec

from queues.store import layout
from queues.store.scripts import Script

T = TypeVar("T")


class Shared(NamedTuple):
    """In a command's arguments: the key of that name which belongs to no queue."""

    name: str


class ScriptCall(msgspec.Struct, gc=False):
    script: Script
    queue: str
    request: Any  # the script gets this as its table `request`
    binary: tuple[bytes | str, ...] = ()  # ARGV[4] on, for what is large or is not text
    # Whether to send it again when the reply is lost. If not, the caller finds out what happened.
    replay: bool = True
    durable: bool = False  # whether the WAIT_FOR_REPLICAS setting applies to it


Command = tuple[str | bytes | int | Shared, ...]


class AtNode(msgspec.Struct, gc=False):
    """A command for one node of a Cluster. It is not mixed with other sorts of call."""

    node: str
    command: Command


Call = ScriptCall | Command | AtNode
# It yields calls to be sent together, and gets a reply or an exception for each.
Operation = Generator[Sequence[Call], list[Any], T]


def ask(call: Call) -> Operation[Any]:
    (reply,) = yield [call]
    if isinstance(reply, Exception):
        raise reply
    return reply


def ask_all(calls: Sequence[Call]) -> Operation[list[Any]]:
    return _raise_first((yield calls)) if calls else []


def together(operations: Iterable[Operation[T]]) -> Operation[list[T]]:
    """Run operations side by side, sharing their round trips."""
    return _raise_first((yield from each_of(operations)))


def each_of(operations: Iterable[Operation[T]]) -> Operation[list[T | Exception]]:
    """Like `together`, but one that fails gives its exception as its result."""
    running = dict(enumerate(operations))
    results: list[Any] = [None] * len(running)
    replies: dict[int, Any] = dict.fromkeys(running)
    while True:
        asked: dict[int, Sequence[Call]] = {}
        for number, reply in replies.items():
            try:
                asked[number] = running[number].send(reply)
            except StopIteration as done:
                results[number] = done.value
            except Exception as error:
                results[number] = error
        if not asked:
            return results
        answers = iter((yield [call for calls in asked.values() for call in calls]))
        replies = {number: [next(answers) for _ in calls] for number, calls in asked.items()}


def batches_by_queue(items: Iterable[tuple[str, T]], size: int) -> Iterator[tuple[str, list[T]]]:
    """Sorts (queue, item) into what one script call can take."""
    grouped: dict[str, list[T]] = {}
    for queue, item in items:
        grouped.setdefault(queue, []).append(item)
    for queue, of_queue in grouped.items():
        for first in range(0, len(of_queue), size):
            yield queue, of_queue[first : first + size]


def _raise_first(replies: list[Any]) -> list[Any]:
    for reply in replies:
        if isinstance(reply, Exception):
            raise reply
    return replies


_pack_command: Callable[[Any], bytes] = hiredis.pack_command
_encode_request = msgspec.msgpack.Encoder().encode


class Packer:
    """Writes calls as Redis commands, with one project's prefix on their keys."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._heads: dict[tuple[Script, str], bytes] = {}

    def pack(self, call: Call, *, with_source: bool = False) -> bytes:
        if not isinstance(call, ScriptCall):
            command = call.command if isinstance(call, AtNode) else call
            return _pack_command(tuple(map(self._argument, command)))
        request = _encode_request(call.request)
        if with_source or call.binary:
            return _pack_command((*self._head(call, with_source), request, *call.binary))
        head = self._heads.get((call.script, call.queue))
        if head is None:
            # All but the last argument is the same in every call, so it is packed once.
            packed = _pack_command((*self._head(call, False), b""))
            head = self._heads[call.script, call.queue] = packed.removesuffix(b"$0\r\n\r\n")
        return b"%b$%d\r\n%b\r\n" % (head, len(request), request)

    def _head(self, call: ScriptCall, with_source: bool) -> tuple[str | bytes | int, ...]:
        keys = layout.queue_keys(self._prefix, call.queue)
        command = ("EVAL", call.script.source) if with_source else ("EVALSHA", call.script.sha)
        return (*command, len(keys), *keys, layout.events_channel(self._prefix), call.queue)

    def _argument(self, argument: str | bytes | int | Shared) -> str | bytes | int:
        if isinstance(argument, Shared):
            return layout.shared_key(self._prefix, argument.name)
        return argument
