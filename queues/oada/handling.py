"""What a service's handlers are called with."""

import contextlib
import inspect
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from queues import context as tasks
from queues.core.errors import InvalidInput, StoreUnavailable
from queues.core.services import BUILT_IN, HOME, Origin, Server
from queues.core.updates import encode_update
from queues.oada.errors import OadaError
from queues.oada.mapping import LINK_IN_META
from queues.oada.sharing import BlockingClient, shared_client
from queues.store import get_store, services

if TYPE_CHECKING:
    from queues.worker.attempts import Attempt

_TOKENS_LAST = 2.0


class Servers:
    """The servers of one service. Tokens stay out of jobs, and are looked up here."""

    def __init__(self, service: str, home: Server) -> None:
        self._service, self._home = service, home
        self._known: dict[str, Server] = {}
        self._good_until = 0.0

    def of(self, origin: Origin | None) -> Server:
        if origin is None or (origin.source, origin.domain) == (HOME, self._home.domain):
            return self._home
        if origin.source == BUILT_IN:
            return Server()
        if origin.source not in self._known or time.monotonic() > self._good_until:
            with contextlib.suppress(StoreUnavailable):
                self._known = get_store().run(services.sources()).get(self._service, {})
                self._good_until = time.monotonic() + _TOKENS_LAST
        server = self._known.get(origin.source)
        if server is None or server.domain != origin.domain:
            raise OadaError(f"The service no longer has a token for {origin.domain}.")
        return server


class Handler(NamedTuple):
    service: str
    type: str
    function: Callable[..., Any]
    servers: Servers

    @property
    def is_async(self) -> bool:
        return inspect.iscoroutinefunction(self.function)

    def as_task(self, *, batch: bool) -> Callable[..., Any]:
        def call(context: tasks.Context, /, config: Any = None, **fields: Any) -> Any:
            return self.function(Job(self, config, fields), Context(self, context))

        async def acall(context: tasks.Context, /, config: Any = None, **fields: Any) -> Any:
            return await call(context, config, **fields)

        def call_batch(jobs: list[tasks.BatchJob]) -> Any:
            return self.function([BatchJob(self, job) for job in jobs])

        async def acall_batch(jobs: list[tasks.BatchJob]) -> Any:
            return await call_batch(jobs)

        choices = ((call, acall), (call_batch, acall_batch))
        chosen: Callable[..., Any] = choices[batch][self.is_async]
        chosen.__doc__ = self.function.__doc__
        return chosen


class Job:
    """`fields` are the keys of its resource that the protocol does not define."""

    def __init__(self, handler: Handler, config: Any, fields: dict[str, Any]) -> None:
        self.service = handler.service
        self.type = handler.type
        self.config: dict[str, Any] = {} if config is None else config
        self.fields = fields

    def __repr__(self) -> str:
        return f"<Job {self.type} of {self.service}>"


class Context(tasks.Context):
    def __init__(self, handler: Handler, context: tasks.Context) -> None:
        super().__init__(context._reporter)
        self._handler = handler
        self._attempt = cast("Attempt", context._reporter)
        self._origin = self._attempt.record.extra.origin

    @property
    def job_id(self) -> str:
        """The id of its resource, or Jobsite's own for a job that no link made."""
        return self._origin.resource if self._origin else self.jobsite_id

    @property
    def jobsite_id(self) -> str:
        """Its id in the console, in REST and for `get_job`."""
        return self._reporter.job_id

    @property
    def oada(self) -> Any:
        """A `Client` of the job's server. In a `def` handler, its methods are not awaited."""
        server = self._handler.servers.of(self._origin)
        return shared_client(server) if self._handler.is_async else BlockingClient(server)

    def link_in_meta(self, *resources: str) -> None:
        """Have the finished job linked in the `_meta` of these resources, given by id or path."""
        for resource in resources:
            path = f"/{resource.strip().strip('/')}" if isinstance(resource, str) else ""
            if not path.startswith(("/resources/", "/bookmarks")) or len(path) > 2000:
                raise InvalidInput(f"{resource!r:.120} is not a resource's id or path.")
            # In the log, whatever its level, since that is what outlasts this process.
            self._attempt.add_lines(encode_update("info", LINK_IN_META, path, self.attempt))


class BatchJob(Job, Context):
    """One of the jobs that a batch handler is called with. It is its own context."""

    def __init__(self, handler: Handler, job: tasks.BatchJob) -> None:
        fields = dict(job.kwargs)
        Job.__init__(self, handler, fields.pop("config", None), fields)
        Context.__init__(self, handler, job)
        self.fail = job.fail
