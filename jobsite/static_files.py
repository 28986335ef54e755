"""ServeStatic's middleware, without the two changes of thread that it costs a sync request."""

from typing import Any

from asgiref.sync import async_to_sync, iscoroutinefunction, sync_to_async
from django.http import HttpRequest
from django.utils.decorators import sync_and_async_middleware
from servestatic.middleware import ServeStaticMiddleware


@sync_and_async_middleware
def serve(get_response: Any) -> Any:
    if iscoroutinefunction(get_response):
        return ServeStaticMiddleware(get_response)
    static = ServeStaticMiddleware(sync_to_async(get_response))

    def middleware(request: HttpRequest) -> Any:
        is_file = static.autorefresh or request.path_info in static.files
        return async_to_sync(static)(request) if is_file else get_response(request)

    return middleware
