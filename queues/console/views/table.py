"""The job table, and the search that fills it."""

from typing import Any

import msgspec
from django.http import HttpResponse, HttpResponseRedirect

from queues.actions.actors import Actor, Forbidden
from queues.actions.bulk import APPLIES_TO
from queues.actions.jobs import NEEDS
from queues.console import replies
from queues.console.pages import Visit, page, zone_named
from queues.console.regions import Parameters, region
from queues.console.rows import job_rows, state_label
from queues.console.scene import Scene
from queues.console.templating import link, render
from queues.core.errors import InvalidInput
from queues.core.query import JobQuery
from queues.core.records import STATES
from queues.core.search import SearchError, likely_meant, parse_search, split_terms
from queues.store import listing

_PAGE_SIZE, _LARGEST_PAGE = 50, 500
# How many jobs a scan looks at before it shows what it has.
_FIRST_LOOK, _LATER_LOOK = 10_000, 60_000
_MOST_NEW = 99


@page()
def jobs(visit: Visit) -> HttpResponse:
    return show_table(visit, visit.text("q"), title="Jobs", section="jobs")


@page()
def scheduled(visit: Visit) -> HttpResponse:
    search = f"state:scheduled {visit.text('q')}".strip()
    return show_table(visit, search, "scheduled", title="Scheduled", section="scheduled")


def show_table(visit: Visit, search: str, template: str = "jobs", **context: Any) -> HttpResponse:
    """`template` includes parts/table.html."""
    try:
        query = visit.actor.narrow(parse_search(search, visit.zone))
    except SearchError as error:
        before, after = search[: error.position][-60:], search[error.position :][:60]
        mistake: dict[str, Any] = {"problem": error, "before": before, "after": after}
        return visit.show("bad_search", search=search, **mistake, **context)
    except Forbidden as error:
        problem = f"A search in arguments or error messages is not open to you. {error}"
        return visit.show("bad_search", search=search, problem=problem, status=403, **context)

    seen_at, cursor = visit.scene.now, visit.text("cursor")
    found = _find(visit, query, _page_size(visit), _FIRST_LOOK)
    if len(query.ids) == 1 and found.jobs:
        return HttpResponseRedirect(link("job", found.jobs[0].id))
    progress = _progress(visit, search, query, found, shown=0, total=found.candidates)
    is_newest_first = not cursor and query.wanted_states not in (("scheduled",), ("queued",))
    # Viewers who see the same rows then watch the same topic.
    newest = found.jobs[0].record.changed_at if is_newest_first and found.jobs else seen_at
    count = found.candidates if found.exact and not cursor else None
    return visit.show(
        template,
        search=search,
        count=count,
        seen_at=seen_at,
        newest=newest if found.exact else seen_at,
        tabs=_state_tabs(search, query),
        verbs=_verbs(visit.actor, query),
        is_by_due_time=query.wanted_states == ("scheduled",),
        first_page=_page_url(visit, search, ""),
        is_later_page=bool(cursor),
        **progress,
        **context,
    )


@page()
def scan(visit: Visit) -> HttpResponse:
    """The next stretch of a search that no index answers."""
    search, shown = visit.text("q"), visit.number("shown") or 0
    query = visit.actor.narrow(parse_search(search, visit.zone))
    found = _find(visit, query, max(_page_size(visit) - shown, 1), _LATER_LOOK)
    progress = _progress(visit, search, query, found, shown, visit.number("total") or 0)
    foot = render("parts/table_foot", visit.actor, search=search, **progress)
    rows = replies.partial("rows", progress["rows"], "beforeend")
    return HttpResponse(rows + replies.partial("table-foot", foot))


def _page_size(visit: Visit) -> int:
    size = visit.number("size") or _PAGE_SIZE
    if size > _LARGEST_PAGE:
        raise InvalidInput(f"A page can have at most {_LARGEST_PAGE} jobs.")
    return size


def _page_url(visit: Visit, search: str, cursor: str) -> str:
    return link("jobs", q=search, size=visit.text("size"), cursor=cursor)


def _find(visit: Visit, query: JobQuery, limit: int, budget: int) -> listing.Page:
    scene, cursor = visit.scene, visit.text("cursor")
    return scene.read(
        listing.find_jobs(query, scene.masker, limit=limit, cursor=cursor, budget=budget)
    )


def _progress(
    visit: Visit, search: str, query: JobQuery, found: listing.Page, shown: int, total: int
) -> dict[str, Any]:
    """The rows, and what the table's foot says about the rest."""
    scene, shown = visit.scene, shown + len(found.jobs)
    progress: dict[str, Any] = {
        "rows": job_rows(found.jobs, visit.actor, scene.masker),
        "shown": shown,
        "total": total,
        "is_scan": not found.exact,
    }
    if found.next and shown < _page_size(visit):
        size = visit.text("size")
        progress["scan"] = link(
            "scan", q=search, cursor=found.next, size=size, shown=shown, total=total
        )
        progress["scanned"] = max(total - found.candidates, 0)
    elif found.next:
        progress["next_page"] = _page_url(visit, search, found.next)
    elif not shown:
        progress.update(_nothing_found(visit, search, query))
    return progress


def _nothing_found(visit: Visit, search: str, query: JobQuery) -> dict[str, Any]:
    scene = visit.scene
    queues = [queue for queue in scene.queues if query.has_queue(queue.name)]
    has_deleted = any(queue.counts["deleted"] for queue in queues)
    if search and has_deleted and "deleted" not in query.wanted_states:
        # Whoever looks for a job that is missing wants to hear that it was deleted.
        among_deleted = msgspec.structs.replace(query, states=("deleted",))
        found = scene.read(listing.find_jobs(among_deleted, scene.masker, limit=_PAGE_SIZE))
        deleted = link("jobs", q=_with_state(search, "deleted"))
        if found.jobs and not query.states:
            return {
                "rows": job_rows(found.jobs, visit.actor, scene.masker),
                "only_deleted": deleted,
            }
        extra = {"search_deleted": deleted} if found.jobs or found.next else {}
    else:
        extra = {}
    is_plain = query == JobQuery(states=query.states) and len(query.states) <= 1
    meant = likely_meant(search)
    return {
        "is_empty": True,
        "plain_state": is_plain and (query.states[0] if query.states else "any"),
        "expired": sum(queue.expired[state] for queue in queues for state in query.wanted_states),
        "meant": meant,
        "search_meant": link("jobs", q=meant),
        **extra,
    }


def _with_state(search: str, state: str) -> str:
    others = [str(term) for term in split_terms(search) if term.name.lower() != "state"]
    return " ".join([f"state:{state}", *others] if state else others)


def _state_tabs(search: str, query: JobQuery) -> list[tuple[str, str, bool]]:
    rest, states = _with_state(search, ""), (*STATES, "deleted")
    return [("all", link("jobs", q=rest), not query.states)] + [
        (state, link("jobs", q=f"state:{state} {rest}".strip()), query.states == (state,))
        for state in states
    ]


def _verbs(actor: Actor, query: JobQuery) -> list[tuple[str, str]]:
    states = query.wanted_states
    return [
        (verb, "Run now" if (verb, states) == ("retry", ("scheduled",)) else verb.capitalize())
        for verb in NEEDS
        if actor.can(NEEDS[verb]) and set(states) & set(APPLIES_TO[verb])
    ]


@region("new")
def new_jobs(actor: Actor, scene: Scene, parameters: Parameters) -> dict[str, Any]:
    """How many jobs have come to match since the table was read."""
    query = actor.narrow(
        parse_search(parameters.get("q", ""), zone_named(parameters.get("zone", "")))
    )
    newest = parameters.get("newest", "")
    since = max(int(newest) + 1 if newest.isdecimal() else 0, query.since or 0)
    query = msgspec.structs.replace(query, since=since)
    count, is_more = scene.read(listing.count_jobs(query, scene.masker)), False
    if count is None:
        found = scene.read(listing.find_jobs(query, scene.masker, limit=_MOST_NEW, budget=2000))
        count, is_more = len(found.jobs), bool(found.next)
    return {"count": count, "is_more": is_more}


@region("rows")
def row_states(actor: Actor, scene: Scene, parameters: Parameters) -> dict[str, Any]:
    """What the jobs on a page are now, for table.js to mark those that have changed."""
    ids = parameters.get("ids", "").split()[:_LARGEST_PAGE]
    states: dict[str, Any] = dict.fromkeys(ids, (0, "deleted", "gone", None))
    for job in scene.read(listing.find_rows(ids)):
        record = job.record
        states[job.id] = record.changed_at, record.state, state_label(record), record.extra.progress
    return {"states": msgspec.json.encode(states).decode()}
