"""The server without a network, Django or a token, for the product's own code."""

import contextlib
from collections.abc import AsyncGenerator, Iterable, Mapping, Sequence
from typing import Any

import msgspec

from queues.core import strict_json
from queues.oada.server.hiding import Viewer
from queues.oada.server.messages import Refused, Reply, check_body
from queues.oada.server.resources import Prepared, checked, prepare
from queues.oada.server.watching import Watch, Watcher, hub_of
from queues.store import Store
from queues.store.resources.questions import Found

__all__ = ["LocalServer", "Refused", "Reply"]

_ANYTHING = Viewer()
_JSON = {"content-type": "application/json"}


class LocalServer:
    """It may do and see everything. Requests that are made at one moment share a round trip."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def request(
        self, method: str, path: str, data: Any = None, headers: Mapping[str, str] | None = None
    ) -> Reply:
        """A refusal is a reply too, with a `message`; 503 means that the store is down or full.

        `data` is a JSON value both ways. The content type is application/json unless given.
        """
        return (await self.request_many([(method, path, data, headers)]))[0]

    async def request_many(self, requests: Iterable[Sequence[Any]]) -> list[Reply]:
        """Each has the arguments of `request`. All run, in order, whichever of them is refused."""
        resources = hub_of(self._store).resources
        prepared = [_prepare(*request) for request in requests]
        asked = [each.question for each in prepared if isinstance(each, Prepared)]
        answers = iter(await resources.ask(asked))
        replies = []
        for each in prepared:
            if isinstance(each, Reply):
                replies.append(each)
                continue
            try:
                reply = await resources.finish(each, next(answers))
            except Refused as refusal:
                reply = refusal.reply
            if type(reply.data) is msgspec.Raw:
                reply = Reply(reply.status, reply.headers, strict_json.decode(reply.data))
            replies.append(reply)
        return replies

    async def watch(
        self, path: str, rev: int | None = None
    ) -> AsyncGenerator[list[dict[str, Any]], None]:
        """The change arrays after `rev`, or after the first step of the iteration.

        That step raises Refused if nothing is at `path` or the store is down. From then on the
        watch outlasts any outage, and ends only when the resource is deleted. After a gap in the
        history, one merge holds the whole resource, and has `_meta.complete`.
        """
        hub = hub_of(self._store)
        request = prepare("watch", path, None, {}, _ANYTHING)
        (answer,) = await hub.resources.start(request)
        await hub.resources.finish(request, answer)
        found, watcher = Found(*checked(answer, _ANYTHING)), Watcher(hub)
        watch = Watch(watcher, _ANYTHING, found.key, found.born, found.rev if rev is None else rev)
        watcher.start(watch)
        try:
            async with contextlib.aclosing(watcher.news()) as news:
                async for _, changes in news:
                    if isinstance(changes, Refused):
                        raise changes
                    for change in changes:
                        yield strict_json.decode(change)
                    if watch.is_over:
                        return
        finally:
            watcher.end(watch)


def _prepare(
    method: str, path: str, data: Any = None, headers: Mapping[str, str] | None = None
) -> Prepared | Reply:
    headers = {**_JSON, **{k.lower(): v for k, v in headers.items()}} if headers else _JSON
    try:
        if data is not None:
            check_body(data)
        return prepare(method.lower(), path, data, headers, _ANYTHING)
    except Refused as refusal:
        return refusal.reply
