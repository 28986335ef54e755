"""The OpenAPI schema, and the page that shows it."""

from collections.abc import Iterable
from http import HTTPStatus
from importlib.resources import files
from typing import Any

import msgspec
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from ninja import NinjaAPI
from ninja.errors import AuthenticationError

from queues.actions import tokens
from queues.api import problems
from queues.api.endpoints import Endpoint, json_response

_REFERENCE = "#/components/schemas/{name}"
_PROBLEMS = {
    "400": "The body is not JSON",
    "401": "No valid token",
    "403": "The token lacks a scope, or access to a queue",
    "404": "There is no such thing",
    "409": "Not possible in its present state",
    "413": "The body is too large",
    "422": "A field or parameter is wrong. Nothing was stored",
    "503": "The store is down or full. See Retry-After",
}
# Swagger UI, as django-ninja ships it.
ASSETS = {
    "swagger-ui.css": "text/css",
    "swagger-ui-bundle.js": "text/javascript",
    "swagger-ui-init.js": "text/javascript",
}
_POLICY = "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'"


class Documentation:
    """For whoever has a token, or is signed in and may see the console."""

    def __init__(self, api: NinjaAPI, endpoints: Iterable[Endpoint]) -> None:
        self._api = api
        self._endpoints = {each.name: each for each in endpoints}

    def schema_view(self, request: HttpRequest) -> HttpResponse:
        if not _may_read(request):
            return problems.respond(request, AuthenticationError())
        return json_response(self.schema(request.path.removesuffix("openapi.json")))

    def page_view(self, request: HttpRequest, asset: str = "") -> HttpResponse:
        if not _may_read(request):
            user = getattr(request, "user", None)
            if user and user.is_anonymous and "text/html" in request.headers.get("Accept", ""):
                return redirect_to_login(request.get_full_path())
            return problems.respond(request, AuthenticationError())
        if asset:
            content = files("ninja").joinpath("static", "ninja", asset).read_bytes()
            return HttpResponse(content, f"{ASSETS[asset]}; charset=utf-8")
        options = {"spec": self.schema(request.path.removesuffix("docs")), "validatorUrl": None}
        response = render(request, "queues/api_docs.html", {"options": options})
        response["Content-Security-Policy"] = _POLICY
        return response

    def schema(self, root: str) -> dict[str, Any]:
        schema = dict(self._api.get_openapi_schema(path_prefix=root))
        types: list[Any] = [problems.Problem]
        for each in self._endpoints.values():
            types += [kind for kind in (each.body, each.result) if _is_json(kind)]
        references, components = msgspec.json.schema_components(types, ref_template=_REFERENCE)
        by_type = dict(zip(types, references, strict=True))
        schema["components"]["schemas"].update(components)
        schema["components"]["responses"] = {
            status: {
                "description": meaning,
                "content": {problems.MEDIA_TYPE: {"schema": by_type[problems.Problem]}},
            }
            for status, meaning in _PROBLEMS.items()
        }
        for operations in schema["paths"].values():
            for operation in operations.values():
                _describe(operation, self._endpoints[operation["operationId"]], by_type)
        return schema


def _describe(operation: dict[str, Any], endpoint: Endpoint, by_type: dict[Any, Any]) -> None:
    content = {}
    if _is_json(endpoint.result):
        content = {"application/json": {"schema": by_type[endpoint.result]}}
    elif endpoint.result:
        content = {media_type: {} for media_type in endpoint.result}
    operation["responses"] = {
        **{
            str(status): {"description": HTTPStatus(status).phrase, "content": content}
            for status in endpoint.statuses
        },
        **{status: {"$ref": f"#/components/responses/{status}"} for status in _PROBLEMS},
    }
    if endpoint.body:
        body = {"schema": by_type[endpoint.body], "example": endpoint.example}
        required = any(field.required for field in msgspec.structs.fields(endpoint.body))
        operation["requestBody"] = {"required": required, "content": {"application/json": body}}
    scopes = " and ".join(tokens.scopes_for(endpoint.needs))
    operation["description"] = f"{operation.get('description', '')}\n\nScope: {scopes}.".strip()


def _is_json(kind: object) -> bool:
    return kind is not None and not isinstance(kind, tuple)


def _may_read(request: HttpRequest) -> bool:
    if token := tokens.bearer(request.headers.get("Authorization", "")):
        return tokens.authenticate(token) is not None
    user = getattr(request, "user", None)
    return bool(user and user.has_perm("queues.view"))
