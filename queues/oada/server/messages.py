"""Requests and replies, whichever way they travel."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import msgspec

from queues.core import limits, strict_json
from queues.core.errors import JobsiteError, StoreFull
from queues.store.resources.questions import LONGEST_KEY, quoted
from queues.store.resources.scripts import ROOT_KEY

LARGEST_BODY = 20 * limits.MIB
LONGEST_PATH = 8000
MOST_PATH_KEYS = 100

HALF_A_PAIR = "it has an unpaired surrogate, which is not valid Unicode."

_ESCAPE = re.compile(rb"\\(?:ud[89ab]..\\ud[c-f]|(ud[89a-f])|.)", re.IGNORECASE)
_PLAIN_PATH = re.compile(r"(?:/[\w.:-]{1,200}){1,20}", re.ASCII)
_PLAIN_KEY = re.compile(r"[\w.:-]+", re.ASCII)


class Reply(NamedTuple):
    status: int
    headers: dict[str, str]
    data: Any = None


class Refused(JobsiteError):
    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.headers = dict(headers or {})

    @property
    def reply(self) -> Reply:
        headers = {"content-type": "application/json", **self.headers}
        return Reply(self.status, headers, {"message": str(self)})


def unavailable(error: Exception, *, with_reason: bool) -> Refused:
    """The reason names the store's address."""
    state = "is full" if isinstance(error, StoreFull) else "cannot serve right now"
    return Refused(503, str(error) if with_reason else f"The store {state}.", {"retry-after": "1"})


class Path(NamedTuple):
    resource: str  # its key as between the quotes in JSON; empty for /resources itself
    keys: list[str]  # as JSON


def parse_path(path: str) -> Path:
    if _PLAIN_PATH.fullmatch(path):
        keys = ('"' + path[1:].replace("/", '"/"') + '"').split("/")
    else:
        keys = _parse_keys(path)
    if keys and keys[0] == '"bookmarks"':
        return Path(ROOT_KEY, keys[1:])
    if not keys or keys[0] != '"resources"':
        raise Refused(404, "A path starts with /bookmarks or /resources.")
    if keys[1:] and "/" in keys[1]:
        raise Refused(400, "A resource's key cannot hold a slash.")
    return Path(keys[1][1:-1] if keys[1:] else "", keys[2:])


def _parse_keys(path: str) -> list[str]:
    if len(path) > LONGEST_PATH or path.strip("/").count("/") >= MOST_PATH_KEYS:
        raise Refused(
            414, f"A path has at most {MOST_PATH_KEYS} keys and {LONGEST_PATH:,} characters."
        )
    try:
        keys = [unquote(part, errors="strict") for part in path.partition("?")[0].split("/")]
        keys = [key.replace("~1", "/").replace("~0", "~") for key in keys if key]
        if any(len(key) > LONGEST_KEY for key in keys):
            raise Refused(414, f"A key has at most {LONGEST_KEY:,} characters.")
        return [quoted(key) for key in keys]
    except UnicodeError:
        raise Refused(400, "The path is not valid UTF-8.") from None


def path_of(keys: list[str]) -> str:
    """The inverse of `parse_path`, for keys as JSON."""
    return "".join([f"/{_segment_of_json(key)}" for key in keys])


def _segment_of_json(key: str) -> str:
    if _PLAIN_KEY.fullmatch(key, 1, len(key) - 1):
        return key[1:-1]
    return segment(strict_json.decode(key))


def segment(key: str) -> str:
    """A key as part of a path."""
    if _PLAIN_KEY.fullmatch(key):
        return key
    return quote(key.replace("~", "~0").replace("/", "~1"), safe=":@", errors="replace")


def parse_body(body: bytes | msgspec.Raw) -> msgspec.Raw:
    """Checks JSON text, and keeps it as text."""
    if len(body) > LARGEST_BODY:
        raise too_large()
    try:
        check_body(strict_json.decode(body))
    except RecursionError:
        raise Refused(400, f"The body is nested more than {limits.NESTING} levels deep.") from None
    except (msgspec.DecodeError, ValueError) as error:
        problem = HALF_A_PAIR if has_half_a_pair(bytes(body)) else error
        raise Refused(400, f"The body is not JSON that can be kept: {problem}") from None
    return msgspec.Raw(bytes(body).strip())


def has_half_a_pair(text: bytes) -> bool:
    """JavaScript writes this for a string that was cut in the middle of a character."""
    return any(escape[1] for escape in _ESCAPE.finditer(text))


def check_body(value: Any) -> None:
    try:
        strict_json.check(value)
    except strict_json.NotJSON as refusal:
        raise Refused(400, refusal.describe("The body")) from None


def too_large() -> Refused:
    return Refused(413, f"A body has at most {limits.describe_size(LARGEST_BODY)}.")
