"""python -m benchmarks.drivers.yerbie_app KIND PORT

Serves Yerbie's calls from Jobsite's port, or from Django views that use the same store operations.
"""

import os
import secrets
import sys
from typing import Any

import django
import uvloop
from django.conf import settings
from django.core.handlers.asgi import ASGIHandler
from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.views.decorators.csrf import csrf_exempt

from jobsite.web import WebServer, listen
from jobsite.yerbie import server_for
from queues.core import strict_json, yerbie
from queues.core.payload import decode_payload
from queues.store import get_store
from queues.store import yerbie as calls
from queues.yerbie import wire


def _json(answer: object) -> HttpResponse:
    body = strict_json.encode(answer)
    return HttpResponse(body, "application/json", headers={"Content-Length": len(body)})


@csrf_exempt
async def schedule(request: HttpRequest) -> HttpResponse:
    job = wire.read_new_job(request.body)
    prepared = yerbie.prepare(yerbie.queue_name(job.queue), job.job_token, job.job_data, 0)
    await get_store().arun(calls.schedule([prepared]))
    return _json(job)


@csrf_exempt
async def reserve(request: HttpRequest, name: str) -> HttpResponse:
    store = get_store()
    got = await store.arun(calls.reserve(store.settings, yerbie.queue_name(name), 1))
    data = yerbie.data_of(decode_payload(got.payloads[0]))
    return _json(wire.Job(0, data, name, got.records[0].extra.unique))


@csrf_exempt
async def finished(request: HttpRequest, token: str) -> HttpResponse:
    store = get_store()
    (place,) = await store.arun(calls.locate([token]))
    assert place
    done = await store.arun(calls.finish(store.settings, place[0], [place[1]]))
    return _json({"jobToken": token if done else None})


urlpatterns: list[Any] = [
    path("jobs/schedule", schedule),
    path("jobs/reserve/<name>", reserve),
    path("jobs/finished/<token>", finished),
]


def main(kind: str, port: str) -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "jobsite.settings"
    django.setup()
    settings.ROOT_URLCONF, settings.SECRET_KEY = __name__, secrets.token_hex()
    if kind == "bare-view":
        settings.MIDDLEWARE = []
    listener = listen("127.0.0.1", int(port), "PORT")
    server = server_for(listener) if kind == "port" else WebServer(ASGIHandler())
    uvloop.run(server.serve([listener]))


if __name__ == "__main__":
    main(*sys.argv[1:])
