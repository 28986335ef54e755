"""The one shape of an error, which is that of RFC 9457."""

import contextlib
import logging
from collections.abc import Iterator
from http import HTTPStatus

import msgspec
from django.core.exceptions import SuspiciousOperation
from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse
from ninja.errors import AuthenticationError, ValidationError

from queues.actions.actors import Forbidden, LacksPermission
from queues.actions.tokens import scopes_for
from queues.core import strict_json
from queues.core.errors import InvalidInput, JobsiteError

logger = logging.getLogger("queues")

MEDIA_TYPE = "application/problem+json"
_RETRY_AFTER = "2"
_LONGEST_DETAIL = 1000


class Problem(msgspec.Struct, kw_only=True):
    """`field` names the part of the request that is at fault, such as `jobs[3].task`."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    field: str | None = None


class Refusal(Exception):
    def __init__(self, status: int, detail: str, field: str | None = None) -> None:
        super().__init__(detail)
        self.status, self.field = status, field


def invalid(field: str, problem: object) -> Refusal:
    return Refusal(422, f"{field}: {problem}", field)


@contextlib.contextmanager
def blaming(field: str) -> Iterator[None]:
    """Input that is refused within came from `field`."""
    try:
        yield
    except InvalidInput as error:
        raise invalid(field, error) from None


def respond(request: HttpRequest | None, error: Exception) -> HttpResponse:
    refusal = _as_refusal(error)
    problem = Problem(
        title=HTTPStatus(refusal.status).phrase,
        status=refusal.status,
        detail=strict_json.storable(str(refusal), _LONGEST_DETAIL),
        field=refusal.field and strict_json.storable(refusal.field, _LONGEST_DETAIL),
    )
    response = HttpResponse(strict_json.encode(problem), MEDIA_TYPE, refusal.status)
    if refusal.status == 401:
        response["WWW-Authenticate"] = "Bearer"
    elif refusal.status == 503:
        response["Retry-After"] = _RETRY_AFTER
    return response


def _as_refusal(error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case AuthenticationError():
            return Refusal(
                401,
                "Send `Authorization: Bearer` with a token that is neither revoked nor expired. "
                "`jobsite apitoken create NAME` makes one.",
            )
        case ValidationError():
            return invalid(str(error.errors[0]["loc"][1]), f"{error.errors[0]['msg']}.")
        case SuspiciousOperation():
            return Refusal(400, str(error))
        case LacksPermission():
            return Refusal(403, f"The token needs the scope {scopes_for([error.permission])[0]}.")
        case Forbidden():
            return Refusal(403, str(error))
        case InvalidInput():
            return Refusal(422, str(error))
        case JobsiteError():
            # What is left is either something that was not found, or trouble with the store.
            return Refusal(404 if isinstance(error, LookupError) else 503, str(error))
    logger.error("A request to the REST API failed.", exc_info=error)
    if isinstance(error, DatabaseError):
        return Refusal(503, "The database cannot serve right now.")
    return Refusal(500, "The server failed, and has logged why.")
