"""Running views that block, such as those that use SQL."""

import inspect
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIRequest
from django.db import close_old_connections
from django.http import HttpRequest

_threads = ThreadPoolExecutor(32, "api")


class BareRequest(ASGIRequest):
    """One that skips Django's request cycle, which would start a thread for it."""


def awaitable(view: Callable[..., Any]) -> Callable[[HttpRequest], Callable[..., Any]]:
    """Gives the coroutine function that runs `view` for a request."""
    if inspect.iscoroutinefunction(view):
        return lambda request: view

    def with_fresh_connections(*args: Any, **kwargs: Any) -> Any:
        close_old_connections()
        try:
            return view(*args, **kwargs)
        finally:
            close_old_connections()

    usual = sync_to_async(view)
    pooled = sync_to_async(with_fresh_connections, thread_sensitive=False, executor=_threads)
    return lambda request: pooled if isinstance(request, BareRequest) else usual
