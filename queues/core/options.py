"""What a task declares, and what one job may override."""

import random
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Self

import msgspec

from queues.core import limits
from queues.core.errors import InvalidInput
from queues.core.names import check_queue_name, job_id, split_id
from queues.core.payload import ANY_ARGUMENTS, Parameter, digest_arguments
from queues.core.strict_json import storable
from queues.core.times import check_run_after, check_seconds

DEFAULT_QUEUE = "default"


class Backoff(msgspec.Struct, frozen=True):
    """Seconds to wait before retry n: `delay * factor ** (n - 1)`, at most `limit`.

    `jitter` adds up to that share at random, so that jobs which failed together do not all
    come back together.
    """

    delay: float = 1.0
    factor: float = 2.0
    limit: float = 3600.0
    jitter: float = 0.25

    def __post_init__(self) -> None:
        for name in ("delay", "limit"):
            seconds = check_seconds(f"The back-off's {name}", getattr(self, name))
            msgspec.structs.force_setattr(self, name, seconds)
        if not (isinstance(self.factor, int | float) and 1 <= self.factor <= 100):
            raise InvalidInput(f"The back-off's factor must be from 1 to 100: {self.factor!r}.")
        if not (isinstance(self.jitter, int | float) and 0 <= self.jitter <= 1):
            raise InvalidInput(f"The back-off's jitter must be from 0 to 1: {self.jitter!r}.")

    @classmethod
    def fixed(cls, delay: float | timedelta, jitter: float = 0.0) -> Self:
        seconds = check_seconds("backoff", delay)
        return cls(seconds, factor=1.0, limit=seconds, jitter=jitter)

    def before_retry(self, retry: int) -> float:
        grown = self.delay * float(self.factor) ** min(retry - 1, 100)
        # A first delay above the limit was still asked for.
        return min(grown, max(self.limit, self.delay)) * (1 + self.jitter * random.random())


class Policy(msgspec.Struct, frozen=True, omit_defaults=True):
    """How attempts are run and repeated. None leaves a field to the task, or to its default."""

    retries: int | None = None
    backoff: Backoff | None = None
    timeout: float | None = None

    @classmethod
    def checked(
        cls,
        retries: int | None,
        backoff: Backoff | float | timedelta | None,
        timeout: float | timedelta | None,
    ) -> Self:
        if retries is not None and (type(retries) is not int or not 0 <= retries < 2**31):
            raise InvalidInput(f"retries must be a whole number, 0 or more, not {retries!r:.80}.")
        if backoff is not None and not isinstance(backoff, Backoff):
            backoff = Backoff.fixed(backoff)
        seconds = None if timeout is None else check_seconds("timeout", timeout)
        if seconds == 0:
            raise InvalidInput("timeout must be more than 0. Leave it out for no timeout.")
        return cls(retries, backoff, seconds)

    def over(self, base: "Policy") -> "Policy":
        return Policy(
            base.retries if self.retries is None else self.retries,
            self.backoff or base.backoff,
            self.timeout or base.timeout,
        )


NO_POLICY = Policy()


def check_priority(priority: object) -> int:
    if (
        isinstance(priority, int)
        and not isinstance(priority, bool)
        and abs(priority) <= limits.PRIORITY
    ):
        return int(priority)
    raise InvalidInput(
        f"priority must be a whole number from -{limits.PRIORITY} to {limits.PRIORITY}, "
        f"not {priority!r:.80}."
    )


def check_unique(unique: object) -> str | bool:
    if isinstance(unique, bool):
        return unique
    if isinstance(unique, str) and 0 < len(unique) <= limits.UNIQUE_KEY:
        return storable(unique, limits.UNIQUE_KEY)
    raise InvalidInput(
        f"unique must be True or a text of 1 to {limits.UNIQUE_KEY:,} characters, "
        f"not {unique!r:.80}."
    )


def _check_dependencies(job_ids: Iterable[str]) -> tuple[str, ...]:
    checked: dict[str, None] = {}
    for each in job_ids:
        found = split_id(each) if isinstance(each, str) else None
        if not found:
            raise InvalidInput(f"depends_on takes jobs or their ids, not {each!r:.120}.")
        checked[job_id(*found)] = None
        if len(checked) > limits.DEPENDENCIES:
            raise InvalidInput(f"A job can depend on at most {limits.DEPENDENCIES:,} others.")
    return tuple(checked)


class JobTemplate(msgspec.Struct, frozen=True, gc=False):
    """Everything about a new job but its arguments."""

    task: str
    queue_name: str
    priority: int = 0
    delay: int = 0
    run_at: int = 0
    policy: Policy = NO_POLICY
    on_commit: bool = True
    unique: str | bool = False  # a key, or True for one made from the arguments
    depends_on: tuple[str, ...] = ()
    schedule: str = ""
    sent_delay: float = 0
    untold: bool = False

    def using(
        self,
        *,
        queue_name: str | None = None,
        priority: int | None = None,
        run_after: datetime | timedelta | None = None,
        policy: Policy = NO_POLICY,
        on_commit: bool | None = None,
        unique: str | bool | None = None,
        depends_on: Iterable[str] | None = None,
    ) -> "JobTemplate":
        due = (self.delay, self.run_at) if run_after is None else check_run_after(run_after)
        return JobTemplate(
            self.task,
            self.queue_name if queue_name is None else check_queue_name(queue_name),
            self.priority if priority is None else check_priority(priority),
            *due,
            self.policy if policy == NO_POLICY else policy.over(self.policy),
            self.on_commit if on_commit is None else on_commit,
            self.unique if unique is None else check_unique(unique),
            self.depends_on if depends_on is None else _check_dependencies(depends_on),
        )

    def prepare(self, payload: str, key: str = "") -> "PreparedJob":
        if self.unique is False:
            return PreparedJob(self, payload, "", key)
        # Under the task's name, so that two tasks which pick the same key do not drop each other.
        unique = digest_arguments(payload) if self.unique is True else self.unique
        return PreparedJob(self, payload, f"{self.task} {unique}", key)


class TaskSpec(msgspec.Struct, frozen=True, omit_defaults=True):
    """A task without its code. Workers publish these, so that other processes can enqueue."""

    name: str
    queue_name: str = DEFAULT_QUEUE
    priority: int = 0
    policy: Policy = NO_POLICY
    parameters: tuple[Parameter, ...] = ANY_ARGUMENTS
    aliases: tuple[str, ...] = ()
    doc: str = ""
    unique: bool = False

    @property
    def signature(self) -> str:
        if self.parameters == ANY_ARGUMENTS:
            return "(...)"
        return f"({', '.join(map(str, self.parameters))})"

    def template(self) -> JobTemplate:
        # The policy is not copied into jobs, so that a deploy changes it for those that wait.
        return JobTemplate(self.name, self.queue_name, self.priority, unique=self.unique)


class PreparedJob(msgspec.Struct, frozen=True, gc=False):
    """A job that is checked and encoded, but not stored."""

    template: JobTemplate
    payload: str
    unique: str = ""  # as the store holds it
    key: str = ""  # instead of a random one; see `names.key_from`


class QueueLimits(msgspec.Struct, frozen=True):
    """Across all workers: jobs running at once, and jobs started in any `per` seconds."""

    concurrency: int | None = None
    rate: int | None = None
    per: float = 1.0

    def __post_init__(self) -> None:
        for name in ("concurrency", "rate"):
            value = getattr(self, name)
            if value is not None and (type(value) is not int or not 1 <= value <= 10**9):
                raise InvalidInput(f"{name} must be a whole number, 1 or more, not {value!r:.80}.")
        msgspec.structs.force_setattr(self, "per", check_seconds("per", self.per))
        if self.per < 0.001:
            raise InvalidInput("per must be at least a millisecond.")


NO_LIMITS = QueueLimits()
