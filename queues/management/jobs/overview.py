"""`jobs stats`, `jobs workers` and `jobs tasks`."""

from argparse import Namespace

from queues.actions.actors import Actor
from queues.actions.queue_documents import QueueDocument, queue_document
from queues.actions.worker_documents import task_documents, worker_documents
from queues.core.options import QueueLimits
from queues.core.records import STATES
from queues.core.times import describe_duration
from queues.management.terminal import Styled, Terminal, coloured
from queues.store import get_store, summaries


def show_stats(options: Namespace, terminal: Terminal) -> None:
    queues = list(map(queue_document, get_store().run(summaries.summarize_queues())))
    counted = [*(state.upper() for state in STATES), "OLDEST WAIT"]
    rows = (
        [
            queue.name,
            *(f"{queue.counts[state]:,}" for state in STATES),
            describe_duration(queue.oldest_wait) if queue.oldest_wait else "",
            Styled(_restraints(queue), "yellow"),
        ]
        for queue in queues
    )
    headings = ["QUEUE", *counted, ""]
    terminal.items(
        queues, "There are no queues yet.", headings, rows, numbers=counted, elastic=[""]
    )


def list_workers(options: Namespace, terminal: Terminal) -> None:
    workers = worker_documents(Actor.of_shell())
    rows = (
        [
            *(each.id, coloured(each.status), each.host),
            *(f"{each.busy:,} of {each.capacity:,}", f"{each.finished:,}", " ".join(each.queues)),
        ]
        for each in workers
    )
    headings = ["ID", "STATUS", "HOST", "BUSY", "FINISHED", "QUEUES"]
    numbers = ["BUSY", "FINISHED"]
    terminal.items(workers, "No worker runs.", headings, rows, numbers=numbers, elastic=["QUEUES"])


def list_tasks(options: Namespace, terminal: Terminal) -> None:
    tasks = task_documents(Actor.of_shell())
    rows = ([each.name, each.queue_name, each.signature] for each in tasks)
    if_none = "No worker has published a task."
    terminal.items(tasks, if_none, ["TASK", "QUEUE", "SIGNATURE"], rows, elastic=["SIGNATURE"])


def describe_limits(limits: QueueLimits) -> str:
    at_once = limits.concurrency and f"{limits.concurrency:,} at once"
    rate = limits.rate and f"{limits.rate:,} per {describe_duration(limits.per)}"
    return ", ".join(each for each in (at_once, rate) if each)


def _restraints(queue: QueueDocument) -> str:
    pause = queue.pause and f"paused by {queue.pause.actor} {queue.pause.reason}".strip()
    return ", ".join(each for each in (pause, describe_limits(queue.limits)) if each)
