"""One client for the built-in server and for remote ones."""

import asyncio
import contextlib
import random
from collections.abc import AsyncGenerator, Iterable, Mapping, Sequence
from typing import Any, Protocol, Self

from queues.core import ksuid, strict_json
from queues.core.errors import InvalidInput
from queues.core.services import Server
from queues.oada.errors import OadaError, refusal
from queues.oada.server.local import LocalServer
from queues.oada.server.messages import Refused, Reply
from queues.store import Store, get_store

# As in @oada/client: a node with `_type` is a resource, `_rev` versions its link, `*` is any key.
Tree = Mapping[str, Any]
# A method in lower case and a path, and then maybe a body and headers.
Request = Sequence[Any]
Change = list[dict[str, Any]]

_ENSURE_ATTEMPTS = 10


class _Transport(Protocol):
    async def request_many(self, requests: Iterable[Request]) -> list[Reply]: ...
    def watch(self, path: str, rev: int | None = None) -> AsyncGenerator[Change, None]: ...


class Client:
    """For one event loop. Any answer outside 2xx raises OadaError, which has its `status`."""

    def __init__(self, server: Server, store: Store | None = None) -> None:
        self.server, self.domain = server, server.domain
        self._transport: _Transport
        if server.domain:
            # Here, since most processes never need the websocket library.
            from queues.oada.remote import RemoteServer

            self._transport = RemoteServer(server)
        else:
            self._transport = LocalServer(store or get_store())

    def __repr__(self) -> str:
        return f"<Client of {self.domain or 'the built-in server'}>"

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def get(self, path: str) -> Any:
        return (await self.request("get", path)).data

    async def exists(self, path: str) -> bool:
        return await self.find("head", path) is not None

    async def put(
        self, path: str, data: Any, *, content_type: str = "", tree: Tree | None = None
    ) -> str:
        """Merge `data` into what is at `path`. Returns where that is, as `resources/...`."""
        return await self._write("put", path, data, content_type, tree)

    async def post(
        self, path: str, data: Any, *, content_type: str = "", tree: Tree | None = None
    ) -> str:
        """Put `data` under a new key. For `/resources`, that makes a resource and gives its id."""
        if tree:
            return await self.put(f"{path.rstrip('/')}/{ksuid.new()}", data, tree=tree)
        return await self._write("post", path, data, content_type, None)

    async def delete(self, path: str) -> None:
        await self.request("delete", path)

    async def ensure(self, path: str, tree: Tree) -> None:
        """Make the resources that `tree` has on the way to `path`, where they are missing."""
        node, so_far, parent = tree, "", ""
        for key in filter(None, path.split("/")):
            node, so_far = node.get(key, node.get("*", {})), f"{so_far}/{key}"
            if "_type" in node:
                if parent:
                    await self._ensure_resource(parent, so_far, node)
                parent = so_far

    async def watch(self, path: str, rev: int | None = None) -> AsyncGenerator[Change, None]:
        """The changes after `rev`. It ends with the resource, and raises if the socket drops."""
        try:
            async with contextlib.aclosing(self._transport.watch(_rooted(path), rev)) as changes:
                async for change in changes:
                    yield change
        except Refused as refused:
            raise refusal("watch", path, refused.status, refused.reply.data) from None

    async def request(
        self, method: str, path: str, data: Any = None, headers: Mapping[str, str] | None = None
    ) -> Reply:
        try:
            strict_json.check(data, text_too=True)
        except strict_json.NotJSON as problem:
            raise InvalidInput(problem.describe("The body")) from None
        headers = {name.lower(): value for name, value in (headers or {}).items()}
        return (await self.require_many([(method.lower(), _rooted(path), data, headers)]))[0]

    async def find(self, method: str, path: str) -> Reply | None:
        """None if nothing is there."""
        try:
            return await self.request(method, path)
        except OadaError as error:
            if error.status != 404:
                raise
        return None

    async def request_many(self, requests: Sequence[Request]) -> list[Reply]:
        """Side by side and in no certain order. Here a refusal is a reply like any other."""
        return await self._transport.request_many(requests) if requests else []

    async def require_many(self, requests: Sequence[Request]) -> list[Reply]:
        replies = await self.request_many(requests)
        for request, reply in zip(requests, replies, strict=True):
            if reply.status >= 300:
                raise refusal(request[0], request[1], reply.status, reply.data)
        return replies

    async def close(self) -> None:
        if close := getattr(self._transport, "close", None):
            await close()

    async def _write(
        self, method: str, path: str, data: Any, content_type: str, tree: Tree | None
    ) -> str:
        if tree:
            await self.ensure(path, tree)
        headers = {"content-type": content_type} if content_type else None
        return location_of(await self.request(method, path, data, headers))

    async def _ensure_resource(self, parent: str, path: str, node: Tree) -> None:
        link: dict[str, Any] = {"_rev": 0} if "_rev" in node else {}
        for attempt in range(1, _ENSURE_ATTEMPTS + 1):
            # The parent first, so that the link fails if another client makes one meanwhile.
            etag = (await self.request("head", parent)).headers["etag"]
            if await self.exists(path):
                return
            if "_id" not in link:
                link["_id"] = await self.post("/resources", {}, content_type=node["_type"])
            try:
                await self.request("put", path, link, {"if-match": etag})
            except OadaError as error:
                if error.status not in (412, 422) or attempt == _ENSURE_ATTEMPTS:
                    raise
                await asyncio.sleep(random.uniform(0, 0.01 * attempt**2))
            else:
                return


def connect(domain: str | None = None, token: str | None = None) -> Client:
    """A client of the built-in server, or of the one at `domain`. Use it in `async with`."""
    return Client(Server.checked(domain, token))


def location_of(reply: Reply) -> str:
    return str(reply.headers.get("content-location", "")).strip("/")


def revision_of(reply: Reply) -> int:
    return int(reply.headers.get("x-oada-rev") or 0)


def _rooted(path: str) -> str:
    """Takes an id, `resources/...`, as a path too."""
    return path if path.startswith("/") else f"/{path}"
