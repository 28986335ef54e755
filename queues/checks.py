"""System checks that name what a project has misconfigured."""

from collections.abc import Iterator
from typing import Any

from django.apps import apps
from django.conf import global_settings, settings
from django.core import checks
from django.template import TemplateDoesNotExist
from django.template.loader import get_template
from django.urls import NoReverseMatch, reverse
from django.utils.module_loading import import_string

from queues import conf
from queues.core.errors import ConfigurationError
from queues.store.address import address_of

_MIDDLEWARE = (
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
)


def check_settings(**_: Any) -> list[checks.CheckMessage]:
    try:
        address_of(conf.load(conf.from_django()))
    except ConfigurationError as error:
        return [checks.Error(str(error), id="queues.E001")]
    return []


def check_console(**_: Any) -> list[checks.CheckMessage]:
    if getattr(settings, "ROOT_URLCONF", None) and _has_url("queues:overview"):
        return list(_console_problems())
    hint = 'Add path("jobs/", include("queues.urls")) to urlpatterns, without a namespace.'
    return [checks.Warning("Jobsite's console has no URL.", hint, id="queues.W001")]


def _console_problems() -> Iterator[checks.CheckMessage]:
    if not apps.is_installed("django.contrib.auth"):
        hint = "Add django.contrib.auth and django.contrib.contenttypes to INSTALLED_APPS."
        yield checks.Error("The console needs Django's users.", hint, id="queues.E002")
    for path in _MIDDLEWARE:
        if not _has_middleware(path):
            hint = "Add it to MIDDLEWARE."
            yield checks.Error(f"The console needs {path}.", hint, id="queues.E003")
    try:
        get_template("queues/base.html")
    except TemplateDoesNotExist:
        hint = "TEMPLATES needs a DjangoTemplates backend with APP_DIRS set to True."
        yield checks.Error("The console's templates cannot be found.", hint, id="queues.E004")
    if not (settings.STATIC_URL and apps.is_installed("django.contrib.staticfiles")):
        hint = "Add django.contrib.staticfiles to INSTALLED_APPS, and set STATIC_URL."
        yield checks.Warning("The console's static files are not served.", hint, id="queues.W002")
    is_set = settings.LOGIN_URL != global_settings.LOGIN_URL
    if not (is_set or _has_url("login") or _has_url("admin:login")):
        hint = "Set LOGIN_URL, or include django.contrib.auth.urls or the admin's URLs."
        yield checks.Warning("The console has no sign-in page to send to.", hint, id="queues.W003")


def _has_middleware(path: str) -> bool:
    wanted, installed = import_string(path), map(import_string, settings.MIDDLEWARE)
    return any(isinstance(each, type) and issubclass(each, wanted) for each in installed)


def _has_url(name: str) -> bool:
    try:
        return bool(reverse(name))
    except NoReverseMatch:
        return False
