"""The side bar. To add a page to it, add an entry here."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from queues.actions.actors import Actor, Permission
from queues.console.formats import compact
from queues.console.regions import Parameters, region
from queues.console.scene import Scene
from queues.console.templating import link


class Entry(NamedTuple):
    name: str  # of its URL, and the `section` of its pages
    label: str
    icon: str  # a path to stroke, within 16 by 16
    badge: Callable[[Scene], int] | None = None
    needs: Permission = "view"


_CIRCLE = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 0 0 0-12.5"

GROUPS: dict[str, list[Entry]] = {
    "Monitor": [
        Entry("overview", "Overview", "M1.5 8.5h3l2-5.5 3 10 2-4.5h3"),
        Entry("queues", "Queues", "M8 2l6 3-6 3-6-3zM2 8l6 3 6-3M2 11l6 3 6-3"),
        Entry(
            "workers",
            "Workers",
            "M2.5 2.5h11v4.5h-11zM2.5 9h11v4.5h-11zM5 4.75h.01M5 11.25h.01",
            lambda scene: len(scene.live_workers),
        ),
        Entry("services", "Services", "M6 2h4v3H6zM2 11h4v3H2zM10 11h4v3h-4zM8 5v3M4 11V8h8v3"),
    ],
    "Jobs": [
        Entry("jobs", "All jobs", "M5.5 4h8M5.5 8h8M5.5 12h8M2.5 4h.01M2.5 8h.01M2.5 12h.01"),
        Entry(
            "scheduled", "Scheduled", _CIRCLE + "M8 4.75V8l2 1.5", lambda s: s.total("scheduled")
        ),
        Entry("success", "Success", _CIRCLE + "M5.5 8.25l1.75 1.75 3.25-3.75"),
        Entry("failure", "Failure", _CIRCLE + "M6 6l4 4M10 6l-4 4", lambda s: s.total("failure")),
    ],
    "Manage": [
        Entry(
            "notifications", "Notifications", "M2.5 11.5h11L12 9.5V6a4 4 0 0 0-8 0v3.5zM6.5 14h3"
        ),
        Entry("reports", "Reports", "M2 2.5h12v11H2zM2 6.25h12M2 9.75h12M6 6.25v7.25"),
        Entry("audit", "Audit", "M3.5 1.75h9v12.5h-9zM6 5h4M6 8h4M6 11h2"),
        Entry(
            "tokens",
            "API tokens",
            "M5 8a3 3 0 1 0 0 6a3 3 0 0 0 0-6M7.25 8.75l6-6M11 5l2 2",
            needs="administer",
        ),
    ],
}


def side_bar(actor: Actor, section: str) -> SafeString:
    return _side_bar(actor.permissions, section, link("overview"))


@functools.lru_cache(maxsize=256)
def _side_bar(permissions: frozenset[Permission], section: str, root: str) -> SafeString:
    def item(entry: Entry) -> SafeString:
        return format_html(
            '<li><a href="{}" aria-current="{}"><svg class="icon" viewBox="0 0 16 16" '
            'aria-hidden="true"><path d="{}"/></svg>{}<span data-count="{}"></span></a></li>',
            link(entry.name),
            "page" if entry.name == section else "false",
            entry.icon,
            entry.label,
            entry.name,
        )

    def items(entries: list[Entry]) -> SafeString:
        return SafeString("".join(item(each) for each in entries if each.needs in permissions))

    groups = ((title, title, items(entries)) for title, entries in GROUPS.items())
    return format_html_join("", '<p aria-hidden="true">{}</p><ul aria-label="{}">{}</ul>', groups)


@region("counts")
def counts(actor: Actor, scene: Scene, parameters: Parameters) -> dict[str, Any]:
    entries = (entry for group in GROUPS.values() for entry in group if actor.can(entry.needs))
    numbers = {entry.name: entry.badge(scene) for entry in entries if entry.badge}
    return {"counts": [(name, compact(count) if count else "") for name, count in numbers.items()]}
