"""OADA services, and the servers that they are on."""

from typing import Annotated

import msgspec
from ninja import Query

from queues.actions import services as actions
from queues.actions.actors import Actor
from queues.api.bodies import Body, Page
from queues.api.endpoints import Routes
from queues.api.problems import Refusal, invalid
from queues.core.services import ConnectionState, Mode, queue_of
from queues.store import get_store, services

routes = Routes("OADA services")

ServiceName = Annotated[str, Query(max_length=200, description="Whose entry in `queues` it is")]


class ServerDocument(msgspec.Struct):
    """`domain` is empty for the built-in server. A token is never shown."""

    source: str
    domain: str
    state: ConnectionState
    problem: str | None


class ServiceDocument(msgspec.Struct):
    name: str
    queue_name: str
    mode: Mode
    servers: list[ServerDocument]


class NewServer(Body):
    """With `service`, one more queue for that service. Without, all its services are watched."""

    domain: str
    token: str
    service: str | None = None


@routes.get("/services", "view")
def list_services(actor: Actor) -> Page[ServiceDocument]:
    servers = _servers_by_service()
    items = [
        ServiceDocument(name, queue_of(name), info.mode, servers.get(name, []))
        for name, info in sorted(get_store().run(services.services()).items())
        if actor.has_queue(queue_of(name))
    ]
    return Page(items, None)


@routes.post("/services/{name}/watch", "manage_queues")
def only_watch_service(actor: Actor, name: str) -> None:
    """Leave its jobs to its own workers, until a Python `Service` of that name next starts."""
    actor.require(queue=queue_of(name))
    if name not in get_store().run(services.services()):
        raise Refusal(404, f"There is no service {name!r:.120}.")
    actions.only_watch(actor, name)


@routes.get("/oada-servers", "view")
def list_watched_servers(actor: Actor) -> Page[ServerDocument]:
    """The servers all of whose services are watched."""
    actor.require_every_queue("A server may have any service")
    reported = {each.source: each for each in _servers_by_service().get(services.EVERY_SERVICE, [])}
    items = [
        reported.get(source) or ServerDocument(source, server.domain, "connecting", None)
        for source, server in sorted(get_store().run(services.watched_servers()).items())
    ]
    return Page(items, None)


@routes.post("/oada-servers", "administer", example={"domain": "oada.example.com", "token": "abc"})
def add_server(actor: Actor, body: NewServer) -> None:
    """Adding the same domain again replaces its token."""
    if body.service is None:
        actions.watch_server(actor, body.domain, body.token)
    else:
        actions.add_queue(actor, body.service, body.domain, body.token)


@routes.delete("/oada-servers", "administer")
def remove_server(
    actor: Actor, source: Annotated[str, Query(max_length=2000)] = "", service: ServiceName = ""
) -> None:
    """Its jobs stay in Jobsite."""
    if not source:
        raise invalid("source", "Name the server by its source.")
    if service:
        actions.remove_queue(actor, service, source)
    else:
        actions.unwatch_server(actor, source)


def _servers_by_service() -> dict[str, list[ServerDocument]]:
    store = get_store()
    holders = store.run(services.role_holders())
    found: dict[str, list[ServerDocument]] = {}
    for each in store.run(services.connections()):
        state = each.state_under(holders.get(each.service))
        problem = store.settings.masker.text(each.problem) if state == "failing" else None
        document = ServerDocument(each.source, each.domain, state, problem)
        found.setdefault(each.service, []).append(document)
    return found
