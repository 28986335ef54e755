"""What `up` runs in any project: the embedded store in its folder, and a worker."""

import asyncio
import contextlib
import fcntl
import os
import signal
import sys
from collections.abc import AsyncIterator, Iterator, Sequence
from pathlib import Path

from django.core.management.base import CommandError, CommandParser
from django.utils.autoreload import get_child_arguments

from queues.core.errors import ConfigurationError, StoreUnavailable
from queues.management.base import add_import_option
from queues.management.programs import Program
from queues.store import Store, embedded, get_store, health
from queues.worker import narration


def add_worker_options(parser: CommandParser) -> None:
    add_import_option(parser)
    parser.add_argument("--no-worker", action="store_true", help="run no jobs")


@contextlib.contextmanager
def occupy(home: Path) -> Iterator[None]:
    """Create the folder if need be, and keep any other `up` out of it."""
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = open(home / "up.lock", "a+", opener=_private)  # noqa: SIM115
    except OSError as error:
        raise ConfigurationError(
            f"Cannot keep data in {home}: {error.strerror}. Set JOBSITE_HOME to another folder."
        ) from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.seek(0)
            raise ConfigurationError(
                f"Jobsite is already running on {home} (process {lock.read().strip()}). "
                "Stop that one, or set JOBSITE_HOME to another folder."
            ) from None
        lock.truncate(0)
        print(os.getpid(), file=lock, flush=True)
        create_privately(home / ".gitignore", "*\n")
        yield


def create_privately(path: Path, content: str) -> None:
    """Unless it exists. Someone else may have made the folder, and left it open to others."""
    with contextlib.suppress(FileExistsError), open(path, "x", opener=_private) as file:
        file.write(content)


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


async def run(
    imports: Sequence[str],
    *,
    with_worker: bool,
    beside: contextlib.AbstractAsyncContextManager[None],
    local_tasks: bool = False,
) -> None:
    """Until a signal comes. `beside` is entered once the store answers, before the worker."""
    store, stopping = get_store(), asyncio.Event()
    worker = Program("worker", _worker_command(imports, local_tasks), signal.SIGKILL)
    server = contextlib.nullcontext() if store.settings.redis_url else _embedded_store(store)

    def on_signal() -> None:
        # Each time, since a second signal tells the worker not to wait for its jobs.
        worker.ask_to_stop()
        stopping.set()

    # What starts first stops last: the worker needs the store to put its jobs back.
    async with server, contextlib.AsyncExitStack() as started:
        # Only now, so that Ctrl-C can end a slow fetch of the server.
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, on_signal)
        condition = await store.arun(health.read_health())
        condition.check()
        if not with_worker:
            narration.say(f"Store: {condition.describe(store.address.name)}")
        await started.enter_async_context(beside)
        if with_worker and not stopping.is_set():
            await worker.start()
            started.push_async_callback(worker.stop)
            # 0 is an operator's order to stop, and 1 an error that it has printed.
            if await worker.keep(unless_exit_is=(0, 1)) == 1:
                raise CommandError("The worker could not start, so Jobsite has stopped.")
        await stopping.wait()


def _worker_command(imports: Sequence[str], local_tasks: bool) -> list[str]:
    """Through the manage.py or `jobsite` that started this process, which sets the project up."""
    whole = [str(part) for part in get_child_arguments()]
    program = whole[: len(whole) - len(sys.argv[1:])]
    command = [*program, "worker", "--reload", *(f"--import={each}" for each in imports)]
    return [*command, "--local-tasks"] if local_tasks else command


@contextlib.asynccontextmanager
async def _embedded_store(store: Store) -> AsyncIterator[None]:
    home = Path(store.settings.home)
    server = Program("store", embedded.server_command(home), signal.SIGTERM)
    # The server of an `up` that was killed may still run, and two must never share the data.
    with contextlib.suppress(StoreUnavailable):
        await store.arun(embedded.shut_down())
    await server.start()
    while not await _answers(store):
        if not server.is_running:
            log = home / embedded.LOG_NAME
            raise ConfigurationError(f"The store did not start. {log} ends with:\n{_tail(log)}")
        await asyncio.sleep(0.02)
    keeping = asyncio.create_task(server.keep())
    try:
        yield
    finally:
        await server.stop()
        await keeping


async def _answers(store: Store) -> bool:
    try:
        await store.arun(health.read_health())
    except StoreUnavailable:
        return False
    return True


def _tail(log: Path) -> str:
    with contextlib.suppress(OSError):
        return "\n".join(log.read_text(errors="replace").splitlines()[-8:])
    return ""
