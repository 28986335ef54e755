"""Notifications."""

from datetime import datetime
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from queues.actions import reporting
from queues.actions.actors import Actor
from queues.api import bodies
from queues.api.endpoints import Routes
from queues.api.problems import blaming, invalid
from queues.core.records import State
from queues.core.reporting.destinations import Destination, Email
from queues.core.reporting.ledger import Ledger, Outbox, Status
from queues.core.reporting.rules import Notification, check_name
from queues.core.times import to_datetime
from queues.store import get_store, registry

routes = Routes("Notifications")


class NewNotification(bodies.Body):
    """`url` and `secret` are never shown again. Left out, they stay as they were saved."""

    type: Literal["slack", "webhook", "email"]
    url: str = ""
    secret: str = ""
    addresses: list[str] = []
    on: list[Literal["failure", "success", "cancelled"]] = msgspec.field(
        default_factory=lambda: ["failure"]
    )
    queues: list[str] = []
    tasks: list[str] = []
    kinds: list[str] = []
    window: Annotated[float, Meta(ge=0, description="Seconds; 0 tells of each job")] = 60


class Delivery(msgspec.Struct):
    """`problem` is why the latest try failed."""

    waiting: int
    delivered: int
    given_up: int
    delivered_at: datetime | None
    problem: str | None
    next_try: datetime | None


class NotificationDocument(msgspec.Struct):
    name: str
    type: str
    addresses: list[str]
    on: list[State]
    queues: list[str]
    tasks: list[str]
    kinds: list[str]
    window: float
    in_code: bool
    status: Status
    delivery: Delivery


@routes.get("/notifications", "view")
def list_notifications(actor: Actor) -> bodies.Page[NotificationDocument]:
    return bodies.Page(list(map(_document, reporting.list_rules(actor, "notification"))), None)


@routes.get("/notifications/{name}", "view")
def read_notification(actor: Actor, name: str) -> NotificationDocument:
    return _document(reporting.find_rule(actor, "notification", name))


@routes.put(
    "/notifications/{name}",
    "administer",
    example={"type": "email", "addresses": ["ops@example.com"], "queues": ["payments"]},
)
def save_notification(actor: Actor, name: str, body: NewNotification) -> NotificationDocument:
    """Create or replace it."""
    with blaming("name"):
        name = check_name(name)
    takes = {"slack": ("url",), "webhook": ("url", "secret"), "email": ("addresses",)}[body.type]
    for field in ("url", "secret", "addresses"):
        if getattr(body, field) and field not in takes:
            raise invalid(field, f"The type {body.type} does not take this.")
    to: Destination
    if body.type == "email":
        with blaming("addresses"):
            to = Email(tuple(body.addresses))
    else:
        to = reporting.endpoint(actor, name, body.type, body.url, body.secret)
    rule = Notification.checked(name, to, body.on, body.queues, body.tasks, body.kinds, body.window)
    return _document(reporting.save_rule(actor, rule))


@routes.patch("/notifications/{name}", "view", "manage_queues", example={"paused": True})
def pause_or_resume_notification(
    actor: Actor, name: str, body: bodies.Pausing
) -> NotificationDocument:
    """Jobs that end while it is paused are never told of."""
    return _document(reporting.set_paused(actor, "notification", name, body.paused))


@routes.delete("/notifications/{name}", "administer")
def delete_notification(actor: Actor, name: str) -> None:
    reporting.delete_rule(actor, "notification", name)


@routes.post("/notifications/{name}/test", "view", "manage_queues", statuses=(202,))
def test_notification(actor: Actor, name: str) -> NotificationDocument:
    """Send a test message. `delivery` shows how it went, a moment later."""
    return _document(reporting.send_test(actor, name))


def delivery_of(outbox: Outbox) -> Delivery:
    return Delivery(
        outbox.waiting,
        outbox.delivered,
        outbox.given_up,
        to_datetime(outbox.delivered_at) if outbox.delivered_at else None,
        outbox.problem or None,
        to_datetime(outbox.due_at) if outbox.tries and outbox.due_at else None,
    )


def _document(ledger: Ledger) -> NotificationDocument:
    rule, query = ledger.rule, ledger.rule.query
    assert isinstance(rule, Notification)
    return NotificationDocument(
        rule.name,
        rule.to.type,
        list(rule.to.addresses) if isinstance(rule.to, Email) else [],
        list(query.states),
        list(query.queues),
        list(query.tasks),
        list(query.kinds),
        rule.window,
        ledger.in_code,
        ledger.status(get_store().run(registry.now())),
        delivery_of(ledger.outbox),
    )
