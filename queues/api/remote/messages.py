"""What a remote worker sends, and what it is told."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from queues.api import bodies
from queues.api.bodies import MOST_ITEMS, Body
from queues.core import limits
from queues.core.options import DEFAULT_QUEUE
from queues.core.updates import Level
from queues.store.registry import WorkerOrder
from queues.store.working import BATCH

WorkerName = Annotated[
    str,
    Meta(
        pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.:@-]*$",
        max_length=100,
        description="A name that no other process has, such as its host and process id",
    ),
]
AttemptToken = Annotated[str, Meta(max_length=200)]


class NewParameter(Body):
    name: Annotated[str, Meta(max_length=100)]
    optional: bool = False


class NewTask(Body):
    """With `parameters`, arguments are checked at enqueueing and positional ones get names."""

    name: bodies.TaskName
    queue_name: bodies.QueueName = DEFAULT_QUEUE
    priority: bodies.Priority = 0
    retries: bodies.Retries | None = None
    backoff: bodies.Seconds | bodies.NewBackoff | None = None
    timeout: bodies.Timeout | None = None
    unique: bool = False
    parameters: Annotated[list[NewParameter], Meta(max_length=100)] | None = None
    doc: Annotated[str, Meta(max_length=2000)] = ""


class NewTasks(Body):
    tasks: Annotated[list[NewTask], Meta(max_length=MOST_ITEMS)]


class Claim(Body):
    """Ask for no more jobs than can start at once. One whose task is not in `tasks` is put back."""

    worker: WorkerName
    queues: Annotated[list[bodies.QueueName], Meta(min_length=1, max_length=100)]
    tasks: Annotated[list[bodies.TaskName], Meta(min_length=1, max_length=MOST_ITEMS)] | None = None
    limit: Annotated[int, Meta(ge=1, le=BATCH)] = 1
    wait: Annotated[float, Meta(ge=0, le=bodies.LONGEST_WAIT, description="Seconds")] = 0


class ClaimedJob(msgspec.Struct, gc=False):
    """`token` stands for this attempt. `timeout` is in seconds from now."""

    id: str
    token: str
    task: str
    queue_name: str
    args: list[Any]
    kwargs: dict[str, Any]
    attempt: int
    timeout: float | None


class Claimed(msgspec.Struct):
    """Without a heartbeat, the jobs are lost after `lease` seconds. After an `order`, none come."""

    items: list[ClaimedJob]
    lease: float
    heartbeat_every: float
    order: WorkerOrder | None


class NewUpdate(Body):
    status: str
    data: Any = None
    level: Level = "info"


class AttemptNews(Body, kw_only=True):
    id: bodies.JobId
    token: AttemptToken
    updates: tuple[NewUpdate, ...] = ()


class Beat(AttemptNews, kw_only=True):
    progress: Annotated[float, Meta(ge=0, le=1)] | None = None


class Heartbeat(Body):
    jobs: Annotated[list[Beat], Meta(max_length=limits.BATCH_CALL)]


class Stop(msgspec.Struct):
    """Stop the job and finish it as `stopped`. After one more `lease`, it is `lost` to you."""

    id: str
    reason: Literal["cancelled", "timeout", "lost"]


class HeartbeatAnswer(msgspec.Struct):
    stop: list[Stop]
    order: WorkerOrder | None


class NewError(Body):
    """Failures are grouped by `kind`, or else by task and `type`. `retry: false` is final."""

    message: str
    type: str = "Error"
    kind: str | None = None
    traceback: str = ""
    retry: bool = True


class NewOutcome(AttemptNews, kw_only=True):
    """A success with its `result`, unless it has an `error`, a `snooze` or was `stopped`."""

    result: Any = None
    error: NewError | None = None
    snooze: bodies.Seconds | None = None
    stopped: bool = False
    run_time: bodies.Seconds | None = None


class NewOutcomes(Body):
    jobs: Annotated[list[NewOutcome], Meta(max_length=limits.BATCH_CALL)]


class OutcomesAnswer(msgspec.Struct):
    """`refused` are the ids of the jobs that the worker had lost. The others are recorded."""

    refused: list[str]
