"""The `@task` decorator, and the tasks that this process knows."""

import copy
import functools
import inspect
import sys
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from pathlib import Path
from typing import (
    Any,
    Concatenate,
    Generic,
    Literal,
    ParamSpec,
    Protocol,
    Self,
    TypedDict,
    TypeVar,
    Unpack,
    overload,
)

from queues import conf
from queues.core import names
from queues.core.errors import InvalidInput
from queues.core.options import (
    DEFAULT_QUEUE,
    Backoff,
    Policy,
    PreparedJob,
    TaskSpec,
    check_priority,
)
from queues.core.payload import PayloadEncoder, parameters_of
from queues.enqueueing import asubmit, submit
from queues.jobs import Job

P = ParamSpec("P")
R = TypeVar("R")

# By name and by alias.
known_tasks: dict[str, "Task[..., Any]"] = {}


class Task(Generic[P, R]):
    """A registered function. Calling it runs it here and now; `enqueue` has a worker run it."""

    def __init__(
        self, func: Callable[..., R], spec: TaskSpec, takes_context: bool, isolate: bool
    ) -> None:
        functools.update_wrapper(self, func)
        self.func = func
        self.spec = spec
        self.takes_context = takes_context
        self.isolate = isolate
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
    ) -> Self:
        """A copy of the task whose jobs have these options."""
        changed = copy.copy(self)
        changed._template = self._template.using(
            queue_name=queue_name,
            priority=priority,
            run_after=run_after,
            policy=Policy.checked(retries, backoff, timeout),
            on_commit=on_commit,
        )
        return changed

    def prepare(self, /, *args: P.args, **kwargs: P.kwargs) -> PreparedJob:
        """Check and encode a job for `enqueue_many`, without storing it."""
        return PreparedJob(self._template, self._encode(args, kwargs, conf.settings().max_payload))

    def enqueue(self, /, *args: P.args, **kwargs: P.kwargs) -> Job:
        """Store a job. Inside `transaction.atomic()`, that happens on commit."""
        return submit([self.prepare(*args, **kwargs)])[0]

    async def aenqueue(self, /, *args: P.args, **kwargs: P.kwargs) -> Job:
        return (await asubmit([self.prepare(*args, **kwargs)]))[0]


class TaskOptions(TypedDict, total=False):
    name: str
    aliases: Iterable[str]
    queue_name: str
    priority: int
    retries: int
    backoff: Backoff | float | timedelta
    timeout: float | timedelta | None
    isolate: bool


class _Decorator(Protocol):
    def __call__(self, func: Callable[P, R], /) -> Task[P, R]: ...


class _ContextDecorator(Protocol):
    def __call__(self, func: Callable[Concatenate[Any, P], R], /) -> Task[P, R]: ...


@overload
def task(func: Callable[P, R], /, **options: Unpack[TaskOptions]) -> Task[P, R]: ...
@overload
def task(*, takes_context: Literal[True], **options: Unpack[TaskOptions]) -> _ContextDecorator: ...
@overload
def task(*, takes_context: Literal[False] = ..., **options: Unpack[TaskOptions]) -> _Decorator: ...
def task(func: Any = None, /, **options: Any) -> Any:
    """Register a function as a task. docs/tasks.md describes the options."""
    allowed = {*TaskOptions.__annotations__, "takes_context"}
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
) -> Task[..., Any]:
    if not (callable(func) and hasattr(func, "__qualname__")):
        raise InvalidInput(f"@task takes a function, and its options by name, not {func!r:.80}.")
    if inspect.isgeneratorfunction(func) or inspect.isasyncgenfunction(func):
        raise InvalidInput(f"{func.__qualname__} is a generator, so calling it would run nothing.")
    parameters = parameters_of(func)
    if takes_context and not (parameters and "POSITIONAL" in parameters[0].kind):
        raise InvalidInput(f"{func.__qualname__} has takes_context=True but no parameter for it.")
    if takes_context and parameters[0].kind != "VAR_POSITIONAL":
        parameters = parameters[1:]
    spec = TaskSpec(
        name=names.check_task_name(_import_path(func) if name is None else name),
        queue_name=names.check_queue_name(queue_name),
        priority=check_priority(priority),
        policy=Policy.checked(retries, backoff, timeout),
        parameters=parameters,
        aliases=tuple(
            map(names.check_task_name, [aliases] if isinstance(aliases, str) else aliases)
        ),
        doc=(inspect.getdoc(func) or "").partition("\n\n")[0][:500],
    )
    declared: Task[..., Any] = Task(func, spec, takes_context, isolate)
    for each in (spec.name, *spec.aliases):
        other = known_tasks.get(each)
        # One module may well be imported twice: as `__main__`, and by its name.
        if other and _import_path(other.func) != _import_path(func):
            raise InvalidInput(
                f"{_import_path(func)} cannot be named {each}: {_import_path(other.func)} is."
            )
        known_tasks[each] = declared
    return declared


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
