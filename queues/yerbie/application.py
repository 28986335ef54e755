"""The ASGI application. Django's request cycle is too slow for a request per job."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from queues import conf
from queues.core import limits, strict_json, yerbie
from queues.core.errors import JobsiteError
from queues.store import get_store, registry
from queues.yerbie import access, wire
from queues.yerbie.joining import Joiner, Verb
from queues.yerbie.wire import Refusal

if TYPE_CHECKING:
    from queues.actions.actors import Actor

Message = Mapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]

_JSON = (b"content-type", b"application/json")
_TEXT = (b"content-type", b"text/plain")
_RETRY_AFTER = (b"retry-after", b"1")
_PING, _HEALTH, _SCHEDULE = "/admin/ping", "/admin/healthcheck", "/jobs/schedule"
_IN_PATH = {"reserve": "queue", "finished": "jobToken", "delete": "jobToken"}
# Room in a body for the fields other than jobData.
_ENVELOPE = 32 * limits.KIB


class YerbieApplication:
    def __init__(self, *, open_on_loopback: bool = False) -> None:
        """`open_on_loopback` lets this machine's programs call without a token."""
        self._open_on_loopback = open_on_loopback
        self._joiner: Joiner | None = None

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            if scope["type"] == "websocket":
                await send({"type": "websocket.close"})
            return
        status = 200
        headers: Sequence[tuple[bytes, bytes]] = ()
        try:
            answer = await self._answer(scope, receive)
        except Refusal as refusal:
            status, headers = refusal.status, refusal.headers
            answer = {"code": status, "message": str(refusal)}
        except JobsiteError as error:
            status = 503
            answer = {"code": status, "message": str(error)}
        if status == 503:
            headers = (_RETRY_AFTER,)
        kind, body = (
            (_TEXT, answer) if type(answer) is bytes else (_JSON, strict_json.encode(answer))
        )
        headers = (kind, (b"content-length", b"%d" % len(body)), *headers)
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    async def _answer(self, scope: Message, receive: Receive) -> object:
        headers, settings = dict(scope["headers"]), conf.settings()
        access.check_not_a_page(headers)
        actor = None
        if authorization := headers.get(b"authorization"):
            actor = await access.bearer_of(authorization)
        else:
            peer, trusted = (scope.get("client") or ("",))[0], settings.yerbie_trusted_networks
            access.check_place(peer, headers, trusted, self._open_on_loopback)

        path = _path_of(scope)
        if path in (_PING, _HEALTH):
            _require_method(scope, "GET", "HEAD")
            if path == _PING:
                return b"pong\n"
            await get_store().arun(registry.now())
            return {"redis": {"healthy": True}}
        if path == _SCHEDULE:
            _require_method(scope, "POST")
            if actor:
                access.require(actor, "enqueue")
            body = await _read_body(receive, headers, settings.max_payload + _ENVELOPE)
            return await self._schedule(actor, wire.read_new_job(body), settings.max_payload)

        verb, name = _verb_and_name(path)
        _require_method(scope, "POST")
        if verb == "reserve":
            return await self._reserve(actor, name)
        if actor:
            access.require(actor, "work" if verb == "finished" else "enqueue")
        acted = await self._joined().end(verb, name, actor.queues if actor else None)
        return {"jobToken": name if acted else None}

    async def _schedule(self, actor: "Actor | None", job: wire.NewJob, limit: int) -> wire.NewJob:
        queue = yerbie.queue_name(job.queue)
        if actor:
            access.require(actor, "enqueue", queue)
        prepared = yerbie.prepare(queue, job.job_token, job.job_data, job.delay_seconds or 0)
        if len(prepared.payload.encode()) > limit:
            raise _too_large()
        if not await self._joined().schedule(prepared):
            raise Refusal(400, f"Duplicate job token found for token {job.job_token}.")
        return job

    async def _reserve(self, actor: "Actor | None", name: str) -> wire.Job:
        queue = yerbie.queue_name(name)
        if actor:
            access.require(actor, "work", queue)
        job = await self._joined().reserve(queue)
        if job is None:
            return wire.NOTHING_DUE
        job.queue = name
        return job

    def _joined(self) -> Joiner:
        joiner = self._joiner
        if joiner is None or joiner.loop is not asyncio.get_running_loop():
            joiner = self._joiner = Joiner()
        return joiner


def _path_of(scope: Message) -> str:
    path: str = scope["path"].removeprefix(scope.get("root_path", ""))
    # A slash that was sent as %2F belongs to the name.
    return path[:-1] if (scope.get("raw_path") or b"").endswith(b"/") else path


def _verb_and_name(path: str) -> tuple[Verb, str]:
    verb: Any
    verb, _, name = path.removeprefix("/jobs/").partition("/")
    if verb not in _IN_PATH:
        raise Refusal(404, "Yerbie's calls are /jobs/schedule, reserve, finished and delete.")
    if not 0 < len(name) <= wire.LONGEST_NAME:
        field = _IN_PATH[verb]
        raise Refusal(
            400, f"The path must end in a {field} of 1 to {wire.LONGEST_NAME} characters."
        )
    return verb, name


def _require_method(scope: Message, *allowed: str) -> None:
    if scope["method"] not in allowed:
        raise Refusal(405, f"Use {allowed[0]}.", (b"allow", ", ".join(allowed).encode()))


async def _read_body(receive: Receive, headers: Mapping[bytes, bytes], limit: int) -> bytes:
    if int(headers.get(b"content-length", 0)) > limit:
        raise _too_large()
    chunks, size = [], 0
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise Refusal(400, "The body was cut short.")
        chunks.append(message.get("body", b""))
        size += len(chunks[-1])
        if size > limit:
            raise _too_large()
        if not message.get("more_body"):
            return b"".join(chunks)


def _too_large() -> Refusal:
    limit = limits.describe_size(conf.settings().max_payload)
    return Refusal(413, f"jobData is over the limit of {limit} (MAX_PAYLOAD).")
