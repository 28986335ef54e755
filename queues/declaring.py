"""The `@task` decorator, and the tasks that this process knows."""

import functools
import inspect
import sys
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta, tzinfo
from pathlib import Path
from typing import (
    Any,
    Concatenate,
    Generic,
    Literal,
    NoReturn,
    ParamSpec,
    Protocol,
    Self,
    TypedDict,
    TypeVar,
    Unpack,
    overload,
)

import msgspec

from queues import conf
from queues.context import BatchJob
from queues.core import limits, names
from queues.core.errors import InvalidInput
from queues.core.options import (
    DEFAULT_QUEUE,
    Backoff,
    Policy,
    PreparedJob,
    TaskSpec,
    check_priority,
)
from queues.core.payload import ANY_ARGUMENTS, Parameter, PayloadEncoder, parameters_of
from queues.core.recurrence import Recurrence
from queues.core.schedules import Schedule
from queues.core.services import Declaration
from queues.core.times import check_seconds
from queues.enqueueing import asubmit, submit
from queues.jobs import Job
from queues.scheduling import make_schedule

P = ParamSpec("P")
R = TypeVar("R")

# By name and by alias.
known_tasks: dict[str, "Task[..., Any]"] = {}
# The OADA services whose handlers are among them.
known_services: dict[str, Declaration] = {}


class Task(Generic[P, R]):
    """A registered function. Calling it runs it here and now; `enqueue` has a worker run it."""

    takes_context = False
    isolate = False
    logs_own_failures = False
    batch = 0  # the most jobs that one call takes; 0 if it is no batch task
    batch_wait = 0.0
    schedule: Schedule | None = None

    def __init__(self, func: Callable[..., R], spec: TaskSpec) -> None:
        functools.update_wrapper(self, func)
        self.func = func
        self.spec = spec
        self.is_async = inspect.iscoroutinefunction(func)
        self._template = spec.template()
        self._encode = PayloadEncoder(spec.name, spec.parameters).encode

    def __repr__(self) -> str:
        return f"<Task {self.name} on {self.queue_name}>"

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def queue_name(self) -> str:
        return self._template.queue_name

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.func(*args, **kwargs)

    @property
    def delay(self) -> NoReturn:
        """What people from RQ and Celery type first."""
        raise AttributeError(f"A task has no delay(). Call {self.func.__name__}.enqueue(...).")

    @property
    def apply_async(self) -> NoReturn:
        call = f"{self.func.__name__}.using(run_after=..., queue_name=...).enqueue(...)"
        raise AttributeError(f"A task has no apply_async(). Call {call}.")

    def using(
        self,
        *,
        queue_name: str | None = None,
        priority: int | None = None,
        run_after: datetime | timedelta | None = None,
        retries: int | None = None,
        backoff: Backoff | float | timedelta | None = None,
        timeout: float | timedelta | None = None,
        on_commit: bool | None = None,
        unique: str | bool | None = None,
        depends_on: Job | str | Iterable[Job | str] | None = None,
    ) -> Self:
        """A copy of the task whose jobs have these options."""
        # This is often called for each job, and `copy.copy` would take most of its time.
        changed = object.__new__(type(self))
        changed.__dict__ = self.__dict__.copy()
        changed._template = self._template.using(
            queue_name=queue_name,
            priority=priority,
            run_after=run_after,
            policy=Policy.checked(retries, backoff, timeout),
            on_commit=on_commit,
            unique=unique,
            depends_on=None if depends_on is None else _ids_of(depends_on),
        )
        return changed

    def prepare(self, /, *args: P.args, **kwargs: P.kwargs) -> PreparedJob:
        """Check and encode a job for `enqueue_many`, without storing it."""
        return self._template.prepare(self._encode(args, kwargs, conf.settings().max_payload))

    def enqueue(self, /, *args: P.args, **kwargs: P.kwargs) -> Job:
        """Store a job. Inside `transaction.atomic()`, that happens on commit."""
        return submit([self.prepare(*args, **kwargs)])[0]

    async def aenqueue(self, /, *args: P.args, **kwargs: P.kwargs) -> Job:
        return (await asubmit([self.prepare(*args, **kwargs)]))[0]


def _ids_of(jobs: Job | str | Iterable[Job | str]) -> list[str]:
    several = jobs if isinstance(jobs, Iterable) and not isinstance(jobs, str) else [jobs]
    # A result of django.tasks has its job's id too.
    return [each.id if hasattr(each, "id") else each for each in several]


class TaskOptions(TypedDict, total=False):
    name: str
    aliases: Iterable[str]
    queue_name: str
    priority: int
    retries: int
    backoff: Backoff | float | timedelta
    timeout: float | timedelta | None
    isolate: bool
    unique: bool
    cron: str
    every: float | timedelta
    timezone: str | tzinfo
    overlap: bool


class _Decorator(Protocol):
    def __call__(self, func: Callable[P, R], /) -> Task[P, R]: ...


class _ContextDecorator(Protocol):
    def __call__(self, func: Callable[Concatenate[Any, P], R], /) -> Task[P, R]: ...


class _BatchDecorator(Protocol):
    def __call__(self, func: Callable[[list[BatchJob]], R], /) -> Task[..., R]: ...


@overload
def task(func: Callable[P, R], /, **options: Unpack[TaskOptions]) -> Task[P, R]: ...
@overload
def task(*, takes_context: Literal[True], **options: Unpack[TaskOptions]) -> _ContextDecorator: ...
@overload
def task(*, takes_context: Literal[False] = ..., **options: Unpack[TaskOptions]) -> _Decorator: ...
@overload
def task(
    *, batch: int, batch_wait: float | timedelta = ..., **options: Unpack[TaskOptions]
) -> _BatchDecorator: ...
def task(func: Any = None, /, **options: Any) -> Any:
    """Register a function as a task. docs/tasks.md describes the options."""
    allowed = {*TaskOptions.__annotations__, "takes_context", "batch", "batch_wait"}
    if unknown := options.keys() - allowed:
        raise InvalidInput(
            f"@task has no option {min(unknown)!r}. It takes {', '.join(sorted(allowed))}."
        )
    return functools.partial(_declare, **options) if func is None else _declare(func, **options)


def _declare(
    func: Callable[..., Any],
    *,
    name: str | None = None,
    aliases: Iterable[str] = (),
    queue_name: str = DEFAULT_QUEUE,
    priority: int = 0,
    retries: int | None = None,
    backoff: Backoff | float | timedelta | None = None,
    timeout: float | timedelta | None = None,
    takes_context: bool = False,
    isolate: bool = False,
    unique: bool = False,
    batch: int | None = None,
    batch_wait: float | timedelta = 1,
    cron: str | None = None,
    every: float | timedelta | None = None,
    timezone: str | tzinfo | None = None,
    overlap: bool = False,
) -> Task[..., Any]:
    if not (callable(func) and hasattr(func, "__qualname__")):
        raise InvalidInput(f"@task takes a function, and its options by name, not {func!r:.80}.")
    if inspect.isgeneratorfunction(func) or inspect.isasyncgenfunction(func):
        raise InvalidInput(f"{func.__qualname__} is a generator, so calling it would run nothing.")
    if not isinstance(unique, bool):
        raise InvalidInput("In @task, unique is True or False. Give a key with .using(unique=...).")
    aliases = [aliases] if isinstance(aliases, str) else list(aliases)
    if names.check_queue_name(queue_name).startswith(names.YERBIE):
        # Yerbie's jobs name no task, so they are filed under their queue's name.
        aliases.append(queue_name)
    spec = TaskSpec(
        name=names.check_task_name(_import_path(func) if name is None else name),
        queue_name=queue_name,
        priority=check_priority(priority),
        policy=Policy.checked(retries, backoff, timeout),
        parameters=_job_parameters(func, takes_context, batch),
        unique=unique,
        aliases=tuple(map(names.check_task_name, aliases)),
        doc=(inspect.getdoc(func) or "").partition("\n\n")[0][:500],
    )
    declared: Task[..., Any] = Task(func, spec)
    declared.takes_context, declared.isolate = takes_context, isolate
    declared.batch, declared.batch_wait = batch or 0, check_seconds("batch_wait", batch_wait)
    if cron is not None or every is not None:
        # Without the settings' limit, since tasks are declared before those can be read.
        job = declared._template.prepare(declared._encode((), {}, limits.MIB))
        made = make_schedule(spec.name, job, Recurrence.checked(cron, every, timezone), overlap)
        declared.schedule = msgspec.structs.replace(made, in_code=True)
    _register(declared)
    return declared


def _job_parameters(
    func: Callable[..., Any], takes_context: bool, batch: int | None
) -> tuple[Parameter, ...]:
    """The parameters that a job's arguments are for."""
    parameters = parameters_of(func)
    if not takes_context and batch is None:
        return parameters
    if not (parameters and "POSITIONAL" in parameters[0].kind):
        option = "takes_context=True" if takes_context else f"batch={batch}"
        raise InvalidInput(f"{func.__qualname__} has {option} but no parameter for it.")
    if batch is None:
        return parameters if parameters[0].kind == "VAR_POSITIONAL" else parameters[1:]
    if takes_context:
        raise InvalidInput("A batch task takes no context: each of its jobs is one.")
    if type(batch) is not int or not 1 <= batch <= limits.BATCH_CALL:
        raise InvalidInput(f"batch must be a whole number from 1 to {limits.BATCH_CALL:,}.")
    return ANY_ARGUMENTS


def _register(declared: Task[..., Any]) -> None:
    func = declared.func
    for each in (declared.name, *declared.spec.aliases):
        other = known_tasks.get(each)
        # One module may well be imported twice: as `__main__`, and by its name.
        if other and _import_path(other.func) != _import_path(func):
            path, rival = _import_path(func), _import_path(other.func)
            if each.startswith(names.YERBIE):
                raise InvalidInput(f"{path} cannot take the jobs of {each}: {rival} does.")
            raise InvalidInput(f"{path} cannot be named {each}: {rival} is.")
        known_tasks[each] = declared


def _import_path(func: Callable[..., Any]) -> str:
    module = func.__module__
    return f"{main_import_name() if module == '__main__' else module}.{func.__qualname__}"


@functools.cache
def main_import_name() -> str:
    """The name that a worker in the same directory would import the running script by."""
    main = sys.modules["__main__"]
    if main.__spec__:
        return main.__spec__.name
    if not getattr(main, "__file__", None):
        return "__main__"
    path = Path(str(main.__file__)).absolute().with_suffix("")
    root = Path.cwd()
    if not path.is_relative_to(root):
        root = next(folder for folder in path.parents if not (folder / "__init__.py").exists())
    return ".".join(path.relative_to(root).parts)
