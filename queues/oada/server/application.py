"""The ASGI application: HTTP here, and the websocket in `sockets`."""

import codecs
from collections.abc import Mapping
from typing import Any

import msgspec

from queues.core import strict_json
from queues.oada.server.access import Authenticate, viewer_for
from queues.oada.server.messages import (
    LARGEST_BODY,
    Refused,
    Reply,
    parse_body,
    too_large,
)
from queues.oada.server.resources import METHODS, prepare, unknown_method
from queues.oada.server.sockets import Connection, Receive, Send
from queues.oada.server.watching import hub_of
from queues.store import get_store

_ROOTS = ("bookmarks", "resources")
_ALWAYS = ((b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff"))


def is_for_oada(scope: Mapping[str, Any]) -> bool:
    if scope["type"] not in ("http", "websocket"):
        return False
    path: str = scope["path"].removeprefix(scope.get("root_path", "").rstrip("/"))
    if scope["type"] == "websocket":
        return path in ("", "/")
    return path[1:].partition("/")[0] in _ROOTS


class OadaApplication:
    def __init__(self, authenticate: Authenticate) -> None:
        self._authenticate = authenticate

    async def __call__(self, scope: Mapping[str, Any], receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            hub = hub_of(get_store())
            await Connection(hub, self._authenticate, scope, receive, send).serve()
            return
        try:
            status, named, data = await self._answer(scope, receive)
        except Refused as refusal:
            status, named, data = refusal.reply
        body = b"" if data is None else strict_json.encode(data)
        headers = [*_ALWAYS, *((name.encode(), value.encode()) for name, value in named.items())]
        if scope["method"] == "HEAD":
            body = b""
        elif status != 204:
            headers.append((b"content-length", b"%d" % len(body)))
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    async def _answer(self, scope: Mapping[str, Any], receive: Receive) -> Reply:
        headers = {name.decode(): value.decode("latin-1") for name, value in scope["headers"]}
        viewer = await viewer_for(self._authenticate, headers.get("authorization", ""))
        method, data = scope["method"].lower(), None
        if method not in METHODS:
            raise unknown_method()
        if method in ("put", "post"):
            data = await _read_body(receive, headers)
        # The decoded path cannot tell a slash from a %2F within a key.
        path = scope["raw_path"].decode(errors="surrogateescape")
        path = path.removeprefix(scope.get("root_path", "").rstrip("/"))
        request = prepare(method, path, data, headers, viewer)
        resources = hub_of(get_store()).resources
        (answer,) = await resources.start(request)
        return await resources.finish(request, answer)


async def _read_body(receive: Receive, headers: Mapping[str, str]) -> msgspec.Raw:
    if int(headers.get("content-length", 0)) > LARGEST_BODY:
        raise too_large()
    body = bytearray()
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise Refused(400, "The body was cut short.")
        body += message.get("body", b"")
        if len(body) > LARGEST_BODY or not message.get("more_body"):
            return parse_body(bytes(body.removeprefix(codecs.BOM_UTF8)))
