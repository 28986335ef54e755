"""The protocol's methods: from a request to a question for the store, and on to a reply."""

import asyncio
import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

from queues.core import ksuid, strict_json
from queues.core.errors import StoreError
from queues.oada.server.hiding import Viewer
from queues.oada.server.messages import Path, Refused, Reply, parse_path, path_of, unavailable
from queues.store import Store
from queues.store.resources import questions
from queues.store.resources.asking import Answer, Asker, Question
from queues.store.resources.questions import Found

METHODS = ("head", "get", "put", "post", "delete")
_GAP = "\x01"
_LONGEST_HEADER = 4000
_MEMBERS = msgspec.json.Decoder(dict[str, msgspec.Raw] | list[msgspec.Raw])


class Prepared(NamedTuple):
    method: str
    path: Path
    viewer: Viewer
    question: Question
    change: int | None = None  # the revision, for a path that ends in _meta/_changes/<revision>


def prepare(
    method: str, path_text: str, data: Any, headers: Mapping[str, str], viewer: Viewer
) -> Prepared:
    """`method` is one of METHODS or `watch`, and the names in `headers` are in lower case."""
    path, rights, etags = parse_path(path_text), viewer.rights, _etags(headers.get("if-match"))
    is_fresh = method == "post" and not path.resource
    if is_fresh:
        path = Path(ksuid.new(), [])
    elif not path.resource:
        raise Refused(405, "/resources takes only POST.", {"allow": "POST"})
    elif method == "post":
        path.keys.append(f'"{ksuid.new()}"')
    if method == "put" or method == "post":
        question = _put(viewer, path, etags, data, headers.get("content-type", ""), is_fresh)
    elif method == "delete":
        question = questions.delete(rights, *path, etags)
    elif method == "get" or method == "head" or method == "watch":
        if path.keys[-3:-1] == ['"_meta"', '"_changes"']:
            question = questions.read("watch", rights, path.resource, path.keys[:-2], etags)
            return Prepared(method, path, viewer, question, parse_rev(path.keys[-1][1:-1]))
        question = questions.read(method, rights, *path, etags)
    else:
        raise unknown_method()
    return Prepared(method, path, viewer, question)


def unknown_method() -> Refused:
    allowed = ", ".join(METHODS).upper()
    return Refused(405, f"The methods are {allowed}.", {"allow": allowed})


def _put(
    viewer: Viewer, path: Path, etags: dict[str, bool] | None, data: Any, kind: str, is_fresh: bool
) -> Question:
    try:
        return questions.put(viewer.rights, *path, etags, data, _media_type(kind), is_fresh)
    except questions.OverLimit as error:
        raise Refused(413, str(error)) from None
    except (*strict_json.ENCODER_ERRORS, msgspec.DecodeError) as error:
        raise Refused(400, f"The body is not JSON that can be kept: {error}") from None


@functools.lru_cache(maxsize=256)
def _media_type(header: str) -> str:
    kind = header.partition(";")[0].strip().lower()
    if not kind:
        raise Refused(400, "A write needs a content type, such as application/json.")
    is_header_safe = len(kind) <= 255 and kind.isascii() and kind.isprintable()
    if not (is_header_safe and (kind == "application/json" or kind.endswith("+json"))):
        raise Refused(415, "Only JSON is kept: application/json, or a type that ends in +json.")
    return kind


def _etags(header: str | None) -> dict[str, bool] | None:
    if not header:
        return None
    if len(header) > _LONGEST_HEADER:
        raise Refused(431, f"If-Match has at most {_LONGEST_HEADER:,} characters.")
    etags = {}
    for etag in header.split(","):
        key, slash, rev = etag.strip().strip('"').rpartition("/")
        if slash and (keys := parse_path(f"/resources/{key}")).resource:
            rev = f"{keys.resource}/{rev}"
        etags[rev] = True
    return etags


def parse_rev(text: str) -> int:
    text = text.strip()
    if not (text.isascii() and text.isdigit() and len(text) < 16):
        raise Refused(400, f"{text!r:.40} is not a revision, which is a whole number.")
    return int(text)


def checked(answer: Answer, viewer: Viewer) -> list[Any]:
    if isinstance(answer, list):
        if answer[0] >= 400:
            raise Refused(*answer)
        return answer
    if isinstance(answer, ConnectionError | StoreError):
        raise unavailable(answer, with_reason=viewer.rights is None)
    raise answer


def headers_of(found: Found, keys: list[str]) -> dict[str, str]:
    resource = path_of([f'"{found.key}"'])
    leftover = path_of(keys[found.keys_before :])
    return {
        "content-location": f"/resources{resource}{leftover}",
        "x-oada-rev": str(found.rev),
        "etag": f'"{resource[1:]}/{found.rev}"',
        "x-oada-path-leftover": leftover,
    }


def change_text(entries: list[str], viewer: Viewer) -> str:
    """A change array. Each entry is a place, a resource, a type, a position and a body."""
    parts = []
    for at in range(0, len(entries), 5):
        place, key, kind, position, body = entries[at : at + 5]
        path = _position_path(position) if position else ""
        parts.append(
            f'{{"type":"{kind}","resource_id":"resources/{key}","path":"{path}",'
            f'"body":{viewer.shown(body, place)}}}'
        )
    return f"[{','.join(parts)}]"


@functools.lru_cache(maxsize=1024)
def _position_path(position: str) -> str:
    return path_of([questions.quoted(key) for key in strict_json.decode(f"[{position[1:]}]")])


class Resources:
    """For one event loop. A reply's data is JSON text, as `msgspec.Raw`, unless it is a refusal."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.ask = Asker(store).ask

    async def ask_one(self, question: Question, viewer: Viewer) -> list[Any]:
        return checked((await self.ask([question]))[0], viewer)

    def start(self, request: Prepared) -> asyncio.Future[list[Answer]]:
        """Takes the request's place in the line at once."""
        return self.ask([request.question])

    async def finish(self, request: Prepared, answer: Answer) -> Reply:
        """Raises Refused."""
        answer = checked(answer, request.viewer)
        if len(answer) == 2:
            return Reply(answer[0], {})
        found, keys = Found(*answer), request.path.keys
        headers = headers_of(found, keys)
        if found.status != 200:
            return Reply(found.status, headers)
        headers["content-type"] = strict_json.decode(found.type)
        if request.change is not None:
            text = await self._change(found, request.change, request.viewer)
        else:
            text = _within(
                await self.without_gaps(found.text, request.viewer), keys[found.reached :]
            )
            if request.method == "get":
                text = request.viewer.shown(text, found.place, keys[found.keys_before :])
        return Reply(200, headers, msgspec.Raw(text) if request.method == "get" else None)

    async def without_gaps(self, text: str, viewer: Viewer) -> str:
        if _GAP not in text:
            return text
        done: list[str] = []
        # In reverse, and every second one is a gap.
        left = [(part, n % 2) for n, part in enumerate(text.split(_GAP))][::-1]
        while left:
            part, is_gap = left.pop()
            if is_gap:
                _, more = await self.ask_one(questions.fill_gap(part), viewer)
                if more[:1] == '"' and not done[-1].endswith("{"):
                    more = f",{more}"
                left += [(each, n % 2) for n, each in enumerate(more.split(_GAP))][::-1]
            elif part:
                done.append(part)
        return "".join(done)

    async def _change(self, found: Found, rev: int, viewer: Viewer) -> str:
        question = questions.changes(viewer.rights, found.key, found.born, max(rev - 1, 0), 1)
        _, _, revs, changes = await self.ask_one(question, viewer)
        if revs != [rev]:
            raise Refused(404, "That change has not happened, or is no longer kept.")
        return change_text(changes[0], viewer)


def _within(text: str, keys: list[str]) -> str:
    """What is under `keys`, in a value that the store keeps as text, such as an array."""
    try:
        for key in map(strict_json.decode, keys):
            members: Any = _MEMBERS.decode(text)
            index = int(key) if isinstance(members, list) and key.isdecimal() else key
            text = bytes(members[index]).decode()
    except (msgspec.ValidationError, LookupError, TypeError):
        text = "null"
    if text == "null":
        raise Refused(404, "Nothing is at this path.")
    return text
