"""Storing new jobs."""

from collections.abc import Iterator, Sequence

import msgspec

from queues.core import limits, names
from queues.core.errors import StoreError
from queues.core.options import NO_POLICY, JobTemplate, PreparedJob
from queues.core.payload import preview
from queues.core.records import Extra
from queues.store.calls import Operation, ScriptCall
from queues.store.registry import register_queue
from queues.store.scripts import GROWS, Script

_ENQUEUE = Script("enqueue", GROWS, "jobs")

# One call stays within a few milliseconds.
_CALL_JOBS = 500
_CALL_BYTES = 4 * limits.MIB


class _Run(msgspec.Struct, omit_defaults=True, gc=False):
    task: str
    keys: list[str]
    payloads: list[str]
    priority: int = 0
    delay: int = 0
    run_at: int = 0
    extra: Extra | None = None
    whole_payload: str | None = None


def enqueue(jobs: Sequence[PreparedJob], keys: Sequence[str]) -> Operation[None]:
    """Store jobs under ascending keys, in order. A key that is taken already is skipped.

    A StoreError has the jobs that are not known to be stored as its `unconfirmed`.
    """
    if len(jobs) == 1:
        template, payload = jobs[0].template, jobs[0].payload
        calls = [ScriptCall(_ENQUEUE, template.queue_name, [_run(template, keys[0], payload)])]
    else:
        calls = list(_calls(jobs, keys))
    while True:
        replies = yield calls
        if len(calls) == 1 and type(replies[0]) is int:
            return
        errors = [reply for reply in replies if isinstance(reply, Exception)]
        calls = [call for call, reply in zip(calls, replies, strict=True) if type(reply) is not int]
        if not calls:
            return
        try:
            if errors:
                raise errors[0]
            for queue in {call.queue for call in calls}:
                yield from register_queue(queue)
        except StoreError as error:
            error.unconfirmed = [
                names.job_id(call.queue, key)
                for call in calls
                for run in call.request
                for key in run.keys
            ]
            raise


def _calls(jobs: Sequence[PreparedJob], keys: Sequence[str]) -> Iterator[ScriptCall]:
    for first in range(0, len(jobs), _CALL_JOBS):
        runs: dict[str, list[_Run]] = {}
        size = 0
        # The run that the next job can join if it has the same template.
        open_template, run_keys, run_payloads = None, [""], [""]
        batch = slice(first, first + _CALL_JOBS)
        for job, key in zip(jobs[batch], keys[batch], strict=True):
            template, payload = job.template, job.payload
            if template is open_template and len(payload) <= limits.INLINE_PAYLOAD:
                run_keys.append(key)
                run_payloads.append(payload)
                continue
            if size > _CALL_BYTES:
                yield from (ScriptCall(_ENQUEUE, *each) for each in runs.items())
                runs, size = {}, 0
            run = _run(template, key, payload)
            runs.setdefault(template.queue_name, []).append(run)
            open_template = None if run.whole_payload else template
            run_keys, run_payloads = run.keys, run.payloads
            size += len(payload)
        yield from (ScriptCall(_ENQUEUE, *each) for each in runs.items())


def _run(template: JobTemplate, key: str, payload: str) -> _Run:
    run = _Run(template.task, [key], [payload], template.priority, template.delay, template.run_at)
    if len(payload) > limits.INLINE_PAYLOAD:
        run.payloads, run.whole_payload = [preview(payload)], payload
        run.extra = Extra(template.policy, large=len(payload))
    elif template.policy is not NO_POLICY:
        run.extra = Extra(template.policy)
    return run
