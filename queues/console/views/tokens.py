"""API tokens."""

from datetime import UTC, datetime, timedelta
from typing import Any

from django.http import HttpResponse

from queues.actions import tokens as actions
from queues.actions.actors import Actor
from queues.console import replies
from queues.console.pages import Visit, page
from queues.console.regions import Parameters, region
from queues.console.scene import Scene
from queues.core.errors import InvalidInput
from queues.core.times import to_instant

_MEANINGS: dict[actions.Scope, str] = {
    "read": "See jobs, with secrets masked, and metrics",
    "enqueue": "Add jobs",
    "work": "Run jobs, and get their real arguments",
    "operate": "Retry, cancel and delete jobs; pause and limit queues",
    "admin": "Everything, including tokens and unmasked backups",
}


@page("administer")
def tokens(visit: Visit) -> HttpResponse:
    return visit.show("tokens", title="API tokens", section="tokens")


@region("tokens")
def token_table(actor: Actor, scene: Scene, parameters: Parameters) -> dict[str, Any]:
    def instant(moment: datetime | None) -> int | None:
        return to_instant(moment.astimezone(UTC)) if moment else None

    rows = [
        (each, instant(each.created_at), instant(each.last_used_at), instant(each.expires_at))
        for each in actions.list_tokens(actor)
    ]
    return {"rows": rows}


@page("administer")
def ask_create(visit: Visit) -> HttpResponse:
    scopes = [
        (name, meaning, name in actions.DEFAULT_SCOPES) for name, meaning in _MEANINGS.items()
    ]
    return visit.dialog("new_token", scopes=scopes)


@page(method="POST")
def create(visit: Visit) -> HttpResponse:
    days = visit.number("days")
    record, token = actions.create_token(
        visit.actor,
        visit.text("name"),
        visit.data.getlist("scope"),
        visit.text("queues").replace(",", " ").split(),
        None if days is None else timedelta(days=min(days, 10**6)),
    )
    return visit.dialog("token", record=record, token=token)


@page("administer")
def ask_revoke(visit: Visit, token_id: str) -> HttpResponse:
    for record in actions.list_tokens(visit.actor):
        if record.id == token_id:
            return visit.dialog("revoke", record=record)
    raise InvalidInput("That token is revoked already.")


@page(method="POST")
def revoke(visit: Visit, token_id: str) -> HttpResponse:
    try:
        return replies.done(f"Revoked {actions.revoke_token(visit.actor, token_id)}.")
    except actions.TokenNotFound:
        return replies.done("That token is revoked already.")
