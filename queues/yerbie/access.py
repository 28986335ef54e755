"""Who may call. Yerbie's clients cannot send credentials, so where they call from has to count."""

import functools
import ipaddress
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from queues.yerbie.wire import Refusal

if TYPE_CHECKING:
    from queues.actions.actors import Actor, Permission

_FORWARDING = frozenset(
    {b"forwarded", b"via", b"x-real-ip"}
    | {b"x-forwarded-" + each for each in (b"for", b"host", b"proto", b"server")}
)
_LOOPBACK_HOST = re.compile(rb"(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?", re.IGNORECASE)
_LOOPBACK = ("127.0.0.0/8", "::1")
_CHALLENGE = (b"www-authenticate", b"Bearer")


def check_not_a_page(headers: Mapping[bytes, bytes]) -> None:
    """Any site can make its visitor's browser post here, but not without saying where from."""
    if b"origin" in headers:
        raise Refusal(403, "This port takes no requests from web pages (Origin header).")


def check_place(
    peer: str, headers: Mapping[bytes, bytes], trusted: tuple[str, ...], open_on_loopback: bool
) -> None:
    """For a caller without a token."""
    if not _FORWARDING.isdisjoint(headers):
        raise Refusal(403, "A request through a proxy needs an API token (forwarding header).")
    if _is_within(peer, trusted):
        return
    if not (open_on_loopback and _is_within(peer, _LOOPBACK)):
        advice = "Send an API token as a bearer, or call from one of YERBIE_TRUSTED_NETWORKS."
        raise Refusal(401, advice, _CHALLENGE)
    if not _LOOPBACK_HOST.fullmatch(headers.get(b"host", b"localhost")):
        raise Refusal(403, "Without an API token, call localhost or 127.0.0.1 (Host header).")


async def bearer_of(authorization: bytes) -> "Actor":
    # Not at import, since tasks use this package without Django.
    from django.db import Error

    from queues.actions import tokens

    try:
        actor = await tokens.aauthenticate(tokens.bearer(authorization.decode("latin-1")))
    except Error:
        raise Refusal(503, "The database that holds the API tokens does not answer.") from None
    if actor is None:
        raise Refusal(401, "The API token is unknown, expired or revoked.", _CHALLENGE)
    return actor


def require(actor: "Actor", scope: "Permission", queue: str | None = None) -> None:
    if not actor.can(scope):
        raise Refusal(403, f"This needs an API token with the scope {scope}.")
    if queue and not actor.has_queue(queue):
        raise Refusal(403, f"The API token has no access to the queue {queue}.")


@functools.lru_cache(maxsize=1024)
def _is_within(peer: str, networks: tuple[str, ...]) -> bool:
    try:
        address = ipaddress.ip_address(peer)
    except ValueError:
        return False
    address = getattr(address, "ipv4_mapped", None) or address
    return any(address in ipaddress.ip_network(each, strict=False) for each in networks)
