"""Running jobs in the calling thread, with the worker's attempts and the store's scripts."""

import contextlib
import contextvars
import logging
from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

from asgiref.sync import async_to_sync

from queues.conf import Settings
from queues.core import names, outcomes
from queues.core.outcomes import Outcome, Report
from queues.core.records import Record
from queues.declaring import known_tasks
from queues.store import Store, dependencies, feed, layout, registry, working
from queues.store.calls import Operation
from queues.worker import announcing, capture
from queues.worker.attempts import Attempt, Outbox
from queues.worker.batches import BatchAttempt

_HOLDER = "test/1"
# No lease ends while someone sits in a debugger.
_LEASE = 24 * 3600

_Claimed = tuple[str, Record, bytes]


class Ran(NamedTuple):
    job_id: str
    outcome: Outcome
    exception: BaseException | None


class _Outbox(Outbox):
    """Nobody waits on it: its news are read once the job has ended."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.kept_levels, self.with_news = settings, settings.kept_levels, deque()

    def wake(self) -> None:
        pass


def run_next(store: Store, queue: str, key: str | None = None) -> list[Ran]:
    """One attempt at the queue's first job or batch, or at the job with this key, if it is due."""
    claimed = store.run(_claim(store.settings, queue, 1, lambda each: key in (None, each[0])))
    if not claimed:
        return []
    key_taken, record, _ = claimed[0]
    task = known_tasks.get(record.task)
    if task is None:
        outcome = outcomes.unknown_task(key_taken, record, patience=0)
        store.run(working.finish(store.settings, queue, _HOLDER, [outcome]))
        return [Ran(names.job_id(queue, key_taken), outcome, None)]
    if task.batch > 1 and not key:
        claimed += store.run(
            _claim(
                store.settings, queue, task.batch - 1, lambda e: known_tasks.get(e[1].task) is task
            )
        )
    outbox = _Outbox(store.settings)
    members = [Attempt(queue, *each, task, outbox) for each in claimed]
    attempt = BatchAttempt(members) if task.batch else members[0]
    with _capturing_logs():
        run = async_to_sync(_arun) if task.is_async else _run
        # In a copy, so that a job's context variables end with it, as they do in a worker.
        ran = contextvars.copy_context().run(run, attempt)
    store.run(_record(store.settings, members, [each.outcome for each in ran]))
    return ran


def release_dependants() -> Operation[None]:
    """Tell waiting jobs of every job that has ended."""
    has_news = True
    while has_news:
        has_news = False
        for queue in (yield from registry.queue_names()):
            seen = None
            while (
                got := (
                    yield from feed.consume(queue, layout.DEPENDANTS_FEED, "test", _LEASE, seen)
                )
            ) and got.events:
                yield from dependencies.handle_events(queue, got.events)
                seen, has_news = got.cursor, True


def _claim(
    settings: Settings, queue: str, count: int, is_wanted: Callable[[_Claimed], bool]
) -> Operation[list[_Claimed]]:
    """The store hands out only the head of a queue. What is in the way goes back to its place."""
    taken: list[_Claimed] = []
    passed = []
    while len(taken) < count:
        request = working.new_exchange(settings, queue, _HOLDER, _LEASE)
        request.room = request.thread_room = min(count - len(taken), working.BATCH)
        got = yield from working.exchange(queue, request)
        for each in zip(got.keys, got.records, got.payloads, strict=True):
            if is_wanted(each):
                taken.append(each)
            else:
                passed.append(Outcome(each[0], each[1].started_at, "release"))
        if not got.more:
            break
    yield from working.finish(settings, queue, _HOLDER, passed)
    return taken


def _run(attempt: Attempt) -> list[Ran]:
    announcing.announce_start(attempt)
    try:
        result = attempt.call()
    except KeyboardInterrupt:
        raise
    except BaseException as exception:
        ended = attempt.raised(exception)
    else:
        ended = attempt.returned(result)
    ran = _described(attempt, ended)
    announcing.announce_end(attempt, ended)
    return ran


async def _arun(attempt: Attempt) -> list[Ran]:
    await announcing.aannounce_start(attempt)
    try:
        result = await attempt.call()
    except BaseException as exception:
        ended = attempt.raised(exception)
    else:
        ended = attempt.returned(result)
    ran = _described(attempt, ended)
    await announcing.aannounce_end(attempt, ended)
    return ran


def _described(attempt: Attempt, ended: list[Outcome]) -> list[Ran]:
    pairs = zip(attempt.members, ended, strict=True)
    return [Ran(member.job_id, outcome, member.exception) for member, outcome in pairs]


def _record(settings: Settings, members: list[Attempt], ended: list[Outcome]) -> Operation[None]:
    for member, outcome in zip(members, ended, strict=True):
        request = working.new_exchange(settings, member.queue, _HOLDER, lease=0)
        lines, progress = member.take_news()
        if lines or progress >= 0:
            request.reports = [Report(member.key, outcome.token, -1, lines.decode(), progress)]
        request.outcomes = [outcome]
        yield from working.exchange(member.queue, request)


@contextlib.contextmanager
def _capturing_logs() -> Iterator[None]:
    root, handler = logging.getLogger(), capture.JobLogHandler()
    level = root.level
    root.addHandler(handler)
    root.setLevel(min(level, logging.INFO))
    try:
        yield
    finally:
        root.setLevel(level)
        root.removeHandler(handler)
