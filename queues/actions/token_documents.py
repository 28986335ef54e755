"""The JSON form of an API token, which REST and `--json` share."""

from datetime import UTC, datetime

import msgspec

from queues.actions.tokens import Scope
from queues.models import ApiToken


class TokenDocument(msgspec.Struct):
    id: str
    name: str
    scopes: list[Scope]
    queues: list[str] | None
    created_by: str
    created_at: datetime
    expires_at: datetime | None
    last_used_at: datetime | None


def token_document(token: ApiToken) -> TokenDocument:
    return TokenDocument(
        token.id,
        token.name,
        token.scopes,
        token.queues or None,
        token.created_by,
        token.created_at.astimezone(UTC),
        token.expires_at.astimezone(UTC) if token.expires_at else None,
        token.last_used_at.astimezone(UTC) if token.last_used_at else None,
    )
