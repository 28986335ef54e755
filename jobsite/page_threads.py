"""Serving the console's pages from threads that last.

Django's ASGI handler gives each request a new thread and database connection, and changes thread
twice for each middleware. That takes longer than a page does.
"""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from typing import IO, Any

from asgiref.sync import ThreadSensitiveContext, sync_to_async
from django.core import signals
from django.core.exceptions import RequestAborted
from django.core.handlers.asgi import ASGIHandler, get_script_prefix
from django.db import connections
from django.http import HttpResponseBase
from django.urls import set_script_prefix

from queues.asgi import Application, route_of

_THREADS = 16
_KEEP_IDLE_CONNECTION = 30


class _PageHandler(ASGIHandler):
    def __init__(self) -> None:
        self.load_middleware(is_async=False)
        self._threads = ThreadPoolExecutor(_THREADS, "page")

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        try:
            body = await self.read_body(receive)
        except RequestAborted:
            return
        run = asyncio.get_running_loop().run_in_executor
        with body:
            response = await run(self._threads, self._respond, scope, body)
        if response.streaming:
            await self._stream(response, receive, send)
        else:
            await self.send_response(response, send)

    async def _stream(self, response: HttpResponseBase, receive: Any, send: Any) -> None:
        """A download gets a thread of its own, and ends if the client leaves."""
        async with ThreadSensitiveContext():
            sending = asyncio.create_task(self.send_response(response, send))
            leaving = asyncio.create_task(receive())
            try:
                await asyncio.wait([sending, leaving], return_when=asyncio.FIRST_COMPLETED)
                if sending.done():
                    sending.result()
            finally:
                sending.cancel()
                leaving.cancel()
                await sync_to_async(response.close)()

    def _respond(self, scope: Any, body: IO[bytes]) -> HttpResponseBase:
        set_script_prefix(get_script_prefix(scope))
        signals.request_started.send(sender=type(self), scope=scope)
        request, refusal = self.create_request(scope, body)
        response: Any = refusal if request is None else self.get_response(request)
        for connection in connections.all(initialized_only=True):
            connection.close_at = time.monotonic() + _KEEP_IDLE_CONNECTION
        if not response.streaming:
            response.close()
        return response  # type: ignore[no-any-return]


def with_page_threads(application: Application) -> Application:
    pages = _PageHandler()

    async def route(scope: Any, receive: Any, send: Any) -> None:
        found = route_of(scope) if scope["type"] == "http" else None
        is_page = found and found.func.__module__.startswith("queues.console.")
        await (pages if is_page else application)(scope, receive, send)

    return route
