"""Posting jobs to a service, whoever runs it."""

import asyncio
import contextlib
from collections.abc import Mapping
from datetime import timedelta
from typing import Any, TypedDict, Unpack

from queues.core import ksuid
from queues.core.errors import InvalidInput, JobFailed
from queues.core.services import Server, check_service_name, is_service_name
from queues.core.times import check_seconds
from queues.oada import mapping
from queues.oada.client import Client
from queues.oada.errors import OadaUnavailable
from queues.oada.mapping import Body
from queues.oada.sharing import BlockingClient, run_blocking, shared_client
from queues.oada.tree import JOB_TYPE, RESERVED, Layout, find_layout, segment

_RECONNECT_AFTER = 0.5


class Target(TypedDict, total=False):
    """The built-in server, unless these name another. `oada` is a handler's `context.oada`."""

    domain: str | None
    token: str | None
    oada: Client | BlockingClient


def post_job(job: Mapping[str, Any], **target: Unpack[Target]) -> str:
    """`job` has a `service`, a `type` and usually a `config`. Returns its id, `resources/...`."""
    return run_blocking(apost_job(job, **target))


def do_job(
    job: Mapping[str, Any], *, timeout: float | timedelta | None = None, **target: Unpack[Target]
) -> Body:
    """Post a job and return its resource once it has succeeded, with its `result`.

    Raises JobFailed, or TimeoutError, after which the job still runs. It outlasts an outage.
    """
    return run_blocking(ado_job(job, timeout=timeout, **target))


async def apost_job(job: Mapping[str, Any], **target: Unpack[Target]) -> str:
    return await post_under(_client(target), ksuid.new(), job)


async def ado_job(
    job: Mapping[str, Any], *, timeout: float | timedelta | None = None, **target: Unpack[Target]
) -> Body:
    client, key = _client(target), ksuid.new()
    seconds = None if timeout is None else check_seconds("timeout", timeout)
    try:
        async with asyncio.timeout(seconds):
            body = await _finished(client, await post_under(client, key, job))
    except TimeoutError:
        raise TimeoutError(f"The job resources/{key} has not ended in {seconds:g} s.") from None
    if body["status"] == "failure":
        raise JobFailed(f"resources/{key}", mapping.error_of(body.get("result")))
    return body


async def post_under(client: Client, key: str, job: Mapping[str, Any]) -> str:
    """Posting again under the same key adds no second job."""
    body = dict(job) if isinstance(job, Mapping) else {}
    if fault := mapping.fault_of(body):
        raise InvalidInput(f"{fault} Write it as {{'service': ..., 'type': ..., 'config': {{}}}}.")
    if reserved := RESERVED & body.keys():
        raise InvalidInput(f"A job cannot have the key {min(reserved)}: the server sets that.")
    service = body["service"]
    if service != service.strip():
        raise InvalidInput(f"The service {service!r:.120} has white space around its name.")
    # On the built-in server, only a Node worker can serve such a name, and it has made the tree.
    if not (client.domain or is_service_name(service)):  # noqa: SIM102
        if not await client.exists(Layout(segment(service)).root):
            check_service_name(service)
    layout = await find_layout(client, segment(service), ensure=True)
    await client.put(f"/resources/{key}", body, content_type=JOB_TYPE)
    await client.put(layout.pending, {key: {"_id": f"resources/{key}"}})
    return f"resources/{key}"


async def _finished(client: Client, job_id: str) -> Body:
    while True:
        try:
            body: Body = await client.get(job_id)
            if mapping.is_final(body):
                return body
            async with contextlib.aclosing(client.watch(job_id, body["_rev"])) as changes:
                async for change in changes:
                    if any(mapping.is_final(entry.get("body")) for entry in change):
                        break
        except OadaUnavailable:
            await asyncio.sleep(_RECONNECT_AFTER)


def _client(target: Target) -> Client:
    if unknown := target.keys() - Target.__annotations__.keys():
        raise InvalidInput(f"There is no option {min(unknown)}. Give domain and token, or oada.")
    if "oada" in target:
        return shared_client(target["oada"].server)
    return shared_client(Server.checked(target.get("domain"), target.get("token")))
