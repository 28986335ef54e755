"""API tokens."""

from typing import Annotated

import msgspec
from msgspec import Meta

from queues.actions import tokens
from queues.actions.actors import Actor
from queues.actions.token_documents import TokenDocument, token_document
from queues.api import bodies
from queues.api.endpoints import Routes

routes = Routes("Tokens")


class NewToken(bodies.Body):
    """Without `queues`, it is for all of them."""

    name: Annotated[str, Meta(min_length=1, max_length=tokens.LONGEST_NAME)]
    scopes: Annotated[tuple[tokens.Scope, ...], Meta(min_length=1)] = tokens.DEFAULT_SCOPES
    queues: (
        Annotated[list[bodies.QueueName], Meta(min_length=1, max_length=tokens.MOST_QUEUES)] | None
    ) = None
    expires_at: bodies.Instant | None = None


class CreatedToken(TokenDocument):
    """The `token` cannot be had again."""

    token: str


@routes.get("/tokens", "administer")
def list_tokens(actor: Actor) -> bodies.Page[TokenDocument]:
    return bodies.Page(list(map(token_document, tokens.list_tokens(actor))), None)


@routes.post("/tokens", "administer", statuses=(201,), example={"name": "ci", "scopes": ["read"]})
def create_token(actor: Actor, body: NewToken) -> CreatedToken:
    record, token = tokens.create_token(
        actor, body.name, body.scopes, body.queues or (), body.expires_at
    )
    return CreatedToken(**msgspec.structs.asdict(token_document(record)), token=token)


@routes.delete("/tokens/{token_id}", "administer")
def revoke_token(actor: Actor, token_id: str) -> None:
    tokens.revoke_token(actor, token_id)
