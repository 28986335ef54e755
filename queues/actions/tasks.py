"""Finding tasks by name, for surfaces that do not have their code, and preparing their jobs."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

from queues.core.errors import InvalidInput
from queues.core.options import PreparedJob, TaskSpec
from queues.core.payload import PayloadEncoder
from queues.declaring import known_tasks
from queues.store import get_store, registry
from queues.store.calls import Operation


class UnknownTask(InvalidInput):
    """No worker has published a task of this name."""


def all_tasks() -> Operation[list[TaskSpec]]:
    """Those that this process or any worker has registered, by name."""
    specs = {spec.name: spec for spec in (yield from registry.tasks())}
    specs |= {task.spec.name: task.spec for task in known_tasks.values()}
    return [specs[name] for name in sorted(specs)]


def find_task(name: str) -> TaskSpec:
    return get_store().run(task_named(name))


def task_named(name: str) -> Operation[TaskSpec]:
    """A task that this process or any worker has registered."""
    name = name.strip()
    if task := known_tasks.get(name):
        return task.spec
    if spec := (yield from registry.task(name)):
        return spec
    raise UnknownTask(
        f"No task is named {name!r:.220}. Give its full name, as in shop.tasks.send. "
        "A worker that has imported it must have run once."
    )


def prepare_job(
    spec: TaskSpec, args: Sequence[Any], kwargs: Mapping[str, Any], **options: Any
) -> PreparedJob:
    """`options` are those of `JobTemplate.using`."""
    payload = encoder_for(spec).encode(args, kwargs, get_store().settings.max_payload)
    return (spec.template().using(**options) if options else spec.template()).prepare(payload)


@functools.lru_cache(maxsize=1024)
def encoder_for(spec: TaskSpec) -> PayloadEncoder:
    return PayloadEncoder(spec.name, spec.parameters)
