"""Tags and filters for the console's templates: `{% load jobsite %}`."""

import functools
from html import escape
from urllib.parse import urlencode

from django import template
from django.conf import settings
from django.templatetags.static import static
from django.utils.safestring import SafeString

from queues import conf
from queues.console import formats, navigation, regions, templating
from queues.core import limits, names
from queues.core.times import SECOND

register = template.Library()

register.simple_tag(templating.link, name="link")
register.simple_tag(conf.command, name="command")
register.simple_tag(navigation.side_bar, name="side_bar")
register.filter("moment", formats.moment)
register.filter("counted", formats.counted)
register.filter("duration", formats.duration)
register.filter("size", limits.describe_size)
register.filter("short_name", names.short_name)


@register.filter
def number(count: int) -> str:
    return f"{count:,}"


@register.filter
def run_time(microseconds: int) -> str:
    return formats.duration(microseconds / SECOND)


@register.simple_tag
def asset(path: str) -> str:
    return _asset(settings.STATIC_URL, path)


@functools.cache
def _asset(static_url: str, path: str) -> str:
    return static(f"queues/{path}")


@register.simple_tag
def topic(name: str, /, **parameters: object) -> str:
    given = {key: value for key, value in parameters.items() if value}
    return f"{name}?{urlencode(given)}" if given else name


@register.simple_tag(takes_context=True)
def live(context: template.Context, region: str, lazy: bool = False, **parameters: object) -> str:
    """A live region, such as `{% live "queue" name=queue.name %}`. A page can have each once."""
    address = topic(region, **parameters)
    html = regions.render_for_page(address, context["actor"], context["scene"], lazy=lazy)
    return SafeString(f'<div id="live-{region}" data-live="{escape(address)}">{html}</div>')
