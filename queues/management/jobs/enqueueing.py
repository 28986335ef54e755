"""`jobs enqueue`."""

import difflib
from argparse import Namespace
from typing import Any

from queues.actions.actors import Actor
from queues.actions.job_documents import Presenter
from queues.actions.jobs import enqueue_jobs
from queues.actions.tasks import UnknownTask, all_tasks, find_task, prepare_job
from queues.core.errors import InvalidInput
from queues.core.options import Policy, TaskSpec
from queues.core.query import JobQuery
from queues.jobs import read_detail
from queues.management.jobs.options import read_arguments, read_duration, read_json, read_when
from queues.management.jobs.showing import follow
from queues.management.terminal import Terminal
from queues.store import get_store
from queues.worker.loading import load_tasks


def enqueue_job(options: Namespace, terminal: Terminal) -> None:
    spec = _find(options.task.strip(), options.imports)
    backoff, timeout = (
        None if text is None else read_duration(text) for text in (options.backoff, options.timeout)
    )
    job = prepare_job(
        spec,
        *_arguments(spec, options),
        queue_name=options.queue,
        priority=options.priority,
        run_after=None if options.run_after is None else read_when(options.run_after),
        policy=Policy.checked(options.retries, backoff, timeout),
        unique=options.unique,
        depends_on=options.depends_on,
    )
    actor = Actor.of_shell()
    (job_id,) = enqueue_jobs(actor, [job])
    if options.follow:
        terminal.remark(job_id)
        follow(job_id, terminal)
    elif terminal.as_json:
        terminal.json(Presenter(actor).job(get_store().run(read_detail(job_id))))
    else:
        print(job_id, file=terminal.out)


def _find(name: str, imports: list[str]) -> TaskSpec:
    store = get_store()
    load_tasks([*store.settings.imports, *imports])
    try:
        return find_task(name)
    except UnknownTask as error:
        known = {spec.name: spec for spec in store.run(all_tasks())}
        fitting = sorted(filter(JobQuery(tasks=(name,)).has_task, known))
        if len(fitting) == 1:
            return known[fitting[0]]
        if fitting:
            raise InvalidInput(f"{name} could be {' or '.join(fitting)}.") from None
        close = difflib.get_close_matches(name, known, n=1)
        hint = f"Did you mean {close[0]}?" if close else "Or name its module with --import."
        raise UnknownTask(f"{error} {hint}") from None


def _arguments(spec: TaskSpec, options: Namespace) -> tuple[list[Any], dict[str, Any]]:
    given_args, given_kwargs = read_arguments(options)
    args, kwargs = given_args or [], given_kwargs or {}
    positional = [each.name for each in spec.parameters if each.kind.startswith("POSITIONAL")]
    # For these, 01234 and 1.10 stay as they are typed.
    textual = {each.name for each in spec.parameters if each.annotation in ("str", "str | None")}
    for word in options.values:
        name, is_named, text = word.partition("=")
        if not (is_named and name.isidentifier()):
            name = positional[len(args)] if len(args) < len(positional) else "An argument"
            args.append(word if name in textual else _value(name, word))
        elif name in kwargs:
            raise InvalidInput(f"{name} is given twice.")
        else:
            kwargs[name] = text if name in textual else _value(name, text)
    return args, kwargs


def _value(name: str, text: str) -> Any:
    try:
        return read_json(name, text, Any)
    except InvalidInput:
        if text.lstrip().startswith(("{", "[", '"')):
            raise
        return text
