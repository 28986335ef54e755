"""The questions that lua/serve.lua answers, and the form that it takes JSON in."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from queues.core import strict_json
from queues.core.errors import InvalidInput
from queues.store.resources.asking import Question, Rights

MOST_MEMBERS = 100_000
LONGEST_KEY = 1000

_decode_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_encode = strict_json.encode_plain


class OverLimit(InvalidInput):
    """A write has too many keys, or too long a one."""


class Found(NamedTuple):
    """The answer to a read or a write."""

    status: int
    key: str  # of the containing resource, as between the quotes in JSON
    rev: int
    type: str  # as JSON
    born: int  # tells the resource from an earlier one with its key
    keys_before: int  # how many of the path's keys led to the resource
    place: str
    text: str  # JSON, with gaps
    reached: int  # how many of the path's keys led to that text


def quoted(text: str) -> str:
    return _encode(text).decode()


def read(
    method: str,
    rights: Rights | None,
    resource: str,
    keys: Sequence[str],
    etags: dict[str, bool] | None,
) -> Question:
    """`method` is head, get or watch. `resource` is as `Found.key`, and `keys` are JSON."""
    return Question(("read", rights or False, method, resource, keys, etags or False))


def put(
    rights: Rights | None,
    resource: str,
    keys: Sequence[str],
    etags: dict[str, bool] | None,
    body: Any,
    content_type: str,
    is_fresh: bool,
) -> Question:
    """`body` is a JSON value, or its text as `msgspec.Raw`, whose numbers then stay as written."""
    count = [0]
    node = _node(body, count)
    arguments = (resource, keys, etags or False, node, quoted(content_type), is_fresh)
    # Running jobs must be able to finish in a store that is full.
    grows = is_fresh or (rights is not None and not rights.writes)
    return Question(("put", rights or False, *arguments), True, grows, 1 + count[0] // 10)


def delete(
    rights: Rights | None, resource: str, keys: Sequence[str], etags: dict[str, bool] | None
) -> Question:
    return Question(("delete", rights or False, resource, keys, etags or False), True)


def changes(rights: Rights | None, resource: str, born: int, after: int, limit: int) -> Question:
    return Question(("history", rights or False, resource, born, "c", after, 0, limit))


def removals(rights: Rights | None, resource: str, born: int, after: int, skipped: int) -> Question:
    arguments = ("history", rights or False, resource, born, "r", after, skipped, 2000)
    return Question(arguments, weight=100)


def fill_gap(gap: str) -> Question:
    return Question(("fill_gap", False, *map(int, gap.split())), weight=100)


def _node(value: Any, count: list[int]) -> Any:
    if type(value) is msgspec.Raw and memoryview(value)[0] == ord("{"):
        value = _decode_members(value)
        if "_id" in value and memoryview(value["_id"])[0] == ord('"'):
            value["_id"] = strict_json.decode(value["_id"])  # Lua knows only one spelling
    if not isinstance(value, dict):
        return _encode(value).decode()
    count[0] += len(value)
    if count[0] > MOST_MEMBERS:
        raise OverLimit(f"One write takes at most {MOST_MEMBERS:,} keys, outside arrays.")
    node: list[Any] = [False, False]
    for key, member in value.items():
        if len(key) > LONGEST_KEY:
            raise OverLimit(f"A key has at most {LONGEST_KEY:,} characters.")
        node += (_encode(key).decode(), _node(member, count))
    return node
