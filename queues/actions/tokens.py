"""API tokens: making and revoking them, and telling who bears one."""

import asyncio
import contextlib
import hashlib
import itertools
import re
import secrets
import threading
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from typing import Literal, get_args

from django.db import DatabaseError, connections
from django.utils import timezone

from queues.actions.actors import PERMISSIONS, Actor, Permission
from queues.actions.audit import audited
from queues.core import names
from queues.core.errors import InvalidInput, JobsiteError
from queues.core.times import check_run_after
from queues.models import ApiToken

Scope = Literal["read", "enqueue", "work", "operate", "admin"]
SCOPES: tuple[Scope, ...] = get_args(Scope)
DEFAULT_SCOPES: tuple[Scope, ...] = ("read", "enqueue", "work", "operate")
GRANTS: dict[Scope, tuple[Permission, ...]] = {
    "read": ("view", "view_payloads"),
    "enqueue": ("enqueue",),
    "work": ("work",),
    "operate": ("view", "retry", "delete", "manage_queues"),
    "admin": PERMISSIONS,
}
LONGEST_NAME = 100
MOST_QUEUES = 100
# How long another process may go on accepting a revoked token.
REMEMBERED_FOR = 2.0

_PREFIX = "jobsite_"
_TOKEN = re.compile(rf"{_PREFIX}[0-9a-f]{{48}}")
_MOST_REMEMBERED = 1024
_NOTE_USE_EVERY = timedelta(minutes=1)

# A token's digest → until when the answer holds, and the answer.
_remembered: dict[str, tuple[float, Actor | None]] = {}
_remembering = threading.Lock()
# One thread, so that a crowd of requests with one token makes one query.
_lookups = ThreadPoolExecutor(1, "token lookup")


class TokenNotFound(JobsiteError, LookupError):
    """No token has this id or name."""


def create_token(
    actor: Actor,
    name: str,
    scopes: Iterable[str] = DEFAULT_SCOPES,
    queues: Iterable[str] = (),
    expires: datetime | timedelta | None = None,
) -> tuple[ApiToken, str]:
    """Returns the record, and the token, which cannot be had again. No `queues` means all."""
    _require_administrator(actor)
    name = name.strip()
    if not (0 < len(name) <= LONGEST_NAME and name.isprintable()):
        raise InvalidInput(f"A token's name has 1 to {LONGEST_NAME} printable characters.")
    queues = sorted({names.check_queue_name(queue.strip()) for queue in queues})
    if len(queues) > MOST_QUEUES:
        raise InvalidInput(f"A token names at most {MOST_QUEUES} queues.")
    secret = secrets.token_hex(24)
    record = ApiToken(
        id=secret[:8],
        name=name,
        digest=_digest(_PREFIX + secret),
        scopes=_check_scopes(scopes),
        queues=queues,
        created_by=actor.name[:200],
        expires_at=None if expires is None else _check_expiry(expires),
    )
    with audited(actor, "create token", str(record), scopes=record.scopes, queues=queues):
        record.save(force_insert=True)
    return record, _PREFIX + secret


def list_tokens(actor: Actor) -> list[ApiToken]:
    _require_administrator(actor)
    return list(ApiToken.objects.all())


def revoke_token(actor: Actor, which: str) -> ApiToken:
    """`which` is a token's id, its name, or the token itself."""
    which, records = which.strip(), list_tokens(actor)
    found = [each for each in records if each.id == which.lower() or each.digest == _digest(which)]
    found = found or [each for each in records if each.name == which]
    if not found:
        raise TokenNotFound("No token has that id or name.")
    if len(found) > 1:
        ids = ", ".join(each.id for each in found)
        raise InvalidInput(f"{len(found)} tokens are named {which}. Give one's id: {ids}.")
    with audited(actor, "revoke token", str(found[0])):
        ApiToken.objects.filter(id=found[0].id).delete()
    with _remembering:
        _remembered.pop(found[0].digest, None)
    return found[0]


def scopes_for(permissions: Iterable[Permission]) -> list[Scope]:
    """The fewest scopes, short of admin, that give these permissions."""
    wanted = set(permissions)
    for size in range(1, len(DEFAULT_SCOPES) + 1):
        for scopes in itertools.combinations(DEFAULT_SCOPES, size):
            if wanted <= {each for scope in scopes for each in GRANTS[scope]}:
                return list(scopes)
    return ["admin"]


def bearer(authorization: str) -> str:
    """The token in an Authorization header, or nothing."""
    scheme, _, token = authorization.strip().partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def authenticate(token: str) -> Actor | None:
    """Who bears `token`, or None. It needs no request, and raises DatabaseError without SQL."""
    is_known, actor = _recall(token)
    return actor if is_known else _look_up(_digest(token))


async def aauthenticate(token: str) -> Actor | None:
    """`authenticate` for an event loop. A token that was seen just now costs no thread."""
    is_known, actor = _recall(token)
    if is_known:
        return actor
    return await asyncio.get_running_loop().run_in_executor(_lookups, _in_own_thread, token)


def _in_own_thread(token: str) -> Actor | None:
    try:
        return authenticate(token)
    finally:
        connections.close_all()


def _recall(token: str) -> tuple[bool, Actor | None]:
    if not _TOKEN.fullmatch(token):
        return True, None
    until, actor = _remembered.get(_digest(token), (0, None))
    return time.monotonic() < until, actor


def _look_up(digest: str) -> Actor | None:
    asked_at, now = time.monotonic(), timezone.now()
    record = ApiToken.objects.filter(digest=digest).first()
    actor, holds_for = None, REMEMBERED_FOR
    if record and not record.has_expired:
        granted = frozenset(each for scope in record.scopes for each in GRANTS[scope])
        actor = Actor(f"token {record}", "api", granted, frozenset(record.queues) or None)
        if record.expires_at:
            holds_for = min(holds_for, (record.expires_at - now).total_seconds())
        if not record.last_used_at or now - record.last_used_at > _NOTE_USE_EVERY:
            with contextlib.suppress(DatabaseError):
                ApiToken.objects.filter(id=record.id).update(last_used_at=now)
    with _remembering:
        _remembered.pop(digest, None)
        _remembered[digest] = (asked_at + holds_for, actor)
        if len(_remembered) > _MOST_REMEMBERED:
            del _remembered[next(iter(_remembered))]
    return actor


def _digest(token: str) -> str:
    # A token has 192 random bits, so a slow hash would add nothing.
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def _require_administrator(actor: Actor) -> None:
    actor.require("administer")
    actor.require_every_queue("A token may be for any queue")


def _check_scopes(scopes: Iterable[str]) -> list[Scope]:
    asked = {scope.strip().lower() for scope in scopes}
    if unknown := sorted(asked.difference(SCOPES)):
        raise InvalidInput(f"{unknown[0]!r:.40} is not a scope. They are {', '.join(SCOPES)}.")
    if not asked:
        raise InvalidInput(f"A token needs at least one of the scopes {', '.join(SCOPES)}.")
    return [scope for scope in SCOPES if scope in asked]


def _check_expiry(expires: datetime | timedelta) -> datetime:
    check_run_after(expires, "expires")
    now = timezone.now()
    left = expires if isinstance(expires, timedelta) else expires - now.astimezone()
    if left <= timedelta():
        raise InvalidInput("A token has to expire in the future.")
    return now + left
