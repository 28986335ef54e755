"""The fast way to the REST API, which `queues.asgi` puts in front of a project.

Its requests then skip the project's middleware and Django's request signals, none of which they
need, and a body that is too large is refused before it has come. Without this, the API works the
same, but slower.
"""

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from django.core.exceptions import RequestAborted
from django.core.handlers.asgi import ASGIHandler, get_script_prefix
from django.core.handlers.exception import convert_exception_to_response
from django.http import HttpResponse, HttpResponseBase
from django.urls import NoReverseMatch, reverse, set_script_prefix
from django.urls import get_script_prefix as current_script_prefix

from queues.api import problems
from queues.api.bodies import check_size
from queues.api.threads import BareRequest

Application = Callable[[Any, Any, Any], Awaitable[None]]


class _BareHandler(ASGIHandler):
    request_class = BareRequest

    def load_middleware(self, is_async: bool = False) -> None:
        self._view_middleware: list[Any] = []
        self._template_response_middleware: list[Any] = []
        self._exception_middleware: list[Any] = []
        self._middleware_chain = convert_exception_to_response(self._get_response_async)  # type: ignore[attr-defined]

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        received, has_answered = 0, False

        async def within_limit() -> Any:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            check_size(received)
            return message

        async def answer(message: Any) -> None:
            nonlocal has_answered
            has_answered = True
            await send(message)

        try:
            check_size(int(dict(scope["headers"]).get(b"content-length", 0)))
            await super().__call__(scope, within_limit, answer)
        except problems.Refusal as refusal:
            await self.send_response(problems.respond(None, refusal), send)
        except asyncio.CancelledError:
            if has_answered:
                raise
            # A server that stops cancels the requests that still wait, and would answer 500.
            stopping = problems.Refusal(503, "This server is stopping.")
            await self.send_response(problems.respond(None, stopping), send)

    async def handle(self, scope: Any, receive: Any, send: Any) -> None:
        """As Django's, less the signals: they cost each request a thread, and half its time."""
        with contextlib.suppress(RequestAborted), await self.read_body(receive) as body:
            set_script_prefix(get_script_prefix(scope))
            request, refusal = self.create_request(scope, body)
            async with _until_hung_up(receive):
                response: Any = await self.get_response_async(request) if request else refusal
                await self.send_response(_measured(response), send)


@contextlib.asynccontextmanager
async def _until_hung_up(receive: Any) -> AsyncIterator[None]:
    async def listen() -> None:
        await receive()
        patience.reschedule(0)

    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(None) as patience:
            listening = asyncio.create_task(listen())
            try:
                yield
            finally:
                listening.cancel()


def _measured(response: HttpResponseBase) -> HttpResponseBase:
    if isinstance(response, HttpResponse) and response.content:
        response["Content-Length"] = len(response.content)
    return response


def with_api(application: Application) -> Application:
    bare = _BareHandler()

    async def route(scope: Any, receive: Any, send: Any) -> None:
        is_ours = scope["type"] == "http" and _needs_no_middleware(scope)
        await (bare if is_ours else application)(scope, receive, send)

    return route


def _needs_no_middleware(scope: Any) -> bool:
    path, root = scope["path"].removeprefix(get_script_prefix(scope).rstrip("/")), _root()
    if root is None or not path.startswith(root):
        return False
    path = path.removeprefix(root)
    # The documentation is also for those who are signed in.
    is_documentation = path.startswith(("api/v1/docs", "api/v1/openapi.json"))
    return path in ("healthz", "metrics") or (path.startswith("api/v1/") and not is_documentation)


@functools.cache
def _root() -> str | None:
    """Where the project has included `queues.urls`."""
    try:
        url = reverse("queues:healthz").removesuffix("healthz")
    except NoReverseMatch:
        return None
    return "/" + url.removeprefix(current_script_prefix())
