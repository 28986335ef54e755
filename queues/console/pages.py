"""What every view of the console shares: access, headers, and answers to errors."""

import functools
import time
from collections.abc import Callable
from datetime import tzinfo
from typing import Any, Concatenate, Literal
from urllib.parse import unquote, urlsplit
from zoneinfo import ZoneInfo

from django.conf import global_settings, settings
from django.contrib.auth.views import redirect_to_login
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseNotAllowed
from django.middleware.csrf import get_token
from django.shortcuts import resolve_url
from django.urls import NoReverseMatch, reverse
from django.utils import timezone
from django.views.decorators.csrf import csrf_protect

from queues.actions import bulk
from queues.actions.actors import Actor, Forbidden, Permission
from queues.console import replies
from queues.console.scene import Scene
from queues.console.templating import render
from queues.core.errors import InvalidInput, JobNotFound, JobsiteError

# `queues.asgi` sets this in the scope of a request, to say that the websocket is served.
HAS_SOCKET = "jobsite.socket"

View = Callable[..., HttpResponseBase]


class Visit:
    """One request of a signed-in user."""

    def __init__(self, request: HttpRequest) -> None:
        self.request = request
        self.actor = Actor.of_user(request.user)
        self.scene = Scene()
        self.data = request.POST if request.method == "POST" else request.GET

    def text(self, name: str) -> str:
        return self.data.get(name, "").strip()

    def number(self, name: str) -> int | None:
        text = self.text(name)
        if text and not (text.isascii() and text.isdigit() and len(text) <= 16):
            raise InvalidInput(f"{name} must be a whole number, not {text!r:.40}.")
        return int(text) if text else None

    @functools.cached_property
    def zone(self) -> tzinfo:
        return zone_named(unquote(self.request.COOKIES.get("jobsite-zone", "")))

    def show(
        self, template: str, /, *, title: str, section: str = "", status: int = 200, **context: Any
    ) -> HttpResponse:
        """A whole page. `section` names the side bar entry to mark."""
        request = self.request
        html = render(
            template,
            self.actor,
            title=title,
            section=section,
            scene=self.scene,
            zone=str(self.zone),
            theme=request.COOKIES.get("jobsite-theme", ""),
            csrf_token=get_token(request),
            has_socket=HAS_SOCKET in getattr(request, "scope", request.META.get("asgi.scope", ())),
            served_at=time.time_ns() // 1_000_000,
            **context,
        )
        return HttpResponse(html, status=status)

    def dialog(self, template: str, /, **context: Any) -> HttpResponse:
        return replies.into(dialog=render(f"dialogs/{template}", self.actor, **context))


def zone_named(name: str) -> tzinfo:
    try:
        return ZoneInfo(name) if name else timezone.get_default_timezone()
    except (KeyError, ValueError, OSError):
        return timezone.get_default_timezone()


def page(
    *permissions: Permission, method: Literal["GET", "POST"] = "GET"
) -> Callable[[Callable[Concatenate[Visit, ...], HttpResponseBase]], View]:
    """Makes a view of a function that takes a Visit. It needs `view` and `permissions`."""
    methods = ("GET", "HEAD") if method == "GET" else ("POST",)

    def decorate(function: Callable[Concatenate[Visit, ...], HttpResponseBase]) -> View:
        @functools.wraps(function)
        def view(request: HttpRequest, **arguments: str) -> HttpResponseBase:
            if request.method not in methods:
                return HttpResponseNotAllowed(methods)
            if not request.user.is_authenticated:
                return _to_sign_in(request)
            bulk.keep_resuming()
            visit = Visit(request)
            try:
                visit.actor.require("view", *permissions)
                return function(visit, **arguments)
            except JobsiteError as error:
                return _explain(visit, error)

        # An audit entry has to stay even if its action fails.
        return transaction.non_atomic_requests(
            secured(csrf_protect(view) if method == "POST" else view)
        )

    return decorate


def secured(view: View) -> View:
    @functools.wraps(view)
    def with_headers(request: HttpRequest, **arguments: str) -> HttpResponseBase:
        response = view(request, **arguments)
        response["Content-Security-Policy"] = _policy(settings.STATIC_URL or "")
        response["Cache-Control"] = "private, no-store"
        response["X-Content-Type-Options"] = "nosniff"
        return response

    return with_headers


def sign_in_url() -> str:
    """The project's own page; the admin's, where LOGIN_URL was never set."""
    if settings.LOGIN_URL == global_settings.LOGIN_URL:
        for name in ("login", "admin:login"):
            try:
                return reverse(name)
            except NoReverseMatch:
                continue
    return resolve_url(settings.LOGIN_URL)


@functools.cache
def _policy(static_url: str) -> str:
    files = f"'self' {urlsplit(static_url).netloc}".strip()
    return (
        f"default-src 'none'; script-src {files}; style-src {files}; img-src {files}; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    )


def _to_sign_in(request: HttpRequest) -> HttpResponse:
    if "HX-Request" in request.headers:
        return HttpResponse(status=204, headers={"HX-Refresh": "true"})
    # Behind a proxy that strips the sub-path, only the script name still has it.
    path = request.META.get("SCRIPT_NAME", "").rstrip("/") + request.get_full_path_info()
    return redirect_to_login(path, sign_in_url())


def _explain(visit: Visit, error: JobsiteError) -> HttpResponse:
    if isinstance(error, Forbidden):
        status, title = 403, "No access"
    elif isinstance(error, JobNotFound):
        status, title = 404, "No such job"
    elif isinstance(error, LookupError):
        status, title = 404, "Not found"
    elif isinstance(error, InvalidInput):
        status, title = 400, "That cannot be done"
    else:
        status, title = 503, "The store is unreachable"
    if "HX-Request" in visit.request.headers:
        # As with any form, a mistake to correct is an ordinary answer.
        return replies.problem(str(error), status=200 if status == 400 else status)
    return visit.show("problem", title=title, status=status, problem=error, is_down=status == 503)
