"""Acting on OADA services and their servers. The audit trail gets a domain, and never a token."""

from urllib.parse import unquote

from queues.actions.actors import Actor
from queues.actions.audit import audited
from queues.core.errors import InvalidInput
from queues.core.services import BUILT_IN, HOME, Server, check_service_name, parent_of, queue_of
from queues.oada.sharing import BlockingClient
from queues.oada.tree import Layout, entries_of, segment
from queues.store import get_store, services


def watch_server(actor: Actor, domain: str, token: str) -> None:
    """Every service on it appears, in Watch mode. Doing so again replaces the token."""
    _require_admin(actor)
    store, server = get_store(), Server.checked(domain, token)
    with audited(actor, "watch server", server.domain):
        store.run(services.watch_server(store.settings, server))


def unwatch_server(actor: Actor, source: str) -> None:
    _require_admin(actor)
    store = get_store()
    if server := store.run(services.watched_servers()).get(source):
        with audited(actor, "unwatch server", server.domain):
            store.run(services.unwatch_server(store.settings, source))


def add_queue(actor: Actor, service: str, domain: str, token: str) -> None:
    """As an entry of the service's `queues` on the built-in server. It replaces one for the same
    domain, so that a token can be changed."""
    actor.require("administer", queue=queue_of(check_service_name(service)))
    server, layout, oada = Server.checked(domain, token), Layout(service), BlockingClient(Server())
    with audited(actor, "add server", queue_of(service), domain=server.domain):
        oada.ensure(layout.queues, layout.tree)
        entry = {"domain": server.domain, "token": server.token}
        for key, other in entries_of(oada.get(layout.queues)).items():
            if isinstance(other, dict) and other.get("domain") == server.domain:
                oada.put(f"{layout.queues}/{segment(key)}", entry)
                return
        oada.post(layout.queues, entry)


def remove_queue(actor: Actor, service: str, source: str) -> None:
    """Deletes the entry from the `queues` that it is in. Once a service is only watched, the
    server that its Python `Service` named can be removed too."""
    actor.require("administer", queue=queue_of(check_service_name(service)))
    store = get_store()
    known = store.run(services.sources()).get(service, {})
    if source not in known:
        return
    recorded = audited(actor, "remove server", queue_of(service), domain=known[source].domain)
    if source == HOME and store.run(services.services())[service].mode == "watch":
        with recorded:
            store.run(services.remove_source(service, HOME))
            store.run(services.announce_change(store.settings))
        return
    holder = {**known, BUILT_IN: Server()}.get(parent_of(source))
    if holder is None:
        raise InvalidInput("This server is not an entry of the service's queues.")
    path = f"{Layout(service).queues}/{segment(unquote(source.rpartition('/')[2]))}"
    with recorded:
        BlockingClient(holder).delete(path)


def only_watch(actor: Actor, service: str) -> None:
    """Hand a service back to its own workers, until a Python `Service` of that name next starts."""
    actor.require("manage_queues", queue=queue_of(check_service_name(service)))
    store = get_store()
    with audited(actor, "only watch", queue_of(service)) as entry:
        entry.changed = store.run(services.set_mode(store.settings, service, "watch"))


def _require_admin(actor: Actor) -> None:
    actor.require("administer")
    actor.require_every_queue("A server may have any service")
