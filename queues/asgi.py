"""For a project's asgi.py: `application = with_console(application)`, and likewise `with_oada`."""

from collections.abc import Awaitable, Callable
from typing import Any

from django.core.handlers.asgi import get_script_prefix
from django.db import DatabaseError
from django.urls import Resolver404, ResolverMatch, resolve

Application = Callable[[Any, Any, Any], Awaitable[None]]


def with_console(application: Application) -> Application:
    """Serves the websocket and the REST API, wherever their URLs are, and passes on the rest."""
    # These need Django set up, which it is not yet where asgi.py has its imports.
    from queues.actions import bulk
    from queues.api.asgi import with_api
    from queues.console.consumer import ConsoleConsumer
    from queues.console.pages import HAS_SOCKET

    consumer: Application = ConsoleConsumer.as_asgi()
    application = with_api(application)
    bulk.keep_resuming()

    async def route(scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] == "websocket" and _is_for_console(scope):
            await consumer(scope, receive, send)
        else:
            await application({**scope, HAS_SOCKET: True}, receive, send)

    return route


def route_of(scope: Any) -> ResolverMatch | None:
    try:
        return resolve(scope["path"].removeprefix(get_script_prefix(scope).rstrip("/")))
    except Resolver404:
        return None


def with_oada(application: Application) -> Application:
    """Serves OADA at /bookmarks, /resources and the websocket at /, and passes on the rest."""
    from queues.actions import tokens
    from queues.oada.server.application import OadaApplication, is_for_oada

    async def authenticate(authorization: str) -> Any:
        try:
            return await tokens.aauthenticate(tokens.bearer(authorization))
        except DatabaseError as error:
            raise ConnectionError from error

    oada = OadaApplication(authenticate)

    async def route(scope: Any, receive: Any, send: Any) -> None:
        await (oada if is_for_oada(scope) else application)(scope, receive, send)

    return route


def _is_for_console(scope: Any) -> bool:
    found = route_of(scope)
    return found is not None and found.app_names[-1:] == ["queues"] and found.url_name == "live"
