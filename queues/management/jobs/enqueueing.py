"""`jobs enqueue`."""

import difflib
from argparse import Namespace
from typing import Any

import msgspec

from queues.actions.actors import Actor
from queues.actions.job_documents import Presenter
from queues.actions.jobs import UnknownTask, enqueue_jobs, find_task, prepare_job
from queues.core.errors import InvalidInput
from queues.core.options import TaskSpec
from queues.core.query import JobQuery
from queues.jobs import read_detail
from queues.management.base import add_import_option
from queues.management.jobs.options import WHEN, AddVerb, read_when
from queues.management.jobs.showing import follow
from queues.management.jobs.terminal import Terminal
from queues.store import get_store, registry


def add_verbs(add: AddVerb) -> None:
    parser = add("enqueue", enqueue_job, "add a job, and print its id")
    parser.add_argument("task", help="its name, or the last parts of it")
    parser.add_argument(
        "values", nargs="*", metavar="[NAME=]VALUE", help="an argument, as JSON or as plain text"
    )
    parser.add_argument("--args", default="[]", dest="json_args", help="as a JSON list")
    parser.add_argument("--kwargs", default="{}", dest="json_kwargs", help="as a JSON object")
    parser.add_argument("--queue", help="default: the task's own")
    parser.add_argument("--priority", type=int, help="from -100 to 100; the highest runs first")
    parser.add_argument("--run-after", metavar="WHEN", help=WHEN)
    parser.add_argument("-f", "--follow", action="store_true", help="then as `show --follow`")
    add_import_option(parser)


def enqueue_job(options: Namespace, terminal: Terminal) -> None:
    spec = _find(options.task.strip(), options.imports)
    job = prepare_job(
        spec,
        *_arguments(spec, options),
        queue_name=options.queue,
        priority=options.priority,
        run_after=None if options.run_after is None else read_when(options.run_after),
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
    from queues.worker.loading import load_tasks, task_specs

    store = get_store()
    load_tasks([*store.settings.imports, *imports])
    try:
        return find_task(name)
    except UnknownTask as error:
        known = {spec.name: spec for spec in (*store.run(registry.tasks()), *task_specs())}
        fitting = sorted(filter(JobQuery(tasks=(name,)).has_task, known))
        if len(fitting) == 1:
            return known[fitting[0]]
        if fitting:
            raise InvalidInput(f"{name} could be {' or '.join(fitting)}.") from None
        close = difflib.get_close_matches(name, known, n=1)
        hint = f"Did you mean {close[0]}?" if close else "Or name its module with --import."
        raise UnknownTask(f"{error} {hint}") from None


def _arguments(spec: TaskSpec, options: Namespace) -> tuple[list[Any], dict[str, Any]]:
    args = _decode("--args", options.json_args, list[Any])
    kwargs = _decode("--kwargs", options.json_kwargs, dict[str, Any])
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
        return _decode(name, text, Any)
    except InvalidInput:
        if text.lstrip().startswith(("{", "[", '"')):
            raise
        return text


def _decode(name: str, text: str, type: Any) -> Any:
    try:
        return msgspec.json.decode(text, type=type)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"{name} cannot be read: {error}.") from None
