"""Running jobs in another language."""

import asyncio
import keyword
import random
import time

from django.http import HttpRequest

from queues.actions.actors import Actor
from queues.api import bodies
from queues.api.endpoints import IdempotencyKey, Routes
from queues.api.problems import blaming, invalid
from queues.api.remote import attempts, messages, presence
from queues.api.remote.waiting import lines_of
from queues.core import names
from queues.core.errors import StoreFull
from queues.core.options import TaskSpec
from queues.core.payload import ANY_ARGUMENTS, Parameter
from queues.core.workers import ANNOUNCE_EVERY
from queues.store import get_store, registry

routes = Routes("Remote workers")

_LONGEST_SILENCE = 5.0
# How long past its `wait` a claim goes on putting back jobs of tasks that the worker lacks.
_LONGEST_SIFTING = 1.0
_ATTEMPT = {"id": "images.0123456789abcd", "token": "host-4711/r0123456789abcd/1798761600000000"}


@routes.put("/tasks", "work", example={"tasks": [{"name": "resize", "queue_name": "images"}]})
def register_tasks(actor: Actor, body: messages.NewTasks) -> None:
    """From now on they can be enqueued. Tasks that are not named stay as they are."""
    store, specs = get_store(), [_spec(f"tasks[{n}].", each) for n, each in enumerate(body.tasks)]
    names_taken = {spec.name for spec in specs}
    replaced = [
        former
        for former in store.run(registry.tasks())
        if names_taken.intersection((former.name, *former.aliases))
    ]
    for spec in (*specs, *replaced):
        actor.require(queue=spec.queue_name)
    try:
        store.run(registry.publish_remote_tasks(specs))
    except StoreFull:
        # The worker is needed all the more, and can do without if its tasks are known.
        if not names_taken <= {former.name for former in replaced}:
            raise


@routes.post(
    "/claims", "work", example={"worker": "host-4711", "queues": ["images"], "limit": 10, "wait": 0}
)
async def claim_jobs(
    actor: Actor, request: HttpRequest, body: messages.Claim, idempotency_key: IdempotencyKey = ""
) -> messages.Claimed:
    """Answers as soon as there is a job, or after `wait`. The same key gets the same jobs again."""
    with blaming("queues"):
        body.queues = list(dict.fromkeys(map(names.check_queue_name, body.queues)))
    if body.worker.endswith("\n"):  # which a pattern's $ lets pass
        raise invalid("worker", "It ends in a line break.")
    for queue in body.queues:
        actor.require(queue=queue)
    claim = names.key_from(idempotency_key) if idempotency_key else names.new_keys(1)[0]
    # No queue starves another, and a repeated claim looks in the same order.
    if body.queues[1:]:
        random.Random(claim).shuffle(body.queues)
    store, holder = get_store(), f"{body.worker}/r{claim}"
    settings, deadline = store.settings, time.monotonic() + body.wait
    jobs: list[messages.ClaimedJob] = []
    with lines_of(store).join(body.queues) as alarm:
        while True:
            seen = presence.seen(
                settings, actor, body.worker, _address(request), body.queues, room=body.limit
            )
            if order := await store.arun(seen):
                break
            jobs, wake_in = await _claim(actor, body, holder)
            left = deadline - time.monotonic()
            if jobs or left <= (0 if wake_in else -_LONGEST_SIFTING):
                break
            await alarm.wait(min(left, wake_in, ANNOUNCE_EVERY))
    return messages.Claimed(jobs, settings.lease, min(settings.lease / 4, _LONGEST_SILENCE), order)


@routes.post("/heartbeats", "work", example={"jobs": [{**_ATTEMPT, "progress": 0.5}]})
async def send_heartbeat(
    actor: Actor, request: HttpRequest, body: messages.Heartbeat
) -> messages.HeartbeatAnswer:
    """Renews the jobs' leases, adds to their logs, and tells which have to stop."""
    store, beats = get_store(), attempts.by_holding(actor, body.jobs)
    stops = await store.arun(attempts.renew(store.settings, beats))
    order = None
    for each in beats:
        seen = presence.seen(store.settings, actor, each.worker, _address(request), [each.queue])
        order = await store.arun(seen) or order
    return messages.HeartbeatAnswer(stops, order)


@routes.post("/outcomes", "work", example={"jobs": [{**_ATTEMPT, "result": {"width": 640}}]})
async def finish_jobs(actor: Actor, body: messages.NewOutcomes) -> messages.OutcomesAnswer:
    """A failure is retried as its task says. Sending the same outcome again changes nothing."""
    for number, end in enumerate(body.jobs):
        given = (end.result is not None) + bool(end.error) + (end.snooze is not None) + end.stopped
        if given > 1:
            raise invalid(f"jobs[{number}]", "Give only one of result, error, snooze and stopped.")
    store, ends = get_store(), attempts.by_holding(actor, body.jobs)
    refused = await store.arun(attempts.finish(store.settings, ends))
    for holding, entries in ends.items():
        presence.count_finished(actor, holding.worker, len(entries))
    return messages.OutcomesAnswer(refused)


@routes.delete("/workers/{worker_id}", "work")
async def sign_off(actor: Actor, worker_id: str) -> None:
    """Take a remote worker off the list as it exits, or it shows there as silent for an hour."""
    await get_store().arun(presence.sign_off(actor, worker_id))


async def _claim(actor: Actor, wish: messages.Claim, holder: str) -> attempts.Taken:
    store = get_store()
    claiming = asyncio.ensure_future(store.arun(attempts.claim(store.settings, wish, holder)))
    try:
        return await asyncio.shield(claiming)
    except asyncio.CancelledError:
        # The worker has hung up, so its jobs go back at no cost.
        ends = [
            messages.NewOutcome(id=job.id, token=job.token, stopped=True)
            for job in (await claiming).jobs
        ]
        await store.arun(attempts.finish(store.settings, attempts.by_holding(actor, ends)))
        raise


def _address(request: HttpRequest) -> str:
    return str(request.META.get("REMOTE_ADDR", ""))


def _spec(place: str, task: messages.NewTask) -> TaskSpec:
    with blaming(f"{place}name"):
        name = names.check_task_name(task.name)
    with blaming(f"{place}queue_name"):
        queue = names.check_queue_name(task.queue_name)
    parameters: tuple[Parameter, ...] = ANY_ARGUMENTS
    if task.parameters is not None:
        given = [each.name for each in task.parameters]
        optional = [each.optional for each in task.parameters]
        are_names = all(each.isidentifier() and not keyword.iskeyword(each) for each in given)
        if not are_names or len(set(given)) < len(given) or optional != sorted(optional):
            raise invalid(
                f"{place}parameters",
                "Each needs a name of its own that Python allows, and optional ones come last.",
            )
        parameters = tuple(
            Parameter(each.name, default="..." if each.optional else None)
            for each in task.parameters
        )
    policy = bodies.policy_of(task)
    return TaskSpec(name, queue, task.priority, policy, parameters, (), task.doc, task.unique)
