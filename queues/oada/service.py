"""A service: handlers for the types of job in its OADA queues."""

import asyncio
import inspect
import sys
from collections.abc import Callable, Iterable, Mapping
from datetime import timedelta, tzinfo
from typing import TYPE_CHECKING, Any, Self, TypedDict, TypeVar, Unpack

from queues import declaring, reporting
from queues.core.errors import InvalidInput
from queues.core.options import Backoff, QueueLimits
from queues.core.reporting.destinations import Email, Slack, Webhook
from queues.core.reporting.messages import Notice, ReportFile
from queues.core.reporting.rules import check_name
from queues.core.search import term
from queues.core.services import Declaration, Server, check_service_name, queue_of, task_of
from queues.oada.handling import Handler, Servers
from queues.oada.reporting import Abalonemail, Reporter, pointers_of
from queues.oada.sharing import run_blocking

if TYPE_CHECKING:
    from queues.worker.embedded import EmbeddedWorker
    from queues.worker.options import WorkerOptions

F = TypeVar("F", bound=Callable[..., Any])


class HandlerOptions(TypedDict, total=False):
    """As those of `@task`."""

    timeout: float | timedelta | None
    retries: int
    backoff: Backoff | float | timedelta
    isolate: bool
    batch: int
    batch_wait: float | timedelta


class Service:
    """The service `x` is the queue `oada:x`, and each of its handlers is a task."""

    def __init__(
        self,
        name: str,
        *,
        domain: str | None = None,
        token: str | None = None,
        concurrency: int | None = None,
        skip_backlog: bool = False,
    ) -> None:
        """`concurrency` is how many of its jobs may run at once, across all workers.

        With `skip_backlog`, the jobs that are pending when it starts stay so, and are not run.
        """
        self.name = check_service_name(name)
        self._home = Server.checked(domain, token)
        self._concurrency = QueueLimits(concurrency).concurrency
        self._skip_backlog = bool(skip_backlog)
        self._servers = Servers(name, self._home)
        self._handlers: dict[str, Handler] = {}
        self._finish_reporters = 0
        self._worker: EmbeddedWorker | None = None
        self._declare()

    def __repr__(self) -> str:
        return f"<Service {self.name} on {self._home.domain or 'the built-in server'}>"

    @property
    def queue_name(self) -> str:
        return queue_of(self.name)

    def on(self, job_type: str, **options: Unpack[HandlerOptions]) -> Callable[[F], F]:
        """Decorates `handler(job, context)`, or with `batch`, `handler(jobs)`."""
        if not (isinstance(job_type, str) and job_type):
            raise InvalidInput('Name the type of job, as in @service.on("email").')
        if unknown := options.keys() - HandlerOptions.__annotations__.keys():
            allowed = ", ".join(HandlerOptions.__annotations__)
            raise InvalidInput(f"A handler has no option {min(unknown)!r}. It takes {allowed}.")

        def register(function: F) -> F:
            is_batch, name = options.get("batch") is not None, task_of(self.name, job_type)
            _check_handler(function, ("jobs",) if is_batch else ("job", "context"))
            handler = Handler(self.name, job_type, function, self._servers)
            declaring.known_tasks.pop(name, None)
            declare: Any = declaring.task
            place = {"name": name, "queue_name": self.queue_name, "takes_context": not is_batch}
            declare(handler.as_task(batch=is_batch), **place, **options)
            self._handlers[job_type] = handler
            self._declare()
            return function

        return register

    def off(self, job_type: str) -> None:
        """From now on, a new job of this type is a failure of kind `unknown-type`."""
        if self._handlers.pop(job_type, None):
            declaring.known_tasks.pop(task_of(self.name, job_type), None)
            self._declare()

    def add_finish_reporter(
        self,
        to: Slack | Webhook | Email | Callable[[Notice], object],
        *,
        on: str | Iterable[str] = "failure",
        types: Iterable[str] = (),
        kinds: str | Iterable[str] = (),
        window: float | timedelta = 60,
    ) -> None:
        """`queues.notify`, for this service's jobs."""
        self._finish_reporters += 1
        name = f"{self.name[:70]} finish reporter {self._finish_reporters}"
        tasks = self._tasks_of(types)
        reporting.notify(
            name, to, on=on, queues=[self.queue_name], tasks=tasks, kinds=kinds, window=window
        )

    def add_report(
        self,
        name: str,
        *,
        columns: Mapping[str, str],
        cron: str,
        timezone: str | tzinfo | None = None,
        types: Iterable[str] = (),
        kind_texts: Mapping[str, str] | None = None,
        to: Abalonemail | Email | Callable[[ReportFile], object] | None = None,
        send_empty: bool = False,
    ) -> None:
        """`queues.report`, for this service's jobs. Each row also goes to the job's tree."""
        reporter = Reporter(self.name, check_name(name), self._servers, to)
        terms = (term("task", task) for task in self._tasks_of(types))
        reporting.report(
            f"{self.name} {name}",
            columns=pointers_of(columns),
            cron=cron,
            timezone=timezone,
            filter=" ".join([term("queue", self.queue_name), *terms]),
            kind_texts=kind_texts,
            to=reporter.abalonemail if isinstance(to, Abalonemail) else to,
            send_empty=send_empty,
            on_rows=reporter.write_to_tree,
        )

    def run(self) -> None:
        """Be the service's worker, as `jobsite worker` would, until Ctrl-C or SIGTERM."""
        from queues.worker import embedded, loading, narration, supervisor

        if loading.is_loading:
            return None
        options = self._options()
        if "__main__" not in options.imports:
            try:
                return supervisor.run_worker(options, expected=self._declaration())
            except supervisor.NotDeclared:
                pass
        narration.warn(
            f"Importing its module does not give {self.name} all of its handlers, so they run "
            "in this process, where a job that will not stop cannot be killed."
        )
        asyncio.run(embedded.run_until_signal(options))
        return None

    def start(self) -> None:
        """Run jobs in this process, in the background. Returns once it watches its server."""
        run_blocking(self.astart())

    def stop(self) -> None:
        """Running jobs get the SHUTDOWN_GRACE setting's time to end."""
        run_blocking(self.astop())

    async def astart(self) -> None:
        """Like `start`, but `async def` handlers run on the caller's event loop."""
        from queues.worker import embedded, loading

        if not (self._worker or loading.is_loading):
            self._worker = embedded.EmbeddedWorker(self._options())
            try:
                await self._worker.start()
            except BaseException:
                await self.astop()
                raise

    async def astop(self) -> None:
        worker, self._worker = self._worker, None
        if worker:
            await worker.stop()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    async def __aenter__(self) -> Self:
        await self.astart()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.astop()

    def _tasks_of(self, types: Iterable[str]) -> list[str]:
        return [task_of(self.name, each) for each in ([types] if isinstance(types, str) else types)]

    def _declaration(self) -> Declaration:
        types = tuple(sorted(self._handlers))
        return Declaration(self.name, types, self._home, self._concurrency, self._skip_backlog)

    def _declare(self) -> None:
        # A program may make a Service only to have it at hand, and that takes over no queue.
        if self._handlers or self._worker:
            declaring.known_services[self.name] = self._declaration()
        else:
            declaring.known_services.pop(self.name, None)
        if self._worker:
            self._worker.tell_of_types()

    def _options(self) -> "WorkerOptions":
        from queues.worker.options import WorkerOptions

        declaring.known_services[self.name] = self._declaration()
        main = declaring.main_import_name()
        modules = {getattr(each.function, "__module__", "") for each in self._handlers.values()}
        imports = sorted(main if m == "__main__" else m for m in modules if m in sys.modules)
        slots = {}
        if self._concurrency:
            slots["threads"] = min(self._concurrency, 100)
            slots["concurrency"] = min(self._concurrency, 10_000)
        return WorkerOptions((self.queue_name,), tuple(imports), **slots)  # type: ignore[arg-type]


def _check_handler(function: Callable[..., Any], parameters: tuple[str, ...]) -> None:
    name = getattr(function, "__qualname__", repr(function))
    try:
        inspect.signature(function).bind(*parameters)
    except TypeError:
        raise InvalidInput(f"The handler {name} has to take ({', '.join(parameters)}).") from None
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise InvalidInput(f"{name} is a generator, so calling it would run nothing.")
