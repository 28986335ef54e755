"""The programs that a run starts, and ends again."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

ROOT = Path(__file__).parents[1]
PATIENCE = 120.0


class BenchmarkError(Exception):
    pass


class Process:
    """A context manager. Leaving it kills the program and everything that it started."""

    _talks = False

    def __init__(self, command: Sequence[str], variables: Mapping[str, str] | None = None) -> None:
        self._name = " ".join(command)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        # The caller's own settings must not send a benchmark's jobs to a real store.
        own = ("JOBSITE_", "DJANGO_", "DATABASE_URL", "CELERY_", "RQ_")
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(own)}
        self.popen = subprocess.Popen(
            command,
            cwd=ROOT,
            env={**inherited, "PYTHONPATH": str(ROOT), **(variables or {})},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE if self._talks else self._log,
            stderr=self._log,
            start_new_session=True,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.popen.pid, signal.SIGKILL)
        with contextlib.suppress(BrokenPipeError):
            self.popen.communicate()
        self._log.close()

    def wait_until(self, condition: Callable[[], object], what: str, pause: float = 0.005) -> None:
        deadline = time.monotonic() + PATIENCE
        while not condition():
            if self.popen.poll() is not None or time.monotonic() > deadline:
                raise self.failure(f"never got to {what}")
            time.sleep(pause)

    def output(self) -> str:
        return self._logged()

    def _logged(self) -> str:
        # The program shares the file's position, and would write wherever a seek left it.
        file = self._log.fileno()
        return os.pread(file, os.fstat(file).st_size, 0).decode(errors="replace")

    def failure(self, what: str) -> BenchmarkError:
        return BenchmarkError(f"`{self._name}` {what}:\n{self._logged()[-3000:]}")


class Driver(Process):
    """Answers each line of JSON with one, as `drivers.common.Producer` does."""

    _talks = True

    def ask(self, request: str, *arguments: object) -> Any:
        assert self.popen.stdin
        assert self.popen.stdout
        with contextlib.suppress(BrokenPipeError):
            self.popen.stdin.write(json.dumps([request, *arguments]).encode() + b"\n")
            self.popen.stdin.flush()
        if answer := self.popen.stdout.readline():
            return json.loads(answer)
        raise self.failure(f"ended during {request}")

    def output(self) -> str:
        """All that it prints, for a program that ends by itself."""
        with self:
            assert self.popen.stdout
            printed: bytes = self.popen.stdout.read()
            if self.popen.wait():
                raise self.failure("failed")
        return printed.decode()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        port: int = server.getsockname()[1]
        return port


def accepts(port: int) -> bool:
    with contextlib.suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False
