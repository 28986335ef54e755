"""The verbs that change jobs."""

import contextlib
from argparse import Namespace
from datetime import datetime, timedelta

from django.core.management.base import CommandError
from msgspec.structs import replace

from queues.actions import bulk
from queues.actions.actors import Actor
from queues.actions.finding import count_matching
from queues.actions.jobs import MOST_IDS, JobVerb, act_on_jobs, edit_and_retry
from queues.core import names
from queues.core.errors import InvalidInput
from queues.core.query import JobQuery
from queues.management.jobs.options import read_arguments, read_search, read_when
from queues.management.terminal import INTERRUPTED, NOT_DONE, Terminal, noting_ctrl_c
from queues.models import Action
from queues.store import get_store, registry
from queues.store.changing import Changed
from queues.worker.narration import count

_DONE: dict[JobVerb, str] = {
    "retry": "Retried",
    "reschedule": "Rescheduled",
    "cancel": "Cancelled",
    "delete": "Deleted",
    "restore": "Restored",
    "purge": "Purged",
}
_OBSTACLES = {"gone": "there is no such job", "duplicate": "another job has its unique key"}


def change_jobs(options: Namespace, terminal: Terminal) -> None:
    verb: JobVerb = options.verb
    run_after = read_when(options.run_after) if verb == "reschedule" else None
    words = " ".join(options.search).split()
    are_ids = bool(words) and all(map(names.split_id, words))
    if verb == "retry" and (edit := read_arguments(options)) != (None, None):
        if not are_ids or words[1:]:
            raise InvalidInput("New arguments are for one job, named by its id.")
        return _report(verb, edit_and_retry(Actor.of_shell(), words[0], *edit), terminal)
    if are_ids:
        return _report(verb, _change_named(verb, words, run_after), terminal)
    query, search = read_search(options)
    # An empty variable in a script must not come to mean every job.
    if query == JobQuery() and not options.all:
        raise InvalidInput(f"Say which jobs to {verb}: their ids, a search, or --all.")
    if verb == "retry" and "scheduled" in query.wanted_states and not (query.states or query.ids):
        # Nobody who retries a queue means to start its scheduled jobs early.
        query, search = replace(query, states=("failure",)), f"state:failure {search}".strip()
    actor, seen_at = Actor.of_shell(), get_store().run(registry.now())
    with terminal.progress("Counting", None):
        total = count_matching(bulk.affected(actor, verb, query, seen_at))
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
    verb: JobVerb, job_ids: list[str], run_after: datetime | timedelta | None
) -> Changed:
    result = Changed([], {})
    for first in range(0, len(job_ids), MOST_IDS):
        some = act_on_jobs(
            Actor.of_shell(), verb, job_ids[first : first + MOST_IDS], run_after=run_after
        )
        result.changed.extend(some.changed)
        result.unchanged.update(some.unchanged)
    return result


def _report(verb: JobVerb, result: Changed, terminal: Terminal) -> None:
    changed, unchanged = len(result.changed), result.unchanged
    terminal.answer(
        {"changed": changed, "skipped": len(unchanged), "unchanged": unchanged},
        f"{_DONE[verb]} {count(changed, 'job')}.",
    )
    if unchanged:
        reasons = (
            f"Cannot {verb} {job_id}: {_OBSTACLES.get(state, f'its state is {state}')}."
            for job_id, state in unchanged.items()
        )
        raise CommandError("\n".join(reasons), returncode=NOT_DONE)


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
    summary = f"{_DONE[verb]} {count(action.changed, 'job')}."
    if action.skipped:
        summary += f" {action.skipped:,} had changed meanwhile or could not take it."
    if verb == "delete":
        summary += f" To undo that: jobs restore action:{action.id}"
    outcome = {"action": action.id, "changed": action.changed, "skipped": action.skipped}
    terminal.answer(outcome, summary)
    if action.status != Action.Status.DONE:
        problem = action.problem or "Another process has taken over the rest."
        raise CommandError(problem, returncode=INTERRUPTED if interrupted else NOT_DONE)
