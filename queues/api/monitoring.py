"""/healthz and /metrics."""

import contextlib

from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe
from ninja.errors import AuthenticationError
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from queues.actions import (
    oada_metrics,  # noqa: F401
    tokens,
)
from queues.actions.metrics import Metrics
from queues.api import problems
from queues.core.errors import JobsiteError
from queues.models import ApiToken
from queues.store import get_store, registry


@require_safe
def health(request: HttpRequest) -> HttpResponse:
    """Open to all, so it says no more than whether the store and the database answer."""
    with contextlib.suppress(JobsiteError, DatabaseError):
        get_store().run(registry.now())
        ApiToken.objects.exists()
        return HttpResponse("up\n", "text/plain")
    return HttpResponse("down\n", "text/plain", 503)


@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    try:
        actor = tokens.authenticate(tokens.bearer(request.headers.get("Authorization", "")))
        if actor is None:
            return problems.respond(request, AuthenticationError())
        return HttpResponse(generate_latest(Metrics(actor)), CONTENT_TYPE_PLAIN_0_0_4)
    except (JobsiteError, DatabaseError) as error:
        return problems.respond(request, error)
