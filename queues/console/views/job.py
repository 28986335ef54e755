"""The page of one job, and its log."""

from collections.abc import Iterable
from html import escape
from typing import Any

from django.http import HttpResponse
from django.utils.http import content_disposition_header
from django.utils.safestring import SafeString

from queues.actions.actors import Actor
from queues.actions.bulk import APPLIES_TO
from queues.console import oada, yerbie
from queues.console.fields import as_document
from queues.console.formats import cut, moment
from queues.console.pages import Visit, page
from queues.console.regions import Parameters, region
from queues.console.rows import state_label, unique_key
from queues.console.scene import Scene
from queues.console.sight import Sight
from queues.console.tracebacks import stretches
from queues.core import limits, names, strict_json
from queues.core.errors import JobNotFound
from queues.core.records import AttemptEnd, JobDetail, Note, StoredJob
from queues.core.updates import Update
from queues.store import dependencies, layout, listing, reading

# More than this of arguments, a result or a log is for downloading.
_SHOWN = 64 * limits.KIB
_LINKED = 20


def read_job(scene: Scene, job_id: str, *, whole: bool = False) -> JobDetail:
    found = names.split_id(job_id)
    job = scene.read(reading.read_job(*found, whole=whole)) if found else None
    if job is None:
        raise JobNotFound(
            f"There is no job {cut(job_id, 120)}. It was purged, retention has removed it, "
            "or the id is mistyped."
        )
    return job


def _sight(actor: Actor, scene: Scene, job: StoredJob) -> Sight:
    """A preview may leave out a secret that an error or the log repeats."""
    if actor.can("view_payloads"):
        job = scene.read(reading.with_whole_payload(job))
    return Sight(actor, scene.masker, job)


@page()
def job(visit: Visit, job_id: str) -> HttpResponse:
    scene, found = visit.scene, read_job(visit.scene, job_id)
    sight, log = _sight(visit.actor, scene, found), None
    if sight.is_open:
        size = found.record.extra.log_size
        start = max(size - _SHOWN, 0)
        part = scene.read(reading.read_log(found.queue_name, found.key, start)) if size else None
        lines = _lines(sight, part.updates if part else ())
        log = {"lines": lines, "end": part.end if part else 0, "is_cut": start > 0}
    title = names.short_name(found.record.task)
    context = _describe(scene, found, sight) | _relations(visit.actor, scene, sight.job)
    return visit.show("job", title=title, section="jobs", log=log, **context)


def _record(scene: Scene, parameters: Parameters) -> object:
    records = [job.record for job in scene.read(listing.find_rows([parameters.get("id", "")]))]
    # The jobs that it is linked with change by themselves.
    return None if any(each.extra.waits or each.extra.followed for each in records) else records


@region("job", stamp=_record)
def job_state(actor: Actor, scene: Scene, parameters: Parameters) -> dict[str, Any]:
    try:
        found = read_job(scene, parameters.get("id", ""))
    except JobNotFound as error:
        return {"gone": error}
    sight = _sight(actor, scene, found)
    return _describe(scene, found, sight) | _relations(actor, scene, sight.job)


def _relations(actor: Actor, scene: Scene, job: StoredJob) -> dict[str, Any]:
    def linked(code: str) -> dict[str, Any]:
        ids = scene.read(dependencies.some_links(job.queue_name, code, job.key, _LINKED + 1))
        found = {each.id: each.record for each in scene.read(listing.find_rows(ids[:_LINKED]))}
        jobs = [
            (each, found[each].task, found[each].state)
            if each in found
            else (each, "A job", "gone")
            for each in ids[:_LINKED]
        ]
        return {"jobs": jobs, "more": len(ids) > _LINKED}

    extra = job.record.extra
    blockers = scene.read(listing.find_rows([extra.blocked_by])) if extra.blocked_by else []
    return {
        "unique": unique_key(actor, scene.masker, job),
        "needs": extra.waits and linked(layout.NEEDS),
        "followers": extra.followed and linked(layout.FOLLOWERS),
        "blocker": blockers[0].record if blockers else None,
    }


def _describe(scene: Scene, job: JobDetail, sight: Sight) -> dict[str, Any]:
    record, error = job.record, job.error
    history: list[tuple[int, AttemptEnd | None, Note | None, str]] = [
        (end.started_at, end, None, sight.line_of(end.error)) for end in job.attempt_ends
    ]
    history += [(note.at, None, note, "") for note in job.notes]
    context = {
        "job": job,
        "record": record,
        "state": record.state,
        "label": state_label(record),
        "worker": record.holder.partition("/")[0],
        "error": error,
        "oada": oada.place_of(job),
        "yerbie": yerbie.describe(scene, sight),
        "history": sorted(history, key=lambda event: -event[0]),
        "is_retriable": record.state in APPLIES_TO["retry"],
        "is_cancellable": record.state in APPLIES_TO["cancel"] and not record.extra.cancelling,
        "deleter": next((note for note in job.notes[::-1] if note.verb == "deleted"), None),
        "has_result": "success" in (record.state, record.extra.former_state),
    }
    if not sight.is_open:
        return context
    if error:
        context.update(
            message=sight.text(error.message), trace=stretches(sight.text(error.traceback))
        )
    is_large = record.extra.large > _SHOWN
    payload = job.payload if is_large else sight.job.payload
    try:
        if payload:
            context["arguments"] = sight.json(as_document(payload))
        if context["has_result"] and len(job.raw_result) <= _SHOWN:
            context["result"] = sight.json(job.result)
    except (ValueError, RecursionError):
        context.setdefault("result", "This cannot be read.")
    return context | {
        "arguments_size": limits.describe_size(record.extra.large) if is_large else "",
        "result_size": limits.describe_size(len(job.raw_result)),
    }


@region("log", "view_payloads")
def log(actor: Actor, scene: Scene, parameters: Parameters) -> dict[str, Any]:
    """What follows an offset. log.js appends it, and then asks for what follows that."""
    text = parameters.get("from", "")
    offset = int(text) if text.isdecimal() and len(text) < 12 else 0
    for job in scene.read(listing.find_rows([parameters.get("id", "")])):
        if job.record.extra.log_size > offset:
            part = scene.read(reading.read_log(job.queue_name, job.key, offset, _SHOWN))
            lines = _lines(_sight(actor, scene, job), part.updates)
            return {"lines": lines, "start": offset, "end": part.end}
    return {}


def _lines(sight: Sight, updates: Iterable[Update]) -> SafeString:
    def line(update: Update) -> str:
        status = cut(sight.text(update.status), 8000)
        data = "" if update.data is None else cut(sight.json(update.data, indent=0), 4000)
        return (
            f'<li class="{update.level}" data-attempt="{update.attempt}">'
            f'{moment(update.instant, "clock")} <span class="level">{update.level}</span> '
            f"<span>{escape(status)} <i>{escape(data)}</i></span></li>"
        )

    return SafeString("".join(map(line, updates)))


@page("view_payloads")
def download(visit: Visit, job_id: str, part: str) -> HttpResponse:
    """Whole, and masked."""
    found = read_job(visit.scene, job_id, whole=True)
    sight = Sight(visit.actor, visit.scene.masker, found)
    if part == "log":
        updates = visit.scene.read(reading.read_whole_log(found.queue_name, found.key))
        body = b"".join(_log_entry(sight, update) for update in updates).decode()
    elif part == "arguments":
        body = sight.json(as_document(found.payload) if found.payload else None)
    else:
        try:
            body = sight.json(found.result)
        except (ValueError, RecursionError):
            body = "null"
    name = f"{found.id}-{part}.{'jsonl' if part == 'log' else 'json'}"
    headers = {"Content-Disposition": content_disposition_header(True, name)}
    return HttpResponse(body, content_type="application/json", headers=headers)


def _log_entry(sight: Sight, update: Update) -> bytes:
    entry = {
        "at": update.at.isoformat(),
        "level": update.level,
        "attempt": update.attempt,
        "status": sight.text(update.status),
        "data": sight.masker.value(update.data),
    }
    return strict_json.encode(entry) + b"\n"
