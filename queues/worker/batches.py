"""Batch tasks: one call of the function serves many jobs."""

import asyncio
from collections.abc import Callable
from typing import Any

from queues.context import BatchJob
from queues.core.outcomes import Outcome
from queues.core.updates import Level
from queues.worker.attempts import THREADS, Attempt, UnreadablePayload


class BatchAttempt(Attempt):
    """It takes one slot and is stopped as a whole, but each job gets its own outcome."""

    def __init__(self, members: list[Attempt]) -> None:
        first = members[0]
        super().__init__(first.queue, first.key, first.record, b"", first.task, first.outbox)
        self._members = members
        self.timeout = min((each.timeout for each in members if each.timeout), default=None)
        self.isolated = any(each.isolated for each in members)
        self.lane = THREADS if self.isolated else first.lane
        self._raised_for: dict[Attempt, BaseException] = {}
        for member in members:
            member.batch = self

    @property
    def members(self) -> list[Attempt]:
        return self._members

    def arguments(self) -> tuple[list[Any], dict[str, Any]]:
        jobs = []
        for member in self.members:
            try:
                args, kwargs = member.arguments()
            except UnreadablePayload as error:
                self._raised_for[member] = error
            else:
                jobs.append(BatchJob(member, args, kwargs, self._failer(member)))
        return [jobs], {}

    def add_update(self, level: Level, status: object, data: object) -> None:
        """What the function says through `logging` concerns all of its jobs."""
        for member in self.members:
            member.add_update(level, status, data)

    def returned(self, result: object) -> list[Outcome]:
        return self._for_each(lambda member: member.returned(result))

    def raised(self, exception: BaseException) -> list[Outcome]:
        return self._for_each(lambda member: member.raised(exception))

    def stopped(self, exception: BaseException | None = None) -> list[Outcome]:
        return self._for_each(lambda member: member.stopped(exception))

    def _failer(self, member: Attempt) -> Callable[[BaseException], None]:
        return lambda error: self._raised_for.__setitem__(member, error)

    def _for_each(self, outcome_of: Callable[[Attempt], list[Outcome]]) -> list[Outcome]:
        outcomes = []
        for member in self.members:
            member.started_at, member.timeout = self.started_at, self.timeout
            own_error = self._raised_for.get(member)
            member.stop_reason = None if own_error else self.stop_reason
            outcomes += member.raised(own_error) if own_error else outcome_of(member)
        return outcomes


class Gatherer:
    """Holds the jobs of batch tasks until a batch is full or its wait is over."""

    def __init__(self, submit: Callable[[BatchAttempt], None]) -> None:
        self._submit = submit
        self._open: dict[tuple[str, str], tuple[list[Attempt], asyncio.TimerHandle]] = {}

    def __len__(self) -> int:
        return sum(len(members) for members, _ in self._open.values())

    def missing(self, lane: int) -> int:
        """How many jobs would fill the open batches of a lane."""
        batches = (members for members, _ in self._open.values() if members[0].lane == lane)
        return sum(members[0].task.batch - len(members) for members in batches)

    def add(self, attempt: Attempt) -> None:
        if attempt.record.extra.alone:
            # It was in a batch that crashed, and may be the reason.
            self._submit(BatchAttempt([attempt]))
            return
        group = (attempt.queue, attempt.task.name)
        if group not in self._open:
            timer = asyncio.get_running_loop().call_later(
                attempt.task.batch_wait, self._close, group
            )
            self._open[group] = ([], timer)
        members, _ = self._open[group]
        members.append(attempt)
        if len(members) >= attempt.task.batch:
            self._close(group)

    def take_stopped(self, *, everything: bool) -> list[Attempt]:
        """Take out those that were told to stop, or all."""
        taken = []
        for group, (members, timer) in list(self._open.items()):
            taken += [each for each in members if everything or each.stop_reason]
            members[:] = [each for each in members if not (everything or each.stop_reason)]
            if not members:
                timer.cancel()
                del self._open[group]
        return taken

    def _close(self, group: tuple[str, str]) -> None:
        members, timer = self._open.pop(group)
        timer.cancel()
        self._submit(BatchAttempt(members))
