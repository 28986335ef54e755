"""A real store for a process's tests, on a socket of its own and with nothing on disk."""

import contextlib
import functools
import multiprocessing.util
import os
import secrets
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from queues import conf
from queues.core.errors import ConfigurationError, StoreUnavailable
from queues.store import Store, embedded, registry
from queues.worker.processes import die_with_parent

_START_WITHIN = 20


class _Server:
    def __init__(self) -> None:
        folder = Path(tempfile.mkdtemp(prefix="jobsite-"))
        self.process = subprocess.Popen(
            [*embedded.server_command(folder), "--appendonly", "no"],
            stdin=subprocess.DEVNULL,
            start_new_session=True,
            preexec_fn=functools.partial(die_with_parent, os.getpid()),
        )
        # Unlike atexit, this also runs in the processes of `manage.py test --parallel`.
        multiprocessing.util.Finalize(None, self._stop, [folder], exitpriority=0)
        self.store = Store(conf.Settings(home=str(folder)))
        self.url = self.store.address.url_of("")
        self.users = 0
        deadline = time.monotonic() + _START_WITHIN
        while self.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(StoreUnavailable):
                self.store.run(registry.now())
                return
            time.sleep(0.005)
        raise ConfigurationError(
            f"The tests' store did not start. See {folder / embedded.LOG_NAME}"
        )

    def _stop(self, folder: Path) -> None:
        self.process.kill()
        self.process.wait()
        shutil.rmtree(folder, ignore_errors=True)


# By process, since a forked one needs its own.
_servers: dict[int, _Server] = {}


@contextlib.contextmanager
def private_store() -> Iterator[None]:
    """Meanwhile this process's store is an empty one, whatever the settings say or come to say."""
    server = _servers.get(os.getpid())
    if server is None or server.process.poll() is not None:
        server = _servers[os.getpid()] = _Server()
    server.users += 1
    try:
        prefix = f"test-{secrets.token_hex(4)}"
        with conf.pinned(REDIS_URL=server.url, PREFIX=prefix, WAIT_FOR_REPLICAS=0):
            yield
    finally:
        server.users -= 1
        if not server.users:
            server.store.run(embedded.erase())
