"""The rows of the job table. They are written here because a template takes ten times as long."""

import re
from collections.abc import Sequence
from html import escape

from django.utils.safestring import SafeString

from queues.actions.actors import Actor
from queues.actions.jobs import NEEDS, JobVerb
from queues.console.formats import moment
from queues.console.sight import Sight
from queues.console.templating import link
from queues.core.masking import Masker
from queues.core.names import short_name
from queues.core.records import Record, State, StoredJob
from queues.core.times import SECOND, describe_duration
from queues.models import Action

# What `unique=True` makes of a task and its arguments, which the row shows anyway.
_DIGEST = re.compile(r"\S+ [0-9a-f]{32}")
# What a row's own button does.
_BUTTONS: dict[State, tuple[JobVerb, str]] = {
    "failure": ("retry", "Retry"),
    "cancelled": ("retry", "Retry"),
    "scheduled": ("retry", "Run now"),
    "queued": ("cancel", "Cancel"),
    "running": ("cancel", "Cancel"),
    "deleted": ("restore", "Restore"),
}


def state_label(record: Record) -> str:
    """Its state, or for a scheduled job, why it is."""
    extra = record.extra
    if record.state != "scheduled":
        return "stopping" if record.state == "running" and extra.cancelling else record.state
    if extra.waits:
        return "blocked" if extra.blocked_by else "waiting"
    if extra.deferrals:
        return "deferred"
    if extra.failures:
        return "retrying"
    # A snooze is not recorded as such: it is a run that no attempt's end accounts for.
    return "snoozed" if record.run_time and not extra.ended else record.state


def unique_key(actor: Actor, masker: Masker, job: StoredJob) -> str:
    """It is so often made of arguments."""
    key = job.record.extra.unique.removeprefix(f"{job.record.task} ")
    if key and actor.can("view_payloads"):
        return masker.knowing(job.payload).text(key)
    return key and "hidden"


def _note(actor: Actor, masker: Masker, job: StoredJob) -> str:
    """For a job without an error."""
    extra = job.record.extra
    if job.record.state == "scheduled" and extra.deferrals:
        return "A worker did not know its task"
    if extra.schedule:
        return f"From the schedule {extra.schedule}"
    if extra.unique and not _DIGEST.fullmatch(extra.unique):
        return f"Unique key: {unique_key(actor, masker, job)}"
    return ""


def job_rows(jobs: Sequence[StoredJob], actor: Actor, masker: Masker) -> SafeString:
    buttons = {
        state: f'<button class="small" data-verb="{verb}">{label}</button>'
        for state, (verb, label) in _BUTTONS.items()
        if actor.can(NEEDS[verb])
    }
    deletions = {job.record.extra.deleted_by for job in jobs} - {""}
    entries = (
        Action.objects.filter(id__in=deletions).values_list("id", "actor") if deletions else ()
    )
    deleters, base = dict(entries), escape(link("jobs"))

    def row(job: StoredJob) -> str:
        record, job_id = job.record, escape(job.id)
        try:
            sight = Sight(actor, masker, job)
            arguments, note = sight.arguments, sight.error_line
        except (ValueError, RecursionError):
            arguments, note = "unreadable arguments", ""
        if record.state == "deleted":
            note = f"Deleted by {deleters.get(record.extra.deleted_by, 'someone')}"
        note = f"<span>{escape(note)}</span>" if note else ""
        if record.state == "running" and record.extra.progress is not None:
            note = f'<progress value="{record.extra.progress:.2f}" aria-label="Done"></progress>'
        took = escape(describe_duration(record.run_time / SECOND)) if record.run_time else ""
        when = record.due_at if record.state == "scheduled" else record.changed_at
        if record.state == "scheduled" and record.extra.waits:
            when, note = 0, "<span>Waits for other jobs</span>"
            if blocker := escape(record.extra.blocked_by):
                note = f'<span>By <a class="inline" href="{base}{blocker}/">{blocker}</a></span>'
        elif not note and (words := _note(actor, masker, job)):
            note = f"<span>{escape(words)}</span>"
        return (
            f'<tr data-id="{job_id}" data-changed="{record.changed_at}">'
            f'<td class="pick"><input type="checkbox" aria-label="Select {job_id}"></td>'
            f'<td class="call"><a href="{base}{job_id}/"><b>{escape(short_name(record.task))}</b>'
            f"({escape(arguments)})</a></td>"
            f'<td class="status"><span class="state {record.state}">{state_label(record)}</span>'
            f'</td><td class="note">{note}</td><td class="queue">{escape(job.queue_name)}</td>'
            f'<td class="number attempts">{record.attempts or ""}</td>'
            f'<td class="number took">{took}</td><td class="number when">{moment(when)}</td>'
            f'<td class="do">{buttons.get(record.state, "")}</td></tr>'
        )

    return SafeString("".join(map(row, jobs)))
