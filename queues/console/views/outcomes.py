"""The pages of failures and successes, which open on a summary."""

from datetime import datetime, time, timedelta
from typing import Any

from django.http import HttpResponse

from queues.actions.actors import Actor
from queues.console.charts import counts_chart
from queues.console.formats import sparkline
from queues.console.pages import Visit, page, zone_named
from queues.console.regions import Parameters, region
from queues.console.scene import Scene
from queues.console.sight import Sight
from queues.console.templating import link
from queues.console.views.table import show_table
from queues.core.query import JobQuery
from queues.core.records import State
from queues.core.search import SearchError, parse_search, term
from queues.core.times import HOUR, to_instant
from queues.store import history, listing, summaries
from queues.store.calls import together

_DAYS = 30
_MOST_KINDS = 200
_VIEWS: dict[State, dict[str, str]] = {
    "failure": {"cause": "By cause", "kind": "By kind", "day": "By day", "job": "Jobs"},
    "success": {"day": "By day", "job": "Jobs"},
}


@page()
def failure(visit: Visit) -> HttpResponse:
    return _show(visit, "failure")


@page()
def success(visit: Visit) -> HttpResponse:
    return _show(visit, "success")


def _show(visit: Visit, state: State) -> HttpResponse:
    search, views = visit.text("q"), _VIEWS[state]
    by = visit.text("by") if visit.text("by") in views else next(iter(views))
    if visit.text("size") or not _can_summarize(search, by):
        by = "job"
    context: dict[str, Any] = {
        "title": state.capitalize(),
        "section": state,
        "by": by,
        "filter": search,
        "views": [
            (label, link(state, by=key, q=search), key == by) for key, label in views.items()
        ],
    }
    if by == "job":
        return show_table(visit, f"state:{state} {search}".strip(), "outcomes", **context)
    return visit.show("outcomes", **context)


def _can_summarize(search: str, by: str) -> bool:
    """Summaries come from indexes, which know only queues and times."""
    try:
        query = parse_search(search)
    except SearchError:
        return False
    since, until = (None, None) if by == "day" else (query.since, query.until)
    return query == JobQuery(queues=query.queues, since=since, until=until)


def _query(actor: Actor, parameters: Parameters) -> JobQuery:
    zone = zone_named(parameters.get("zone", ""))
    return actor.narrow(parse_search(parameters.get("q", ""), zone))


def _within(parameters: Parameters, *terms: str) -> str:
    return " ".join([*terms, parameters.get("q", "")]).strip()


@region("causes")
def causes(actor: Actor, scene: Scene, parameters: Parameters) -> dict[str, Any]:
    hour = scene.now // HOUR
    instants = [each * HOUR for each in range(hour - 23, hour + 2)]
    groups, count = scene.read(summaries.failure_groups(_query(actor, parameters), instants))
    samples = {job.id: job for job in scene.read(listing.find_rows(g.sample_id for g in groups))}

    def row(group: summaries.FailureGroup) -> dict[str, Any]:
        job = samples.get(group.sample_id)
        line = Sight(actor, scene.masker, job).error_line if job else ""
        return {
            "group": group,
            "message": line.partition(": ")[2],
            "search": _within(parameters, "state:failure", term("group", group.fingerprint)),
            "trend": sparkline([0] * len(group.trend), group.trend),
        }

    return {"rows": list(map(row, groups)), "more": count - len(groups), "q": parameters.get("q")}


@region("kinds")
def kinds(actor: Actor, scene: Scene, parameters: Parameters) -> dict[str, Any]:
    counts = scene.read(summaries.count_by_kind(_query(actor, parameters))).most_common(_MOST_KINDS)
    rows = [
        (kind, kind.encode().hex(), count, _within(parameters, "state:failure", term("kind", kind)))
        for kind, count in counts
    ]
    return {"rows": rows, "most": counts[0][1] if counts else 0, "state": "failure"}


@region("days", every=0.4)
def days(actor: Actor, scene: Scene, parameters: Parameters) -> dict[str, Any]:
    state: State = "success" if parameters.get("state") == "success" else "failure"
    query, zone = _query(actor, parameters), zone_named(parameters.get("zone", ""))
    today = datetime.fromtimestamp(scene.now / 1e6, zone).date()
    dates = [today - timedelta(ago) for ago in range(_DAYS - 1, -2, -1)]
    starts = [to_instant(datetime.combine(each, time(), zone)) for each in dates]
    earlier, *counts = scene.read(summaries.count_by_period(state, query, [0, *starts]))
    found = [
        ("Today" if day == today else f"{day:%a} {day.day} {day:%b}", f"day:{day}", count)
        for day, count in zip(dates, counts, strict=False)
    ]
    found = [*reversed(found), ("Earlier", f"until:{dates[0] - timedelta(1)}", earlier)]
    rows = [
        (label, when, count, _within(parameters, f"state:{state}", when))
        for label, when, count in found
        if count
    ]
    return {
        "rows": rows,
        "most": max(earlier, *counts),
        "state": state,
        "expired": sum(each.expired[state] for each in scene.queues if query.has_queue(each.name)),
        "settings": scene.store.settings,
    }


@region("daily", every=5)
def daily_counts(actor: Actor, scene: Scene, parameters: Parameters) -> dict[str, Any]:
    """These counts stay when the jobs have gone."""
    state = "success" if parameters.get("state") == "success" else "failure"
    query = _query(actor, parameters)
    queues = [queue.name for queue in scene.queues if query.has_queue(queue.name)]
    found = scene.read(together(history.recent_endings(each, "day", _DAYS) for each in queues))
    if not found:
        return {}
    counts = list(map(sum, zip(*(getattr(each, state) for each in found), strict=True)))
    chart = counts_chart("Per day (UTC)", found[0].starts, f"in {_DAYS} days", state, counts)
    return {"charts": [chart]}
