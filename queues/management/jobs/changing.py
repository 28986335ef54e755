"""The verbs that change jobs, and those that pause and resume a queue."""

import contextlib
import functools
from argparse import Namespace
from datetime import datetime, timedelta

from django.core.management.base import CommandError
from msgspec.structs import replace

from queues.actions import bulk
from queues.actions.actors import Actor
from queues.actions.finding import pages
from queues.actions.jobs import MOST_IDS, JobVerb, act_on_jobs
from queues.actions.queues import pause_queue, resume_queue
from queues.core import names
from queues.core.errors import InvalidInput
from queues.core.query import JobQuery
from queues.management.jobs.options import WHEN, AddVerb, add_search, read_search, read_when
from queues.management.jobs.terminal import INTERRUPTED, NOT_DONE, Terminal, noting_ctrl_c
from queues.models import Action
from queues.store import get_store, listing, registry
from queues.worker.narration import count

# What each has done, and what it is for.
_VERBS: dict[JobVerb, tuple[str, str]] = {
    "retry": ("Retried", "run failures again, or cancelled or scheduled jobs now"),
    "reschedule": ("Rescheduled", "run jobs at another time"),
    "cancel": ("Cancelled", "cancel jobs, and stop those that are running"),
    "delete": ("Deleted", "delete jobs, so that they can still be restored"),
    "restore": ("Restored", "bring deleted jobs back"),
    "purge": ("Purged", "remove jobs for good"),
}
_OBSTACLES = {"gone": "there is no such job", "duplicate": "another job has its unique key"}


def add_verbs(add: AddVerb) -> None:
    for verb, (_, meaning) in _VERBS.items():
        parser = add(verb, functools.partial(change_jobs, verb), meaning)
        add_search(parser)
        parser.add_argument("--all", action="store_true", help="every job, in place of a search")
        parser.add_argument("-y", "--yes", action="store_true", help="do not ask first")
        if verb == "reschedule":
            parser.add_argument("--run-after", required=True, metavar="WHEN", help=WHEN)
    parser = add("pause", pause, "let a queue start no jobs")
    parser.add_argument("queue")
    parser.add_argument("--reason", default="", help="shown in the console")
    parser.add_argument("--until", metavar="WHEN", help=WHEN)
    add("resume", resume, "end a queue's pause").add_argument("queue")


def change_jobs(verb: JobVerb, options: Namespace, terminal: Terminal) -> None:
    run_after = read_when(options.run_after) if verb == "reschedule" else None
    words = " ".join(options.search).split()
    if words and all(map(names.split_id, words)):
        return _change_named(verb, words, run_after, terminal)
    query, search = read_search(options)
    # An empty variable in a script must not come to mean every job.
    if query == JobQuery() and not options.all:
        raise InvalidInput(f"Say which jobs to {verb}: their ids, a search, or --all.")
    if verb == "retry" and "scheduled" in query.wanted_states and not (query.states or query.ids):
        # Nobody who retries a queue means to start its scheduled jobs early.
        query, search = replace(query, states=("failure",)), f"state:failure {search}".strip()
    actor, seen_at = Actor.of_shell(), get_store().run(registry.now())
    total = _count(bulk.affected(actor, verb, query, seen_at), terminal)
    if not total:
        if len(words) == len(query.words) == 1:
            raise CommandError(f"{words[0]!r} is not a job id, and no job to {verb} contains it.")
        nothing = {"action": None, "changed": 0, "skipped": 0}
        return terminal.answer(nothing, f"No job to {verb} matches.")
    if not options.yes:
        matching = f" matching {search}" if search else ""
        for_good = " This cannot be undone." if verb == "purge" else ""
        terminal.confirm(f"{verb.capitalize()} {count(total, 'job')}{matching}?{for_good}")
    action = bulk.begin(
        actor, verb, query, search, seen_at=seen_at, total=total, run_after=run_after
    )
    return _carry_out(actor, verb, action, terminal)


def _change_named(
    verb: JobVerb, job_ids: list[str], run_after: datetime | timedelta | None, terminal: Terminal
) -> None:
    changed = 0
    unchanged: dict[str, str] = {}
    for first in range(0, len(job_ids), MOST_IDS):
        some = job_ids[first : first + MOST_IDS]
        result = act_on_jobs(Actor.of_shell(), verb, some, run_after=run_after)
        changed += len(result.changed)
        unchanged.update(result.unchanged)
    terminal.answer(
        {"changed": changed, "skipped": len(unchanged), "unchanged": unchanged},
        f"{_VERBS[verb][0]} {count(changed, 'job')}.",
    )
    if unchanged:
        reasons = (
            f"Cannot {verb} {job_id}: {_OBSTACLES.get(state, f'its state is {state}')}."
            for job_id, state in unchanged.items()
        )
        raise CommandError("\n".join(reasons), returncode=NOT_DONE)


def _count(query: JobQuery, terminal: Terminal) -> int:
    store = get_store()
    total = store.run(listing.count_jobs(query, store.settings.masker))
    if total is not None:
        return total
    with terminal.progress("Counting", None):
        return sum(map(len, pages(query)))


def _carry_out(actor: Actor, verb: JobVerb, action: Action, terminal: Terminal) -> None:
    with (
        noting_ctrl_c() as pressed,
        contextlib.suppress(KeyboardInterrupt),
        terminal.progress(verb.capitalize(), action.total) as advance,
    ):
        for step in bulk.steps(action.id):
            advance(step.changed + step.skipped - action.changed - action.skipped)
            if step.status == Action.Status.RUNNING and step.problem not in ("", action.problem):
                terminal.remark(f"{step.problem} Trying again until it is back.")
            action = step
            if pressed.is_set():
                break
    # Or a web process would take the work up.
    interrupted = pressed.is_set() and bulk.stop(actor, action.id)
    action.refresh_from_db()
    summary = f"{_VERBS[verb][0]} {count(action.changed, 'job')}."
    if action.skipped:
        summary += f" {action.skipped:,} had changed meanwhile or could not take it."
    if verb == "delete":
        summary += f" To undo that: jobs restore action:{action.id}"
    outcome = {"action": action.id, "changed": action.changed, "skipped": action.skipped}
    terminal.answer(outcome, summary)
    if action.status != Action.Status.DONE:
        problem = action.problem or "Another process has taken over the rest."
        raise CommandError(problem, returncode=INTERRUPTED if interrupted else NOT_DONE)


def pause(options: Namespace, terminal: Terminal) -> None:
    queue = _known_queue(options.queue)
    until = None if options.until is None else read_when(options.until)
    pause_queue(Actor.of_shell(), queue, options.reason, until)
    terminal.answer({"name": queue, "paused": True}, f"Paused {queue}.")


def resume(options: Namespace, terminal: Terminal) -> None:
    queue = _known_queue(options.queue)
    resume_queue(Actor.of_shell(), queue)
    terminal.answer({"name": queue, "paused": False}, f"Resumed {queue}.")


def _known_queue(typed: str) -> str:
    """A misspelt name would pause a new, empty queue, and leave the real one running."""
    known, name = get_store().run(registry.queue_names()), typed.strip()
    fitting = [name] if name in known else list(filter(JobQuery(queues=(name,)).has_queue, known))
    if len(fitting) != 1:
        others = f" The queues are {', '.join(known):.500}." if known else ""
        raise InvalidInput(f"There is no queue {name!r:.120}.{others}")
    return fitting[0]
