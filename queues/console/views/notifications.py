"""Notifications. Of an endpoint, no page ever gets more than its type."""

from typing import Any

from django.http import HttpResponse

from queues.actions import reporting
from queues.actions.actors import Actor
from queues.console import replies
from queues.console.pages import Visit, page
from queues.console.regions import Parameters, region
from queues.console.scene import Scene
from queues.core.errors import InvalidInput
from queues.core.records import FINISHED
from queues.core.reporting.destinations import Destination, Email
from queues.core.reporting.rules import Notification
from queues.core.times import describe_duration

_WINDOWS = (0, 10, 60, 300, 900, 3600)


@page()
def notifications(visit: Visit) -> HttpResponse:
    return visit.show("notifications", title="Notifications", section="notifications")


@region("notifications", every=0.5)
def notification_table(actor: Actor, scene: Scene, parameters: Parameters) -> dict[str, Any]:
    rows = [
        (each, each.status(scene.now), sum(tally.group.count for tally in each.tallies.values()))
        for each in reporting.list_rules(actor, "notification")
    ]
    return {"rows": rows, "has_links": bool(scene.store.settings.public_url)}


@page("administer")
def ask_save(visit: Visit) -> HttpResponse:
    name = visit.text("name")
    rule = reporting.find_rule(visit.actor, "notification", name).rule if name else None
    window = rule.window if isinstance(rule, Notification) else 60
    states = rule.query.states if rule else ("failure",)
    return visit.dialog(
        "notification",
        rule=rule,
        states=[(state, state in states) for state in FINISHED],
        windows=[
            (f"{each:g}", describe_duration(each), each == window)
            for each in sorted({*_WINDOWS, window})
        ],
    )


@page("administer", method="POST")
def save(visit: Visit) -> HttpResponse:
    name, is_new = visit.text("name"), not visit.text("exists")
    to: Destination
    if visit.text("type") == "email":
        to = Email(visit.text("addresses"))
    else:
        to = reporting.endpoint(visit.actor, name, *map(visit.text, ("type", "url", "secret")))
    try:
        window = float(visit.text("window"))
    except ValueError:
        raise InvalidInput("The window is a number of seconds.") from None
    queues, tasks = (visit.text(each).replace(",", " ").split() for each in ("queues", "tasks"))
    on = visit.data.getlist("on")
    rule = Notification.checked(name, to, on, queues, tasks, visit.text("kinds"), window)
    reporting.save_rule(visit.actor, rule, is_new=is_new)
    return replies.done(f"Saved {rule.name}.")


@page(method="POST")
def test(visit: Visit, name: str) -> HttpResponse:
    reporting.send_test(visit.actor, name)
    return replies.done("A test message is on its way. The table shows how it went.")
