"""Clearing up after a runner that has ended."""

import asyncio
import contextlib
import math
import time
from collections.abc import Mapping

from queues.core import failures, outcomes
from queues.core.errors import JobsiteError
from queues.core.options import NO_POLICY, TaskSpec
from queues.core.outcomes import Outcome
from queues.core.records import Record
from queues.core.times import SECOND
from queues.store import working
from queues.store.calls import Operation, together
from queues.worker import narration
from queues.worker.board import Gauge
from queues.worker.crew import Crew
from queues.worker.messages import Isolate
from queues.worker.processes import describe_exit
from queues.worker.runners import RunnerProcess


class Aftermath:
    """What becomes of the jobs that a runner held when it ended."""

    def __init__(
        self, runner: RunnerProcess, exit_code: int, tasks: Mapping[str, TaskSpec]
    ) -> None:
        self._ended_at = time.monotonic()
        self._overdue = {each.key: each for each in runner.board.passed(self._ended_at)}
        self._ignored_cancels = runner.ignored_cancels
        self._tasks = tasks
        self.crashed = exit_code != 0 and not runner.was_killed

    def would_not_stop(self, key: str, record: Record) -> bool:
        """Past a timeout or a cancellation. A shutdown is no fault of the task's."""
        deadline = self._overdue.get(key)
        return key in self._ignored_cancels or bool(
            deadline and (deadline.is_timeout or record.extra.cancelling)
        )

    def outcome(self, key: str, record: Record) -> Outcome:
        deadline = self._overdue.get(key)
        if not (deadline and deadline.is_timeout):
            return Outcome(key, record.started_at, "lost" if self.crashed else "release")
        task = self._tasks.get(record.task)
        policy = task.policy if task else NO_POLICY
        timeout = record.extra.policy.over(policy).timeout or 0
        run_time = round((timeout + self._ended_at - deadline.at) * SECOND)
        return outcomes.raised(key, record, run_time, failures.timeout_error(timeout), policy)


async def clear_up_after(crew: Crew, runner: RunnerProcess) -> None:
    code = await runner.child.wait()
    runner.child.link.close()
    aftermath = Aftermath(runner, code, crew.tasks)
    crew.runners.discard(runner)
    crew.finished_before += int(runner.board.gauges[Gauge.FINISHED])
    runner.ran_out_of_work = code == 0 and not runner.retiring.is_set()
    runner.retiring.set()
    if aftermath.crashed:
        narration.warn(f"Runner {runner.holder} (pid {runner.child.pid}) {describe_exit(code)}.")
    # If the store stays down, the lease ends and brings the jobs back all the same.
    give_up_at = time.monotonic() + crew.store.settings.lease
    while True:
        with contextlib.suppress(JobsiteError):
            return await crew.store.arun(_settle(crew, runner.holder, aftermath))
        if time.monotonic() > give_up_at or crew.status == "stopping":
            return None
        await asyncio.sleep(0.25)


def _settle(crew: Crew, holder: str, aftermath: Aftermath) -> Operation[None]:
    queues = yield from crew.leases.find_queues()
    found = yield from together(working.held(queue, holder) for queue in queues)
    narrator = narration.Narrator(crew.store.settings.masker)
    for queue, held in zip(queues, found, strict=True):
        _isolate(crew, {r.task for key, r in held.items() if aftermath.would_not_stop(key, r)})
        ends = [aftermath.outcome(key, record) for key, record in held.items()]
        yield from working.finish(crew.store.settings, queue, holder, ends)
        for outcome in ends:
            narrator.tell(queue, held[outcome.key].task, outcome)
    narrator.sum_up(math.inf)


def _isolate(crew: Crew, tasks: set[str]) -> None:
    if new := sorted(tasks - crew.isolated):
        narration.warn(f"From now on, each job of {', '.join(new)} gets a process of its own.")
        crew.isolated.update(new)
        for runner in crew.runners:
            runner.child.link.send(Isolate(new))
