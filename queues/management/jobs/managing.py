"""The verbs for queues, schedules and workers that go through an operator's actions."""

from argparse import Namespace

from django.core.management.base import CommandError

from queues.actions import queues, schedules
from queues.actions.actors import Actor
from queues.actions.queue_documents import queue_document
from queues.actions.schedule_documents import schedule_document
from queues.core.errors import InvalidInput
from queues.core.options import QueueLimits
from queues.core.query import JobQuery
from queues.management.jobs.options import read_duration, read_when
from queues.management.jobs.overview import describe_limits
from queues.management.terminal import NOT_DONE, Terminal, local_time
from queues.store import get_store, registry, summaries


def pause(options: Namespace, terminal: Terminal) -> None:
    queue = _known_queue(options.queue)
    until = None if options.until is None else read_when(options.until)
    queues.pause_queue(Actor.of_shell(), queue, options.reason, until)
    _answer(terminal, queue, f"Paused {queue}.")


def resume(options: Namespace, terminal: Terminal) -> None:
    queue = _known_queue(options.queue)
    queues.resume_queue(Actor.of_shell(), queue)
    _answer(terminal, queue, f"Resumed {queue}.")


def set_limits(options: Namespace, terminal: Terminal) -> None:
    queue = _known_queue(options.queue)
    if options.per is not None and options.rate is None:
        raise InvalidInput("--per needs --rate, as in --rate 100 --per 1m.")
    per = 1 if options.per is None else read_duration(options.per).total_seconds()
    limits = QueueLimits(options.concurrency, options.rate, per)
    queues.set_limits(Actor.of_shell(), queue, limits)
    _answer(terminal, queue, f"{queue}: {describe_limits(limits) or 'no limits'}.")


def remove_queue(options: Namespace, terminal: Terminal) -> None:
    queue = _known_queue(options.queue)
    queues.remove_queue(Actor.of_shell(), queue)
    terminal.answer({"name": queue}, f"Removed {queue}.")


def order(options: Namespace, terminal: Terminal) -> None:
    worker = options.worker.strip()
    if not queues.order_worker(Actor.of_shell(), worker, options.verb):
        problem = f"There is no worker {worker!r:.120}. `jobs workers` lists them."
        raise CommandError(problem, returncode=NOT_DONE)
    terminal.answer({"id": worker, "order": options.verb}, f"Told {worker} to {options.verb}.")


def list_schedules(options: Namespace, terminal: Terminal) -> None:
    actor, now = Actor.of_shell(), get_store().run(registry.now())
    listed = sorted(schedules.list_schedules(actor), key=lambda each: each.name)
    stored = schedules.read_listed(listed)
    items = [schedule_document(actor, each, now) for each in stored]
    rows = (
        [
            *(item.name, item.task, item.queue_name, str(each.schedule.recurrence), item.status),
            local_time(item.next_run) if item.next_run else "",
        ]
        for item, each in zip(items, stored, strict=True)
    )
    headings = ["NAME", "TASK", "QUEUE", "WHEN", "STATUS", "NEXT RUN"]
    terminal.items(items, "There are no schedules.", headings, rows, elastic=["TASK", "WHEN"])


def _answer(terminal: Terminal, queue: str, for_people: str) -> None:
    terminal.answer(queue_document(get_store().run(summaries.summarize_queue(queue))), for_people)


def _known_queue(typed: str) -> str:
    """A misspelt name would change a new, empty queue, and leave the real one as it is."""
    known = [queue.name for queue in get_store().run(summaries.summarize_queues())]
    name = typed.strip()
    fitting = [name] if name in known else list(filter(JobQuery(queues=(name,)).has_queue, known))
    if len(fitting) != 1:
        others = f" The queues are {', '.join(known):.500}." if known else ""
        raise InvalidInput(f"There is no queue {name!r:.120}.{others}")
    return fitting[0]
