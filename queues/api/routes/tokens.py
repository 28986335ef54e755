"""API tokens."""

from datetime import UTC, datetime
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from queues.actions import tokens
from queues.actions.actors import Actor
from queues.api import bodies
from queues.api.endpoints import Routes
from queues.models import ApiToken

routes = Routes("Tokens")


class NewToken(bodies.Body):
    """Without `queues`, it is for all of them."""

    name: Annotated[str, Meta(min_length=1, max_length=tokens.LONGEST_NAME)]
    scopes: Annotated[tuple[tokens.Scope, ...], Meta(min_length=1)] = tokens.DEFAULT_SCOPES
    queues: (
        Annotated[list[bodies.QueueName], Meta(min_length=1, max_length=tokens.MOST_QUEUES)] | None
    ) = None
    expires_at: bodies.Instant | None = None


class TokenDocument(msgspec.Struct):
    id: str
    name: str
    scopes: list[tokens.Scope]
    queues: list[str] | None
    created_by: str
    created_at: datetime
    expires_at: datetime | None
    last_used_at: datetime | None


class CreatedToken(TokenDocument):
    """The `token` cannot be had again."""

    token: str


@routes.get("/tokens", "administer")
def list_tokens(actor: Actor) -> bodies.Page[TokenDocument]:
    return bodies.Page([TokenDocument(*_fields(each)) for each in tokens.list_tokens(actor)], None)


@routes.post("/tokens", "administer", statuses=(201,), example={"name": "ci", "scopes": ["read"]})
def create_token(actor: Actor, body: NewToken) -> CreatedToken:
    record, token = tokens.create_token(
        actor, body.name, body.scopes, body.queues or (), body.expires_at
    )
    return CreatedToken(*_fields(record), token=token)  # type: ignore[misc]


@routes.delete("/tokens/{token_id}", "administer")
def revoke_token(actor: Actor, token_id: str) -> None:
    tokens.revoke_token(actor, token_id)


def _fields(token: ApiToken) -> tuple[Any, ...]:
    times = (token.created_at, token.expires_at, token.last_used_at)
    return (
        *(token.id, token.name, token.scopes, token.queues or None, token.created_by),
        *(time and time.astimezone(UTC) for time in times),
    )
