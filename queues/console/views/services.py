"""OADA services: their servers, and their lists of jobs with the paths that they have there."""

from datetime import date, datetime, time, timedelta
from typing import Any

from django.http import HttpResponse
from django.views.decorators.debug import sensitive_post_parameters, sensitive_variables

from queues.actions import services as actions
from queues.actions.actors import Actor
from queues.console import replies
from queues.console.oada import place_of
from queues.console.pages import Visit, page
from queues.console.regions import Parameters, region
from queues.console.scene import Scene
from queues.console.sight import Sight
from queues.console.templating import link
from queues.core.query import JobQuery
from queues.core.records import State
from queues.core.search import term
from queues.core.services import (
    BUILT_IN,
    HOME,
    NAME_RULE,
    Connection,
    ServiceInfo,
    check_service_name,
    parent_of,
    queue_of,
)
from queues.core.times import to_datetime, to_instant
from queues.oada.tree import Layout
from queues.store import listing, services, summaries

_PENDING_SHOWN = 10
_DAYS = 30
_KINDS = 30
# The tree's lists, and the states of ours that each holds.
_LISTS: dict[str, tuple[State, ...]] = {
    "pending": ("running", "queued", "scheduled"),
    "success": ("success",),
    "failure": ("failure", "cancelled"),
}


@page()
def service_list(visit: Visit) -> HttpResponse:
    return visit.show("services", title="Services", section="services")


@page()
def service(visit: Visit, name: str) -> HttpResponse:
    if name not in visit.scene.read(services.services()):
        problem = f"No OADA server that Jobsite knows has a service named {name!r:.120}."
        return visit.show("problem", title="No such service", status=404, problem=problem)
    return visit.show("service", title=name, section="services", name=name, queue=queue_of(name))


@region("services", every=0.5)
def service_table(actor: Actor, scene: Scene, parameters: Parameters) -> dict[str, Any]:
    infos, watched = scene.read(services.services_and_watched())
    servers = _Servers(scene)
    rows = [
        {"info": info, "servers": servers.of(info), "counts": _counts(scene, name)}
        for name, info in sorted(infos.items())
    ]
    everywhere = {each["source"]: each for each in servers.of(ServiceInfo(services.EVERY_SERVICE))}
    waiting = {"state": "connecting", "origin": ""}
    return {
        "rows": rows,
        "left_out": scene.read(services.left_out()),
        "name_rule": NAME_RULE,
        "watched": [
            everywhere.get(source, waiting) | {"source": source, "domain": server.domain}
            for source, server in sorted(watched.items())
        ],
    }


@region("service")
def service_state(actor: Actor, scene: Scene, parameters: Parameters) -> dict[str, Any]:
    name = check_service_name(parameters.get("name"))
    info = scene.read(services.services()).get(name) or ServiceInfo(name)
    servers, queue = _Servers(scene).of(info), queue_of(name)
    jobs: list[Any] = []
    for state in _LISTS["pending"]:
        if room := _PENDING_SHOWN - len(jobs):
            query = JobQuery(states=(state,), only_queues=(queue,))
            found = listing.find_jobs(query, scene.masker, limit=room, oldest_first=True)
            jobs += scene.read(found).jobs
    counts = _counts(scene, name)
    return {
        "info": info,
        "layout": Layout(name, any(each["is_old"] for each in servers)),
        "servers": servers,
        "counts": counts,
        "workers": scene.serving[queue],
        "jobs": [(job, Sight(actor, scene.masker, job).arguments, place_of(job)) for job in jobs],
        "more": counts["pending"][0] - len(jobs),
    }


@region("service-lists", every=1)
def service_lists(actor: Actor, scene: Scene, parameters: Parameters) -> dict[str, Any]:
    """The days are those of this machine, as the lists' are, and not the viewer's."""
    name = check_service_name(parameters.get("name"))
    is_old = any(c.is_old for c in scene.read(services.connections()) if c.service == name)
    layout, query = Layout(name, is_old), JobQuery(only_queues=(queue_of(name),))
    today = to_datetime(scene.now).astimezone().date()
    days = [today - timedelta(ago) for ago in range(_DAYS - 1, -2, -1)]
    starts = [0, *(to_instant(_midnight(day)) for day in days)]
    lists = []
    for status in ("success", "failure"):
        by_state = [scene.read(summaries.count_by_period(s, query, starts)) for s in _LISTS[status]]
        earlier, *counts = map(sum, zip(*by_state, strict=True))
        rows = [
            (str(day), layout.day(status, str(day)), n, _search(name, status, *_between(day, end)))
            for day, end, n in zip(days, days[1:], counts, strict=False)
            if n
        ][::-1]
        if earlier:
            url = _search(name, status, _between(days[0], days[0])[1])
            rows.append(("Earlier", f"{layout.outcomes(status)}/day-index", earlier, url))
        lists.append((status, f"{status.capitalize()} by day", rows))
    rows = [
        (kind, "" if is_old else layout.kind(kind), n, _search(name, "failure", term("kind", kind)))
        for kind, n in scene.read(summaries.count_by_kind(query)).most_common(_KINDS)
    ]
    if cancelled := sum(q.counts["cancelled"] for q in scene.queues if query.has_queue(q.name)):
        url = link("jobs", q=f"queue:{queue_of(name)} state:cancelled")
        rows.append(("cancelled", "" if is_old else layout.kind("cancelled"), cancelled, url))
    return {"lists": [*lists, ("kind", "Failure by kind", rows)], "settings": scene.store.settings}


class _Servers:
    def __init__(self, scene: Scene) -> None:
        self._masker = scene.masker
        self._holders = scene.read(services.role_holders())
        self._connections = scene.read(services.connections())

    def of(self, info: ServiceInfo) -> list[dict[str, Any]]:
        own = (each for each in self._connections if each.service == info.name)
        return [self._describe(each, info.mode == "run") for each in own]

    def _describe(self, connection: Connection, is_run: bool) -> dict[str, Any]:
        source, holder = connection.source, self._holders.get(connection.service)
        is_current = holder == connection.holder
        origin = {BUILT_IN: "", HOME: "Named by the Python service"}.get(source, "A watched server")
        if parent_of(source):
            origin = f"{Layout(connection.service).queues}/{source.rpartition('/')[2]}"
        return {
            "source": source,
            "key": source.encode().hex(),
            "domain": connection.domain
            or ("Built-in server" if source == BUILT_IN else "No server"),
            "state": connection.state_under(holder),
            "problem": self._masker.text(connection.problem) if is_current else "",
            "since": connection.since if is_current else None,
            "origin": origin,
            "is_entry": bool(parent_of(source)),
            "is_removable": bool(parent_of(source)) or (source == HOME and not is_run),
            "is_old": connection.is_old,
        }


def _counts(scene: Scene, name: str) -> dict[str, tuple[int, str]]:
    summary = next((each for each in scene.queues if each.name == queue_of(name)), None)
    return {
        which: (sum(summary.counts[s] for s in states) if summary else 0, _search(name, which))
        for which, states in _LISTS.items()
    }


def _search(name: str, which: str, *terms: str) -> str:
    states = ",".join(_LISTS[which])
    return link("jobs", q=" ".join((f"queue:{queue_of(name)}", f"state:{states}", *terms)))


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time()).astimezone()


def _between(first: date, last: date) -> tuple[str, str]:
    return f"since:{_midnight(first).isoformat()}", f"until:{_midnight(last).isoformat()}"


@page("administer")
def ask_server(visit: Visit) -> HttpResponse:
    name = visit.text("service")
    return visit.dialog("server", service=name and check_service_name(name))


@sensitive_post_parameters("token")  # Django's error reports would quote it
@sensitive_variables()
@page(method="POST")
def add_server(visit: Visit) -> HttpResponse:
    if name := visit.text("service"):
        actions.add_queue(visit.actor, name, visit.text("domain"), visit.text("token"))
        return replies.done(f"Added the server to {name}.")
    actions.watch_server(visit.actor, visit.text("domain"), visit.text("token"))
    return replies.done("Watching the server. Its services appear in a moment.")


@page("administer")
def ask_remove_server(visit: Visit) -> HttpResponse:
    name, source = visit.text("service"), visit.text("source")
    known = services.sources() if name else services.watched_servers()
    found: Any = visit.scene.read(known)
    server = (found.get(name, {}) if name else found).get(source)
    if server is None:
        return replies.done("That server has already been removed.")
    return visit.dialog("remove_server", service=name, source=source, domain=server.domain)


@page(method="POST")
def remove_server(visit: Visit) -> HttpResponse:
    if name := visit.text("service"):
        actions.remove_queue(visit.actor, name, visit.text("source"))
    else:
        actions.unwatch_server(visit.actor, visit.text("source"))
    return replies.done("Removed the server and its token.")


@page("manage_queues")
def ask_only_watch(visit: Visit, name: str) -> HttpResponse:
    return visit.dialog("only_watch", name=check_service_name(name))


@page(method="POST")
def only_watch(visit: Visit, name: str) -> HttpResponse:
    actions.only_watch(visit.actor, name)
    return replies.done(f"Only watching {name}.")
