"""Who did what."""

from typing import Any

from django.db.models import Q
from django.http import HttpResponse

from queues.actions.actors import Actor
from queues.actions.audit import target_for
from queues.actions.jobs import NEEDS
from queues.console.formats import counted, cut
from queues.console.pages import Visit, page
from queues.console.regions import Parameters, region
from queues.console.scene import Scene
from queues.console.templating import link
from queues.core import limits, names
from queues.core.errors import InvalidInput, StoreError
from queues.core.times import to_instant
from queues.models import Action
from queues.store import get_store, reading, summaries

_PAGE_SIZE = 50
# A verb that is not here is shown as it is.
PAST_TENSE = {
    "retry": "retried",
    "reschedule": "rescheduled",
    "cancel": "cancelled",
    "delete": "deleted",
    "restore": "restored",
    "purge": "purged",
    "edit": "edited and retried",
    "enqueue": "enqueued",
    "export": "exported",
    "import": "imported",
    "pause": "paused",
    "resume": "resumed",
    "drain": "drained",
    "stop": "stopped",
    "set limits": "set the limits of",
    "remove queue": "removed the queue",
    "download report": "downloaded the report",
    **{
        f"{verb} {kind}": f"{did} the {kind}"
        for kind in ("schedule", "notification", "report")
        for verb, did in (
            *(("save", "saved"), ("pause", "paused"), ("resume", "resumed")),
            *(("run", "ran"), ("test", "tested"), ("delete", "deleted")),
        )
    },
    "add server": "added a server to",
    "remove server": "removed a server from",
    "watch server": "began to watch",
    "unwatch server": "stopped watching",
    "only watch": "left to its own workers",
    "create token": "created the token",
    "revoke token": "revoked the token",
}
_VERB_OF = {past: verb for verb, past in PAST_TENSE.items()}
_ON_JOBS = (*NEEDS, "edit", "enqueue")


@page()
def audit(visit: Visit) -> HttpResponse:
    context: dict[str, Any] = {"filter": visit.text("q"), "before": visit.text("before")}
    return visit.show("audit", title="Audit", section="audit", **context)


@region("audit", every=0.4)
def trail(actor: Actor, scene: Scene, parameters: Parameters) -> dict[str, Any]:
    search = parameters.get("q", "").replace("\0", "")
    if len(search) > limits.QUERY:
        raise InvalidInput(f"A search can have at most {limits.QUERY:,} characters.")
    entries = Action.objects.order_by("-at", "-id")
    for word in search.split()[:10]:
        entries = entries.filter(_mentions(actor, scene, word))
    if last := Action.objects.filter(id=parameters.get("before", "").replace("\0", "")).first():
        entries = entries.filter(Q(at__lt=last.at) | Q(at=last.at, id__lt=last.id))
    found = list(entries[: _PAGE_SIZE + 1])
    try:
        has_deletions = any(entry.verb == "delete" for entry in found)
        restorable = scene.read(summaries.count_by_deletion()) if has_deletions else {}
    except StoreError:
        restorable = {}  # the trail is in SQL, and is still of use
    return {
        "entries": [
            describe(actor, entry) | {"restorable": restorable.get(entry.id)}
            for entry in found[:_PAGE_SIZE]
        ],
        "next_page": found[_PAGE_SIZE:] and link("audit", q=search, before=found[-2].id),
        "q": search,
    }


def _mentions(actor: Actor, scene: Scene, word: str) -> Q:
    if located := names.split_id(word):
        # A bulk action does not list its jobs, but each job lists its actions.
        job = scene.read(reading.read_job(*located, whole=False))
        actions = [note.action for note in job.notes] if job else []
        return Q(target__contains=names.job_id(*located)) | Q(id__in=actions)
    word = word.strip("\"'").lower()
    in_target = Q(target__icontains=word)
    if not actor.can("view_payloads"):
        in_target &= Q(work="")
    verb = _VERB_OF.get(word, word)
    return in_target | Q(actor__icontains=word) | Q(verb=verb) | Q(surface=word) | Q(id=word)


def describe(actor: Actor, entry: Action) -> dict[str, Any]:
    masker = get_store().settings.masker
    is_bulk, did = bool(entry.work), PAST_TENSE.get(entry.verb, entry.verb)
    target, url = target_for(actor, entry), ""
    if is_bulk or entry.verb == "export":
        target = target or "all jobs"
    elif entry.verb in _ON_JOBS and (ids := target.split()) and names.split_id(ids[0]):
        target = ids[0] + (f" and {len(ids) - 1:,} more" if ids[1:] else "")
        url = link("jobs", q=" ".join(ids[:10]))
    details = (
        f"{name}: {' '.join(map(str, value)) if name in ('scopes', 'queues') else value}"
        for name, value in masker.value(entry.detail).items()
        if value
    )
    return {
        "entry": entry,
        "at": to_instant(entry.at),
        "did": f"{did} {counted(entry.changed)}" if entry.verb in _ON_JOBS else did,
        "target": cut(masker.text(target), 200),
        "url": url,
        "detail": cut(", ".join(details), 600),
        "problem": cut(masker.text(entry.problem), 600),
        "can_stop": is_bulk and entry.status == "running" and actor.can(NEEDS[entry.verb]),  # type: ignore[index]
    }
