"""The URLs of the REST API, /healthz and /metrics, which `queues.urls` includes."""

import re
from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseNotAllowed
from django.urls import URLPattern, include, path, re_path
from django.views.decorators.csrf import csrf_exempt
from ninja import NinjaAPI

from queues.api import monitoring, problems, routes
from queues.api.endpoints import Token
from queues.api.openapi import ASSETS, Documentation
from queues.api.threads import awaitable

_DESCRIPTION = """\
Send `Authorization: Bearer TOKEN`. `jobsite apitoken create NAME` makes a token.
Times are RFC 3339, durations are seconds, and every error is RFC 9457's `application/problem+json`.
"""

api = NinjaAPI(
    title="Jobsite", version="1", description=_DESCRIPTION, auth=Token(), openapi_url=None
)
for kind in (Exception, *api._exception_handlers):
    api.add_exception_handler(kind, problems.respond)  # type: ignore[arg-type]
for group in routes.ALL:
    api.add_router("", group.router)
documentation = Documentation(api, (each for group in routes.ALL for each in group.endpoints))


def _standing_alone(view: Callable[..., Any]) -> Callable[..., Any]:
    """Free of what the project asks of its own views: a transaction, a user, a CSRF token."""
    call_for = awaitable(view)

    async def alone(request: HttpRequest, **arguments: Any) -> HttpResponse:
        response: HttpResponse = await call_for(request)(request, **arguments)
        if response.status_code == 405:
            allowed = response["Allow"]
            response = problems.respond(request, problems.Refusal(405, f"Use one of {allowed}."))
            response["Allow"] = allowed
        response["Cache-Control"] = "no-store"
        response["X-Content-Type-Options"] = "nosniff"
        return response

    marked = csrf_exempt(login_not_required(alone))
    for alias in settings.DATABASES:
        marked = transaction.non_atomic_requests(alias)(marked)
    return marked


def _by_method(views: dict[str, Callable[..., Any]]) -> Callable[..., Any]:
    async def dispatch(request: HttpRequest, **arguments: Any) -> Any:
        view = views.get(request.method or "")
        return await view(request, **arguments) if view else HttpResponseNotAllowed(views)

    return dispatch


def _operations() -> list[URLPattern]:
    """One pattern for each path, although its methods may be in different groups of routes."""
    views = {each.name: each.callback for each in api.urls[0] if isinstance(each, URLPattern)}
    paths = {each.name: str(each.pattern) for each in api.urls[0] if isinstance(each, URLPattern)}
    by_path: dict[str, dict[str, Callable[..., Any]]] = {}
    for group in routes.ALL:
        for each in group.endpoints:
            by_path.setdefault(paths[each.name], {})[each.method] = views[each.name]
    return [path(route, _standing_alone(_by_method(views))) for route, views in by_path.items()]


def _not_found(request: HttpRequest) -> HttpResponse:
    detail = "There is no such route. Paths end without a slash, and openapi.json lists them."
    return problems.respond(request, problems.Refusal(404, detail))


_assets = "|".join(map(re.escape, ASSETS))
_version_1 = [
    *_operations(),
    path("openapi.json", _standing_alone(documentation.schema_view), name="openapi"),
    path("docs", _standing_alone(documentation.page_view), name="api-docs"),
    re_path(rf"^docs/(?P<asset>{_assets})$", _standing_alone(documentation.page_view)),
    re_path("", _standing_alone(_not_found)),
]
urlpatterns = [
    path("api/v1/", include(_version_1)),
    path("healthz", _standing_alone(monitoring.health), name="healthz"),
    path("metrics", _standing_alone(monitoring.metrics), name="metrics"),
]
