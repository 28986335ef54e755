"""Forms that take arguments: a new job, and a job to edit and retry."""

from typing import Any

from django.http import HttpResponse

from queues.actions import jobs as actions
from queues.actions.tasks import all_tasks, find_task, prepare_job
from queues.console import replies
from queues.console.fields import (
    UNNAMED,
    as_document,
    as_json,
    positional_names,
    read_arguments,
    read_priority,
    read_when,
)
from queues.console.pages import Visit, page
from queues.console.scene import Scene
from queues.console.templating import link
from queues.console.views.acting import outcome
from queues.console.views.job import read_job
from queues.core import limits
from queues.core.errors import InvalidInput
from queues.core.masking import MASK
from queues.core.options import TaskSpec
from queues.core.payload import Payload
from queues.store import registry

_LARGEST_EDIT = 256 * limits.KIB
_BLANKS: dict[str, Any] = {"str": "", "int": 0, "float": 0, "bool": False, "list": [], "dict": {}}


@page("enqueue")
def new_job(visit: Visit) -> HttpResponse:
    tasks = task_choices(visit.scene)
    return visit.show("new_job", title="New job", tasks=tasks, chosen=visit.text("task"))


def task_choices(scene: Scene) -> list[dict[str, Any]]:
    return [{"spec": spec, "blank": _blank(spec)} for spec in scene.read(all_tasks())]


def _blank(spec: TaskSpec) -> str:
    required = (p for p in spec.parameters if p.default is None and not p.kind.startswith("VAR"))
    blanks = {each.name: _BLANKS.get(each.annotation.partition("[")[0]) for each in required}
    return as_json(blanks)


@page("enqueue", method="POST")
def enqueue(visit: Visit) -> HttpResponse:
    spec = find_task(visit.text("task"))
    args, kwargs = read_arguments(visit.data.get("arguments", ""), positional_names(spec))
    options = {"queue_name": visit.text("queue") or None, "run_after": read_when(visit)}
    prepared = prepare_job(spec, args, kwargs, priority=read_priority(visit), **options)
    (job_id,) = actions.enqueue_jobs(visit.actor, [prepared])
    return replies.go_to(link("job", job_id))


@page("view_payloads", "retry", "enqueue")
def ask_edit(visit: Visit, job_id: str) -> HttpResponse:
    scene = visit.scene
    job = read_job(scene, job_id, whole=True)
    if len(job.raw_payload) > _LARGEST_EDIT:
        most = limits.describe_size(_LARGEST_EDIT)
        raise InvalidInput(f"Arguments of more than {most} cannot be edited in the console.")
    payload = job.payload or Payload([], {})
    document = as_document(scene.masker.knowing(payload).payload(payload))
    text = as_json(document)
    spec = scene.read(registry.task(job.record.task))
    hints = {"has_masks": MASK in text, "has_unnamed": UNNAMED in document}
    return visit.dialog("edit", job=job, spec=spec, arguments=text, **hints)


@page("view_payloads", "retry", "enqueue", method="POST")
def edit(visit: Visit, job_id: str) -> HttpResponse:
    job = read_job(visit.scene, job_id, whole=True)
    positional = job.payload.names if job.payload else []
    args, kwargs = read_arguments(visit.data.get("arguments", ""), positional)
    seen_at = visit.number("seen_at")
    result = actions.edit_and_retry(visit.actor, job.id, args, kwargs, seen_at=seen_at)
    said = outcome("edited and retried", result)
    return replies.done(said) if result.changed else replies.problem(said)
