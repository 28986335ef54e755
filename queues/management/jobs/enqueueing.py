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

# Passed on as text, `dry_run=False` and `dry_run=no` would be true.
_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}
_NEVER_TEXT = {
    "bool": "true or false",
    "int": "a whole number such as 7",
    "float": "a number such as 1.5",
}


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
    except UnknownTask:
        known = {spec.name: spec for spec in store.run(all_tasks())}
        fitting = sorted(filter(JobQuery(tasks=(name,)).has_task, known))
        if len(fitting) == 1:
            return known[fitting[0]]
        if fitting:
            raise InvalidInput(f"{name} could be {' or '.join(fitting)}.") from None
        spellings = {each if "." in name else each.rpartition(".")[2]: each for each in known}
        if close := difflib.get_close_matches(name, spellings, n=1):
            hint = f"Did you mean {spellings[close[0]]}?"
        else:
            hint = "A worker that has imported it must have run once. Or use --import MODULE."
        raise UnknownTask(f"No task is named {name!r:.220}. {hint}") from None


def _arguments(spec: TaskSpec, options: Namespace) -> tuple[list[Any], dict[str, Any]]:
    given_args, given_kwargs = read_arguments(options)
    args, kwargs = given_args or [], given_kwargs or {}
    positional = [each.name for each in spec.parameters if each.kind.startswith("POSITIONAL")]
    annotations = {each.name: each.annotation.removesuffix(" | None") for each in spec.parameters}
    for word in options.values:
        name, is_named, text = word.partition("=")
        if not (is_named and name.isidentifier()):
            name = positional[len(args)] if len(args) < len(positional) else "An argument"
            args.append(_value(name, word, annotations.get(name, "")))
        elif name in kwargs:
            raise InvalidInput(f"{name} is given twice.")
        else:
            kwargs[name] = _value(name, text, annotations.get(name, ""))
    return args, kwargs


def _value(name: str, text: str, annotation: str) -> Any:
    if annotation == "str":
        return text  # 01234 and 1.10 stay as they are typed.
    spelt = text.strip().capitalize() if annotation == "bool" else text.strip()
    try:
        return read_json(name, _PYTHON_WORDS.get(spelt, text), Any)
    except InvalidInput:
        if text.lstrip().startswith(("{", "[", '"')):
            raise
        if wanted := _NEVER_TEXT.get(annotation):
            raise InvalidInput(f"{name} takes {wanted}, not {text!r:.60}.") from None
        return text
