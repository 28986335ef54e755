"""One websocket. Its requests reach the store in order, and may be answered out of order."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NoReturn

from queues.oada.server import frames
from queues.oada.server.access import Authenticate, viewer_for
from queues.oada.server.messages import Refused, Reply, parse_body
from queues.oada.server.resources import METHODS, Prepared, parse_rev, prepare, unknown_method
from queues.oada.server.watching import Hub, Watch, Watcher
from queues.store.resources import questions
from queues.store.resources.asking import Answer
from queues.store.resources.questions import Found

Receive = Callable[[], Awaitable[Mapping[str, Any]]]
Send = Callable[[Mapping[str, Any]], Awaitable[None]]

# An ASGI server may offer {"ping": f} under this name in `extensions`. Awaiting f() ends at a pong.
PING_EXTENSION = "jobsite.ping"
# A Node client keeps a watch for each job that it has waited for.
MOST_WATCHES = 100_000
LONGEST_STALL = 30.0

_REQUESTS_AT_ONCE = 256
_CHECK_TOKENS_EVERY = 1.0
_PAUSE_WITHOUT_PING = 0.1
_POLICY_VIOLATION = 1008


class _Over(Exception):
    """Ends the connection. The argument, if any, is the reason that the client is told."""


class Connection:
    def __init__(
        self,
        hub: Hub,
        authenticate: Authenticate,
        scope: Mapping[str, Any],
        receive: Receive,
        send: Send,
    ) -> None:
        self._resources, self._watcher = hub.resources, Watcher(hub)
        self._authenticate, self._receive, self._raw_send = authenticate, receive, send
        self._ping = (scope.get("extensions") or {}).get(PING_EXTENSION, {}).get("ping")
        self._tasks = asyncio.TaskGroup()
        self._turns = asyncio.Semaphore(_REQUESTS_AT_ONCE)
        # By Authorization header, then by request id.
        self._watches: dict[str, dict[str, Watch]] = {}

    async def serve(self) -> None:
        await self._receive()
        await self._raw_send({"type": "websocket.accept"})
        reason = None
        try:
            async with self._tasks:
                self._tasks.create_task(self._send_changes())
                self._tasks.create_task(self._check_tokens())
                await self._read_frames()
        except* _Over as endings:
            reason = str(endings.exceptions[0])
        finally:
            for watches in self._watches.values():
                for watch in watches.values():
                    self._watcher.end(watch)
        if reason:
            closing = {"type": "websocket.close", "code": _POLICY_VIOLATION, "reason": reason}
            with contextlib.suppress(OSError, RuntimeError):
                await asyncio.wait_for(self._raw_send(closing), 1)

    async def _read_frames(self) -> NoReturn:
        while (message := await self._receive())["type"] == "websocket.receive":
            try:
                frame = frames.read_frame(
                    message.get("bytes") or (message.get("text") or "").encode()
                )
                await self._begin(frame)
            except frames.Malformed as refusal:
                await self._send(frames.reply_frame([refusal.request_id], refusal.reply))
            except Refused as refusal:
                await self._send(frames.reply_frame(frame.request_id, refusal.reply))
        raise _Over

    async def _begin(self, frame: frames.Frame) -> None:
        method, name = frame.method.lower(), frame.request_id
        if method in ("ping", "unwatch"):
            if method == "unwatch":
                self._forget(name)
            await self._send(frames.reply_frame(name, Reply(204 if method == "ping" else 200, {})))
            return
        headers = {key.lower(): str(value) for key, value in frame.headers.items()}
        authorization = headers.get("authorization", "")
        viewer = await viewer_for(self._authenticate, authorization)
        is_watch = method == "watch" or method.endswith("-watch")
        method = "head" if method == "watch" else method.removesuffix("-watch")
        if method not in METHODS:
            raise unknown_method()
        data = parse_body(frame.data) if method in ("put", "post") else None
        method = "watch" if is_watch and method == "head" else method
        request, watch = prepare(method, frame.path, data, headers, viewer), None
        if is_watch:
            rev = parse_rev(headers["x-oada-rev"]) if headers.get("x-oada-rev") else -1
            self._forget(name)
            if sum(map(len, self._watches.values())) >= MOST_WATCHES:
                raise Refused(400, f"One socket has at most {MOST_WATCHES:,} watches.")
            watch = Watch(self._watcher, viewer, "", 0, rev, name)
            self._watches.setdefault(authorization, {})[name] = watch
        await self._turns.acquire()
        self._tasks.create_task(self._answer(name, request, self._resources.start(request), watch))

    async def _answer(
        self, name: str, request: Prepared, answers: Awaitable[list[Answer]], watch: Watch | None
    ) -> None:
        try:
            (answer,) = await answers
            reply = await self._resources.finish(request, answer)
            if watch:
                reply = await self._aim(watch, request, answer, reply)
        except Refused as refusal:
            reply = refusal.reply
            if watch and not watch.is_over:
                self._forget(name)
        await self._send(frames.reply_frame(name, reply))
        self._turns.release()
        if watch and not watch.is_over:
            # The Node client loses changes that arrive in the same read as this reply.
            await (self._ping() if self._ping else asyncio.sleep(_PAUSE_WITHOUT_PING))
            self._watcher.start(watch)

    async def _aim(self, watch: Watch, request: Prepared, answer: Any, reply: Reply) -> Reply:
        if not reply.headers:
            raise Refused(404, "Nothing is at this path.")
        found = Found(*answer)
        if request.method != "watch":
            may_read = questions.changes(watch.viewer.rights, found.key, found.born, 0, 0)
            await self._resources.ask_one(may_read, watch.viewer)
        watch.key, watch.born = found.key, found.born
        watch.rev = found.rev if watch.rev < 0 else watch.rev
        watch.leftover = reply.headers["x-oada-path-leftover"]
        return reply._replace(status=200)

    def _forget(self, name: str) -> None:
        for authorization, watches in list(self._watches.items()):
            if watch := watches.pop(name, None):
                self._watcher.end(watch)
            if not watches:
                del self._watches[authorization]

    async def _send_changes(self) -> None:
        async for watch, changes in self._watcher.news():
            is_last = watch.is_over
            if is_last:
                self._forget(watch.name)
            if isinstance(changes, Refused):
                await self._send(frames.reply_frame(watch.name, changes.reply))
                continue
            for change in changes:
                if is_last or not watch.is_over:
                    await self._send(frames.change_frame(watch, change))

    async def _check_tokens(self) -> NoReturn:
        """Clients ignore a second reply to a watch, so only a closed socket tells them."""
        while True:
            await asyncio.sleep(_CHECK_TOKENS_EVERY)
            for authorization in list(self._watches):
                with contextlib.suppress(ConnectionError):
                    if await self._authenticate(authorization) is None:
                        raise _Over("The token of a watch was revoked, or has expired.")

    async def _send(self, text: str) -> None:
        try:
            async with asyncio.timeout(LONGEST_STALL):
                await self._raw_send({"type": "websocket.send", "text": text})
        except TimeoutError:
            raise _Over(f"The client has read nothing for {LONGEST_STALL:.0f} seconds.") from None
        except (OSError, RuntimeError):
            raise _Over from None
