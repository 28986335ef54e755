"""One try at a job, from its claim to its outcome."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Collection
from contextvars import ContextVar
from typing import Any, Literal

from queues.conf import Settings
from queues.context import Context, Snooze
from queues.core import failures, limits, names, outcomes
from queues.core.errors import JobError
from queues.core.outcomes import Outcome
from queues.core.payload import decode_payload
from queues.core.records import JobDetail, Record
from queues.core.updates import Level, encode_update
from queues.declaring import Task
from queues.jobs import Job

StopReason = Literal["timeout", "cancel", "shutdown", "lease"]

THREADS, LOOP = 0, 1

current_attempt: ContextVar["Attempt | None"] = ContextVar("current_attempt", default=None)


class Interrupted(BaseException):
    """Raised inside a `def` job to stop it. Not an Exception, so that it is not swallowed."""


class UnreadablePayload(Exception):
    pass


class Outbox:
    """Carries news and outcomes from any thread to the event loop that sends them on."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.kept_levels = settings.kept_levels
        self.with_news: deque[Attempt] = deque()
        self.ended: deque[tuple[Attempt, list[Outcome]]] = deque()
        self._loop = asyncio.get_running_loop()
        self._woken = asyncio.Event()
        self._wake_is_due = False

    def add_outcomes(self, attempt: "Attempt", outcomes: list[Outcome]) -> None:
        self.ended.append((attempt, outcomes))
        if not self._wake_is_due:
            self.wake()

    def wake(self) -> None:
        # Waking costs a system call, so it happens once for all that comes before `take`.
        if not self._wake_is_due:
            self._wake_is_due = True
            self._loop.call_soon_threadsafe(self._woken.set)

    def wake_from_loop(self) -> None:
        """Saves a system call and a turn of the loop, on the way from an enqueue to its start."""
        self._woken.set()

    async def wait(self) -> None:
        await self._woken.wait()

    def take(self) -> tuple[list["Attempt"], list[tuple["Attempt", list[Outcome]]]]:
        """Attempts with news, and outcomes. The news include all that came before the outcomes."""
        self._woken.clear()
        self._wake_is_due = False
        ended = [self.ended.popleft() for _ in range(len(self.ended))]
        return [self.with_news.popleft() for _ in range(len(self.with_news))], ended


class Attempt:
    # Defaults live on the class, since most attempts never change them.
    isolated = False
    lane = THREADS
    batch: "Attempt | None" = None  # the one that runs this, if its task takes batches
    is_cancelled = False
    stop_reason: StopReason | None = None
    stopped_at = 0.0
    # Set while the job's own code runs. It returns False if it has to be called again later.
    interrupt: Callable[["Attempt"], bool] | None = None
    thread = 0
    exception: BaseException | None = None  # behind a failure, until that is announced
    handed_off: Collection[object] = ()  # work that an async job has running in threads
    was_interrupted = False
    has_ended = False
    started_at = 0.0
    log_sent = 0
    _lines: deque[bytes] | None = None
    _logged = 0
    _progress = -1.0
    _has_news = False

    def __init__(
        self,
        queue: str,
        key: str,
        record: Record,
        payload: bytes,
        task: Task[..., Any],
        outbox: Outbox,
    ) -> None:
        self.queue = queue
        self.key = key
        self.record = record
        self.payload = payload
        self.task = task
        self.outbox = outbox
        self.timeout = record.extra.policy.timeout or task.spec.policy.timeout

    @property
    def job_id(self) -> str:
        return names.job_id(self.queue, self.key)

    @property
    def job(self) -> Job:
        return Job(self.key, JobDetail(self.queue, self.key, self.record, self.payload))

    @property
    def number(self) -> int:
        return self.record.attempts

    @property
    def members(self) -> list["Attempt"]:
        """An attempt for each job that this one serves."""
        return [self]

    def arguments(self) -> tuple[list[Any], dict[str, Any]]:
        try:
            payload = decode_payload(self.payload)
        except (ValueError, RecursionError) as error:
            raise UnreadablePayload(error) from None
        return payload.args, payload.kwargs

    def call(self) -> Any:
        """Call the task's function. For an `async def` task, that gives a coroutine."""
        self.started_at = time.monotonic()
        if self.stop_reason:
            raise Interrupted
        args, kwargs = self.arguments()
        current_attempt.set(self)
        if self.task.takes_context:
            return self.task.func(Context(self), *args, **kwargs)
        return self.task.func(*args, **kwargs)

    def stop(self, reason: StopReason) -> None:
        """From the event loop. Call it again until the job has ended."""
        if not self.stop_reason:
            self.stopped_at, self.stop_reason = time.monotonic(), reason
        if not self.was_interrupted and (interrupt := self.interrupt):
            self.was_interrupted = interrupt(self)

    def returned(self, result: object) -> list[Outcome]:
        """Like `raised` and `stopped`, it gives an outcome for each of `members`."""
        if self.stop_reason == "timeout":
            return self.stopped()
        limit, token = self.outbox.settings.max_result, self.record.started_at
        return [outcomes.succeeded(self.key, token, self._run_time(), result, limit)]

    def raised(self, exception: BaseException) -> list[Outcome]:
        token = self.record.started_at
        if self.stop_reason:
            return self.stopped(exception)
        if isinstance(exception, Snooze):
            return [outcomes.snoozed(self.key, token, self._run_time(), exception.seconds)]
        if isinstance(exception, UnreadablePayload):
            return [outcomes.bad_payload(self.key, token, exception)]
        self.exception = exception
        error = failures.from_exception(exception)
        if isinstance(exception, JobError) and not exception.retry:
            return [outcomes.failed(self.key, token, self._run_time(), error)]
        return [self._failed(error)]

    def stopped(self, exception: BaseException | None = None) -> list[Outcome]:
        if self.stop_reason == "timeout":
            self.exception = exception
            return [self._failed(failures.timeout_error(self.timeout or 0, exception))]
        # The store files this as cancelled if that was asked for.
        return [Outcome(self.key, self.record.started_at, "release", self._run_time())]

    def _failed(self, error: failures.Error) -> Outcome:
        policy = self.task.spec.policy
        return outcomes.raised(self.key, self.record, self._run_time(), error, policy)

    def _run_time(self) -> int:
        return int((time.monotonic() - self.started_at) * 1e6) if self.started_at else 0

    def add_update(self, level: Level, status: object, data: object) -> None:
        if level not in self.outbox.kept_levels:
            return
        room = min(limits.ATTEMPT_LOG, limits.JOB_LOG - self.record.extra.log_size)
        if self._logged >= room:
            return
        line = encode_update(level, status, data, self.number)
        self._logged += len(line)
        if self._logged >= room:
            cut = f"[The log is cut here: this attempt has logged {limits.describe_size(room)}.]"
            line = encode_update("warning", cut, None, self.number)
        self.add_lines(line)

    def add_lines(self, lines: bytes) -> None:
        # `setdefault` is atomic, and a job may log from several threads.
        vars(self).setdefault("_lines", deque()).append(lines)
        self._announce()

    def set_progress(self, share: float) -> None:
        self._progress = share
        self._announce()

    def take_news(self) -> tuple[bytes, float]:
        """The log lines since the last call, and the progress, which is -1 if never set."""
        self._has_news = False
        lines = self._lines or deque()
        return b"".join([lines.popleft() for _ in range(len(lines))]), self._progress

    def _announce(self) -> None:
        if not self._has_news:
            self._has_news = True
            self.outbox.with_news.append(self)
            self.outbox.wake()
