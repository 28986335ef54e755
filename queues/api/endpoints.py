"""Declaring routes.

    routes = Routes("Reports")

    @routes.put("/reports/{name}", "manage_queues", example={"cron": "@daily"})
    def save_report(actor: Actor, name: str, body: NewReport) -> ReportDocument: ...

django-ninja routes the request and reads the parameters. `body` and the result are msgspec types,
like the documents that the other surfaces share, and the OpenAPI schema is made from them.
A function may be `async`, may take `request`, and may return an HttpResponse of its own.
"""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

import msgspec
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from ninja import Header, Query, Router
from ninja.security import HttpBearer

from queues.actions import tokens
from queues.actions.actors import Actor, Permission
from queues.actions.background import keep_duties
from queues.api.bodies import MOST_ITEMS, Body, read_body
from queues.api.problems import invalid
from queues.api.threads import awaitable
from queues.core import limits, strict_json

View = TypeVar("View", bound=Callable[..., Any])

Search = Annotated[
    str, Query(max_length=limits.QUERY, description="As in the console: state:failure queue:mail")
]
Cursor = Annotated[str, Query(max_length=200, description="The `next` of the page before")]
PageSize = Annotated[int, Query(ge=1, le=MOST_ITEMS)]
IdempotencyKey = Annotated[
    str,
    Header(alias="Idempotency-Key", max_length=limits.UNIQUE_KEY, description="Any unique text"),
]


class Token(HttpBearer):
    async def authenticate(self, request: HttpRequest, token: str) -> Actor | None:
        return await tokens.aauthenticate(token.strip())


@dataclass(frozen=True)
class Endpoint:
    name: str
    method: str
    needs: tuple[Permission, ...]
    body: type[Body] | None
    example: object
    statuses: tuple[int, ...]
    # A type, None for no content, or the media types of a download.
    result: Any


class Routes:
    def __init__(self, title: str) -> None:
        self.router = Router(tags=[title])
        self.endpoints: list[Endpoint] = []
        self.get, self.post, self.put, self.patch, self.delete = (
            functools.partial(self.add, method)
            for method in ("GET", "POST", "PUT", "PATCH", "DELETE")
        )

    def add(
        self,
        method: str,
        path: str,
        *needs: Permission,
        statuses: tuple[int, ...] = (200,),
        example: object = None,
        result: Any = ...,
    ) -> Callable[[View], View]:
        """`needs` come first. The first of `statuses` is the usual one. `example` is a body."""

        def register(view: View) -> View:
            signature = inspect.signature(view)
            body = signature.parameters.get("body")
            returns = signature.return_annotation if result is ... else result
            endpoint = Endpoint(
                view.__name__,
                method,
                needs,
                body.annotation if body else None,
                example,
                (204,) if returns is None else statuses,
                returns,
            )
            self.endpoints.append(endpoint)
            self.router.add_api_operation(
                path,
                [method],
                _for_ninja(view, endpoint, path),
                operation_id=endpoint.name,
                summary=endpoint.name.replace("_", " ").capitalize(),
            )
            return view

        return register


def json_response(value: object, status: int = 200) -> HttpResponse:
    return HttpResponse(strict_json.encode(value), "application/json", status)


def _for_ninja(view: Callable[..., Any], endpoint: Endpoint, path: str) -> Callable[..., Any]:
    call_for = awaitable(view)
    wanted = inspect.signature(view).parameters
    read_by_ninja = [each for name, each in wanted.items() if name not in _OURS]
    in_query = {name for name in wanted if f"{name}}}" not in path} - {*_OURS, "idempotency_key"}
    decoder = msgspec.json.Decoder(endpoint.body or Body)

    async def serve(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        actor: Actor = request.auth  # type: ignore[attr-defined]
        actor.require(*endpoint.needs)
        # All of this process's jobs may be run elsewhere, by workers that do no duties.
        keep_duties()
        _check_query(request, in_query)
        body = None if request.method == "GET" else read_body(request, decoder)
        ours = {"actor": actor, "request": request, "body": body}
        arguments |= {name: ours[name] for name in _OURS if name in wanted}
        result = await call_for(request)(**arguments)
        if isinstance(result, HttpResponseBase):
            return result
        if endpoint.result is None:
            return HttpResponse(status=204)
        return json_response(result, endpoint.statuses[0])

    request = inspect.Parameter("request", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    serve.__signature__ = inspect.Signature([request, *read_by_ninja])  # type: ignore[attr-defined]
    serve.__name__, serve.__doc__ = view.__name__, view.__doc__
    return serve


_OURS = ("actor", "request", "body")


def _check_query(request: HttpRequest, known: set[str]) -> None:
    """A filter that was ignored would give a wrong answer that looks right."""
    for name, values in request.GET.lists():
        if name not in known:
            takes = ", ".join(sorted(known)) or "none"
            raise invalid(name, f"There is no such parameter. This route takes {takes}.")
        if len(values) > 1:
            raise invalid(name, "Give this parameter once.")
