"""The websocket that keeps pages live.

The browser sends the topics on its page, and answers every message with `{}`. Until it has, it
is sent nothing more, so one that has stopped reading costs one message.
"""

import asyncio
import io
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit

import msgspec
from asgiref.sync import sync_to_async
from channels.generic.websocket import AsyncWebsocketConsumer
from django.conf import settings
from django.contrib import auth
from django.core.exceptions import DisallowedHost
from django.core.handlers.asgi import ASGIRequest
from django.db import DatabaseError, connections
from django.utils.http import is_same_domain

from queues.actions.actors import Actor
from queues.console import regions

ACCESS_ENDED = 4403
_TRY_AGAIN = 1013
_RECHECK_EVERY = 3.0
# Tells the page that its data is fresh, and keeps proxies from closing an idle link.
_PULSE_EVERY = 2.0

_render_thread = ThreadPoolExecutor(1, "console render")
_access_thread = ThreadPoolExecutor(1, "console access")


class _Message(msgspec.Struct):
    topics: list[str] | None = None


class _Ticker:
    """Runs while its event loop has viewers."""

    def __init__(self) -> None:
        self.viewers: set[ConsoleConsumer] = set()
        self.hurry = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    def add(self, viewer: "ConsoleConsumer") -> None:
        self.viewers.add(viewer)
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._run())

    async def _run(self) -> None:
        loop = asyncio.get_running_loop()
        while self.viewers:
            self.hurry.clear()
            alarm = loop.call_later(regions.TICK, self.hurry.set)
            ready = [viewer for viewer in self.viewers if viewer.is_ready]
            topics = {topic for viewer in ready for topic in viewer.topics}
            snapshot = await loop.run_in_executor(_render_thread, _snapshot, topics)
            for viewer in ready:
                viewer.offer(snapshot)
            await self.hurry.wait()
            alarm.cancel()


_tickers: weakref.WeakKeyDictionary[Any, _Ticker] = weakref.WeakKeyDictionary()


def _snapshot(topics: set[regions.Topic]) -> regions.Snapshot:
    try:
        return regions.snapshot(topics)
    finally:
        _drop_broken_connections()


def _drop_broken_connections() -> None:
    """Sound ones stay open whatever CONN_MAX_AGE says: these two threads use them all the time."""
    for connection in connections.all(initialized_only=True):
        if connection.errors_occurred:
            connection.close()


class ConsoleConsumer(AsyncWebsocketConsumer):  # type: ignore[misc]
    channel_layer_alias = None

    async def __call__(self, *arguments: Any) -> None:
        self._ticker = _tickers.setdefault(asyncio.get_running_loop(), _Ticker())
        self._tasks: list[asyncio.Task[None]] = []
        try:
            await super().__call__(*arguments)
        finally:
            self._ticker.viewers.discard(self)
            for task in self._tasks:
                task.cancel()

    async def dispatch(self, message: dict[str, Any]) -> None:
        # Channels would go to the database's thread before each message.
        await getattr(self, message["type"].replace(".", "_"))(message)

    async def connect(self) -> None:
        scheme = "https" if self.scope.get("scheme") == "wss" else "http"
        self._request = ASGIRequest({**self.scope, "method": "GET", "scheme": scheme}, io.BytesIO())
        actor = await self._current_actor() if _is_own_origin(self._request) else None
        if actor is None:
            await self.close(ACCESS_ENDED)
            return
        self._actor = actor
        self.topics: list[regions.Topic] = []
        self.is_ready = False
        self._sent: dict[regions.Topic, str] = {}
        self._sent_at, self._outage = 0.0, ""
        self._outbox: asyncio.Queue[str] = asyncio.Queue(1)
        await self.accept()
        self._tasks += map(asyncio.create_task, (self._send_on(), self._watch_access()))
        self._ticker.add(self)

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        try:
            addresses = msgspec.json.decode(text_data or "", type=_Message).topics
        except ValueError:
            await self.close(1003)
            return
        if addresses is None:
            self.is_ready = True
            return
        prefix = self._request.META["SCRIPT_NAME"].rstrip("/") + "/"
        self.topics = regions.topics_for(self._actor, addresses, prefix)
        self._sent = {topic: self._sent[topic] for topic in self.topics if topic in self._sent}
        if not self._sent_at and not self.is_ready:
            self.is_ready = True
            self._ticker.hurry.set()

    def offer(self, snapshot: regions.Snapshot) -> None:
        known = (topic for topic in self.topics if topic in snapshot.html)
        changed = [topic for topic in known if snapshot.html[topic] != self._sent.get(topic)]
        is_due = time.monotonic() - self._sent_at > _PULSE_EVERY
        if (changed or is_due or snapshot.outage != self._outage) and self._outbox.empty():
            self._sent.update((topic, snapshot.html[topic]) for topic in changed)
            self.is_ready, self._sent_at, self._outage = False, time.monotonic(), snapshot.outage
            self._outbox.put_nowait(snapshot.message(changed))

    async def _send_on(self) -> None:
        try:
            while True:
                await self.send(await self._outbox.get())
        except (OSError, RuntimeError):
            return  # the socket has closed

    async def _watch_access(self) -> None:
        try:
            while await asyncio.sleep(_RECHECK_EVERY, True):
                if await self._current_actor() != self._actor:
                    break
            code = ACCESS_ENDED
        except DatabaseError:
            code = _TRY_AGAIN
        self._ticker.viewers.discard(self)
        await self.close(code)

    async def _current_actor(self) -> Actor | None:
        find = sync_to_async(_actor_of, thread_sensitive=False, executor=_access_thread)
        return await find(self._request)


def _actor_of(request: ASGIRequest) -> Actor | None:
    """Reads the session anew, so that it notices a sign-out."""
    sessions = import_module(settings.SESSION_ENGINE)
    request.session = sessions.SessionStore(request.COOKIES.get(settings.SESSION_COOKIE_NAME))
    try:
        user = auth.get_user(request)
        actor = Actor.of_user(user) if user.is_authenticated else None
    finally:
        _drop_broken_connections()
    return actor if actor and actor.can("view") else None


def _is_own_origin(request: ASGIRequest) -> bool:
    """The origins that may post a form. ALLOWED_HOSTS alone would let in any other port."""
    try:
        origin = urlsplit(request.headers.get("Origin", ""))
        is_own = origin.netloc == request.get_host()
    except (DisallowedHost, ValueError):
        return False
    return (is_own and (origin.scheme == "https" or not request.is_secure())) or any(
        origin.scheme == trusted.scheme
        and is_same_domain(origin.netloc, trusted.netloc.lstrip("*"))
        for trusted in map(urlsplit, settings.CSRF_TRUSTED_ORIGINS)
    )
