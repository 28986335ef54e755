"""Recurring schedules, and the timing of a form as it is typed."""

from typing import Any

from django.http import HttpResponse
from django.utils.html import format_html

from queues.actions import schedules as actions
from queues.actions.actors import Actor
from queues.actions.tasks import find_task, prepare_job
from queues.console import replies
from queues.console.fields import (
    as_document,
    as_json,
    positional_names,
    read_arguments,
    read_priority,
)
from queues.console.pages import Visit, page
from queues.console.regions import Parameters, region
from queues.console.rows import state_label
from queues.console.scene import Scene
from queues.console.templating import link, render
from queues.console.views.editing import task_choices
from queues.core.errors import InvalidInput
from queues.core.masking import restore_masked
from queues.core.payload import Payload, decode_payload
from queues.core.recurrence import Recurrence
from queues.core.schedules import StoredSchedule
from queues.store import layout, listing

_BRIEF, _PAGE = 6, 100
_OUTCOMES = 5


@page()
def schedules(visit: Visit) -> HttpResponse:
    return visit.show("schedules", title="Recurring", section="scheduled", q=visit.text("q"))


@region("schedules", every=1)
def schedule_table(actor: Actor, scene: Scene, parameters: Parameters) -> dict[str, Any]:
    wanted, is_brief = parameters.get("q", "").lower(), bool(parameters.get("brief"))
    found = actions.list_schedules(actor)
    if wanted:
        found = [each for each in found if wanted in f"{each.name} {each.task}".lower()]
    shown = actions.read_listed(found[: _BRIEF if is_brief else _PAGE])
    recent = [job_id for each in shown for job_id in each.recent[:_OUTCOMES]]
    records = {job.id: job.record for job in scene.read(listing.find_rows(recent))}

    def row(stored: StoredSchedule) -> dict[str, Any]:
        is_orphaned = stored.is_orphaned(scene.now)
        will_run = not (stored.paused or is_orphaned) and stored.next_at < layout.FOREVER
        following = stored.schedule.recurrence.upcoming(stored.next_at, 1) if will_run else []
        latest = [each for each in stored.recent[:_OUTCOMES] if each in records]
        return {
            "stored": stored,
            "schedule": stored.schedule,
            "is_orphaned": is_orphaned,
            "next": [stored.next_at, *following] if will_run else [],
            "outcomes": [
                (each, records[each].state, state_label(records[each])) for each in latest
            ],
        }

    return {"rows": list(map(row, shown)), "total": len(found), "is_brief": is_brief, "q": wanted}


@page()
def preview(visit: Visit) -> HttpResponse:
    try:
        recurrence = _read_recurrence(visit)
    except InvalidInput as error:
        return replies.into(upcoming=render("parts/upcoming", visit.actor, problem=error))
    times = [recurrence.local_time(each) for each in recurrence.upcoming(visit.scene.now)]
    shown = [f"{moment:%a %d %b %Y, %H:%M:%S %Z}" for moment in times]
    return replies.into(
        upcoming=render("parts/upcoming", visit.actor, recurrence=recurrence, times=shown)
    )


def _read_recurrence(visit: Visit) -> Recurrence:
    if visit.text("timing") != "every":
        return Recurrence.checked(visit.text("cron"), timezone=visit.text("timezone") or None)
    try:
        seconds = float(visit.text("every")) * (visit.number("unit") or 1)
    except ValueError:
        raise InvalidInput("Give the interval as a number.") from None
    return Recurrence.checked(every=seconds)


@page("manage_queues", "enqueue")
def edit(visit: Visit) -> HttpResponse:
    context: dict[str, Any] = {"cron": "0 6 * * *", "form_zone": str(visit.zone), "unit": 60}
    if name := visit.text("name"):
        visit.actor.require("view_payloads")
        schedule = actions.find_schedule(visit.actor, name).schedule
        payload, recurrence = decode_payload(schedule.payload), schedule.recurrence
        masked = as_document(visit.scene.masker.knowing(payload).payload(payload))
        context.update(schedule=schedule, chosen=schedule.task, arguments=as_json(masked))
        if recurrence.cron:
            context.update(cron=recurrence.cron, form_zone=recurrence.timezone)
        else:
            unit = next((each for each in (3600, 60) if not recurrence.every % each), 1)
            context.update(every=f"{recurrence.every / unit:.15g}", unit=unit)
    title = name or "New schedule"
    tasks = task_choices(visit.scene)
    return visit.show("schedule", title=title, section="scheduled", tasks=tasks, **context)


@page("manage_queues", "enqueue", method="POST")
def save(visit: Visit) -> HttpResponse:
    name, spec = visit.text("name"), find_task(visit.text("task"))
    try:
        former = decode_payload(actions.find_schedule(visit.actor, name).schedule.payload)
        if not visit.text("exists"):
            raise InvalidInput(f"There already is a schedule named {name}.")
        visit.actor.require("view_payloads")
    except actions.ScheduleNotFound:
        former = Payload([], {})
    # By name, so that a mask finds its value however the arguments were passed before.
    positional = former.names if former.kwargs else positional_names(spec)
    typed = Payload(*read_arguments(visit.data.get("arguments", ""), positional))
    payload = restore_masked(typed, former, visit.scene.masker.knowing(former))
    options = {"queue_name": visit.text("queue") or None, "priority": read_priority(visit)}
    job = prepare_job(spec, payload.args, payload.kwargs, **options)
    recurrence, overlap = _read_recurrence(visit), bool(visit.text("overlap"))
    actions.save_schedule(visit.actor, name, job, recurrence, overlap)
    return replies.go_to(link("schedules"))


def _named(visit: Visit) -> str:
    """In the query, since a schedule's name may have a slash."""
    return visit.request.GET.get("name", "")


@page(method="POST")
def pause(visit: Visit) -> HttpResponse:
    paused = not visit.request.GET.get("resume")
    name = actions.set_schedule_paused(visit.actor, _named(visit), paused).schedule.name
    return replies.done(f"{'Paused' if paused else 'Resumed'} {name}.")


@page(method="POST")
def run_now(visit: Visit) -> HttpResponse:
    url = link("job", actions.run_schedule_now(visit.actor, _named(visit)))
    return replies.done(
        "Enqueued.", format_html('<a class="inline" href="{}">Open the job</a>', url)
    )


@page("manage_queues")
def ask_delete(visit: Visit) -> HttpResponse:
    name = actions.find_schedule(visit.actor, _named(visit)).schedule.name
    url = link("delete-schedule", name=name)
    return visit.dialog("delete", kind="schedule", name=name, loss="Its jobs stay.", url=url)


@page(method="POST")
def delete(visit: Visit) -> HttpResponse:
    actions.delete_schedule(visit.actor, _named(visit))
    return replies.done("Deleted the schedule.")
