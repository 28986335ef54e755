"""Rendering templates, and making links quickly."""

import functools
from typing import Any
from urllib.parse import urlencode

from django.conf import settings
from django.template import Context
from django.template.loader import get_template
from django.urls import get_script_prefix, get_urlconf, reverse
from django.utils.safestring import SafeString

from queues.actions.actors import Actor


def render(template: str, actor: Actor, /, **context: Any) -> SafeString:
    """Without a request, so that what is rendered for one viewer can serve many.

    A template asks for permissions as `can.retry`.
    """
    context.update(actor=actor, can=dict.fromkeys(actor.permissions, True))
    compiled = get_template(f"queues/{template}.html").template  # type: ignore[attr-defined]
    # The project's number format must not get into attributes and URLs.
    return SafeString(compiled.render(Context(context, use_l10n=False, use_tz=False)))


def link(name: str, /, *arguments: str | int, **query: object) -> str:
    """The URL of a console page. Empty values are left out of its query string."""
    path = _reverse(get_urlconf() or settings.ROOT_URLCONF, get_script_prefix(), name, arguments)
    given = {key: value for key, value in query.items() if value}
    return f"{path}?{urlencode(given, safe=':')}" if given else path


@functools.lru_cache(maxsize=4096)
def _reverse(urlconf: Any, prefix: str, name: str, arguments: tuple[str | int, ...]) -> str:
    return reverse(f"queues:{name}", urlconf, arguments)
